"""Turns each access to a shared mapping of a file into a call, by taking the mapping's protection away. For x86-64.

The access then faults. To let it go on, the thread is made to open the mapping, run one instruction, and close it.
"""

import mmap
import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from harness.backends.base import MappingGuard
from harness.backends.events import Call, Process
from harness.backends.linux import kernel, procfs
from harness.backends.linux.events import StoppedCall
from harness.backends.linux.injection import next_stop

_MPROTECT, _PROTECTION_ARGUMENT, _CALL_SIZE = 10, 2, 2
_RAX, _RCX, _RSI, _RDI, _ORIG_RAX, _RIP, _FLAGS = 10, 11, 13, 14, 15, 16, 18
_BACKWARDS = 0x400
# The kernel resets the handler of a fault that is blocked, so those two are let through.
_OTHER_SIGNALS = 2**64 - 1 ^ 1 << signal.SIGTRAP - 1 ^ 1 << signal.SIGSEGV - 1
_REPEATED = {b"\xf3\xaa": (1, False), b"\xf3\xa4": (1, True), b"\xf3\x48\xab": (8, False), b"\xf3\x48\xa5": (8, True)}
"""The instructions that fill or copy memory, each with its unit and whether it copies. One step would do one unit."""
_WIDEST_STORE = 64
_HALVED_MIN, _COPIED_MAX = 1024, 1 << 20


class _Region(NamedTuple):
    start: int
    end: int
    offset: int
    path: str


class LinuxMappingGuard(MappingGuard):
    def __init__(self, wants: Callable[[Process, str], bool], *, stores_only: bool) -> None:
        self._wants, self._closed = wants, mmap.PROT_READ * stores_only
        self._gates: dict[Process, int] = {}
        """For each process, the address of a `syscall` instruction. A fork uses its parent's."""
        self._protections: dict[str, int] = {}
        self._regions: dict[Process, list[_Region]] = {}

    def before(self, call: Call) -> None:
        self._regions.pop(call.process, None)
        wanted = call.arguments[_PROTECTION_ARGUMENT]
        is_writable = call.file().flags() & os.O_ACCMODE == os.O_RDWR
        if wanted & ~self._closed and self._wants(call.process, call.path):
            # A file that was opened read-only cannot be given an earlier mapping's right to write.
            earlier = self._protections.get(call.path, 0) if is_writable else 0
            self._protections[call.path] = earlier | wanted
            self._gates[call.process] = kernel.registers(call.thread)[_RIP] - _CALL_SIZE
            kernel.set_argument(call.thread, _PROTECTION_ARGUMENT, self._closed)

    def wants_result(self, call: Call) -> bool:
        return call.path in self._protections

    def after(self, call: Call) -> None:
        """Restores the argument that was changed, since a program may count on its registers outlasting a call."""
        kernel.set_argument(call.thread, _PROTECTION_ARGUMENT, call.arguments[_PROTECTION_ARGUMENT])

    def executed(self, process: Process) -> None:
        self._regions.pop(process, None)

    def access_of(self, thread: int, process: Process) -> Call | None:
        """Returns the access at which a thread has faulted, or None if the fault is the program's own."""
        address = kernel.faulted_address(thread)
        if address is None or not (region := self._region_at(process, address)):
            return None
        place = address, kernel.registers(thread)[_RIP]
        return StoppedCall(
            process, thread, "access", "access", place, region.path, offset=region.offset + address - region.start
        )

    def _region_at(self, process: Process, address: int) -> _Region | None:
        if process not in self._regions:
            self._regions[process] = [_Region(*each) for each in procfs.shared_mappings(process.pid)]
        regions = (each for each in self._regions[process] if each.start <= address < each.end)
        return next((each for each in regions if self._protection(each)), None)

    def _protection(self, region: _Region) -> int:
        """Returns the protection that the program asked for. A file that was renamed since gets the widest known."""
        widest = max(self._protections.values(), default=0) if region.path.startswith("/") else 0
        return self._protections.get(region.path) or widest

    def perform(self, call: Call) -> int:
        """Lets the access happen, and returns a signal for the thread or 0. A store sets the call's `result` to 1."""
        thread, address = call.thread, call.arguments[0]
        length = min(_WIDEST_STORE, mmap.PAGESIZE - address % mmap.PAGESIZE)
        with _without_signals(thread):
            opened: list[_Region] = []
            before, number, faulted = b"", int(signal.SIGSEGV), address
            while number == signal.SIGSEGV and (region := self._region_at(call.process, faulted)):
                if region in opened or not self._open(call, region):
                    break
                opened.append(region)
                before = before or _peek(thread, address, length)
                number = self._repeat(call, region) or _step(thread)
                faulted = (kernel.faulted_address(thread) or 0) if number == signal.SIGSEGV else 0
            call.result = int(before != _peek(thread, address, length))
            for region in opened:
                if self._wants(call.process, region.path):
                    self._protect(call, region, self._closed)
        return 0 if number == signal.SIGTRAP else signal.SIGSEGV

    def _open(self, call: Call, region: _Region) -> bool:
        return any(self._protect(call, region, each) for each in (self._protection(region), mmap.PROT_READ))

    def _repeat(self, call: Call, region: _Region) -> int:
        """Emulates a `rep` instruction, or half of it so that it can be interrupted.

        Returns 0 for any other instruction.
        """
        thread, registers = call.thread, kernel.registers(call.thread)
        code = _peek(thread, registers[_RIP], 3)
        instruction = next((each for each in _REPEATED if code.startswith(each)), None)
        if not instruction or registers[_FLAGS] & _BACKWARDS:
            return 0
        (unit, copies), count, target = _REPEATED[instruction], registers[_RCX], registers[_RDI]
        size = min(count // 2 if count >= _HALVED_MIN else count, _COPIED_MAX) * unit
        if region.start <= target < region.end:
            size = min(size, (region.end - target) // unit * unit)
        if not size or (copies and 0 < target - registers[_RSI] < size):
            return 0
        filling = (registers[_RAX] % 2**64).to_bytes(8, "little")[:unit] * (size // unit)
        data = _peek(thread, registers[_RSI], size) if copies else filling
        try:
            kernel.write_memory(thread, target, data)
        except OSError:
            return 0
        done = len(data) // unit * unit
        registers[_RDI], registers[_RSI] = target + done, registers[_RSI] + done * copies
        registers[_RCX] -= done // unit
        registers[_RIP] += 0 if registers[_RCX] else len(instruction)
        kernel.set_registers(thread, registers)
        return signal.SIGTRAP if done else 0

    def _protect(self, call: Call, region: _Region, protection: int) -> bool:
        thread, process = call.thread, call.process
        while process not in self._gates and process.parent:
            process = process.parent
        registers = (saved := kernel.registers(thread)).copy()
        registers[_RAX], registers[_ORIG_RAX], registers[_RIP] = _MPROTECT, -1, self._gates.get(process, 0)
        for index, value in zip(
            kernel.ARGUMENT_REGISTERS, (region.start, region.end - region.start, protection), strict=False
        ):
            registers[index] = value
        kernel.set_registers(thread, registers)
        has_worked = _step(thread) == signal.SIGTRAP and not kernel.registers(thread)[_RAX]
        kernel.set_registers(thread, saved)
        return has_worked


@contextmanager
def _without_signals(thread: int) -> Iterator[None]:
    mask = kernel.signal_mask(thread)
    kernel.set_signal_mask(thread, _OTHER_SIGNALS)
    yield
    kernel.set_signal_mask(thread, mask)


def _step(thread: int) -> int:
    """Runs one instruction, and returns the signal with which that ends."""
    while True:
        kernel.ptrace(kernel.SINGLE_STEP, thread)
        if not (status := next_stop(thread)) >> 16:
            return os.WSTOPSIG(status)


def _peek(thread: int, address: int, length: int) -> bytes:
    try:
        return kernel.read_memory(thread, address, length)
    except ProcessLookupError:
        raise
    except OSError:  # It may lie past the end of the file.
        return b""
