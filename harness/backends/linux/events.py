"""Open files, processes and calls, as /proc and ptrace show them."""

import os
import re
import signal
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

from harness.backends.events import Answer, Call, Lock, OpenFile, Process, StackFrame
from harness.backends.linux import clocks, decode, kernel, procfs

_PROCESS_ENTRY = re.compile(r"/proc/(\d+)(?:/|$)")
_AT_EMPTY_PATH = 0x1000
_STAT_FLAGS = {"newfstatat": 3, "statx": 2}


class Descriptor(OpenFile):
    __slots__ = ()

    def flags(self) -> int:
        return procfs.position_and_flags(self.pid, self.descriptor)[1]

    def is_locked(self) -> bool:
        return bool(procfs.locks(self.pid, self.descriptor))

    def source(self) -> str:
        return f"/proc/{self.pid}/fd/{self.descriptor}" if self.descriptor >= 0 else self.path


class Tracee(Process):
    __slots__ = ()

    def open_files(self) -> Iterator[OpenFile]:
        if self.status is None:
            thread = procfs.living_thread(self.pid)
            yield from (Descriptor(thread, *each) for each in procfs.descriptors(thread))

    def mapped_files(self) -> set[str]:
        return procfs.mapped_files(self.pid)

    def peak_memory(self) -> int:
        return procfs.peak_memory(self.pid)

    def command(self) -> tuple[str, ...]:
        with suppress(OSError), open(f"/proc/{self.pid}/cmdline", "rb") as words:
            return os.readlink(f"/proc/{self.pid}/exe"), *os.fsdecode(words.read()).split("\0")[1:-1]
        return ()

    def handles_stop(self) -> bool:
        return any(procfs.has_signal(self.pid, field, signal.SIGTERM) for field in ("SigCgt", "SigIgn"))

    def expose_clock_calls(self) -> None:
        clocks.hide_fast_path(self.pid)


class StoppedCall(Call):
    __slots__ = ()

    placement = decode.placement
    written = decode.written
    command_line = decode.command_line
    asks_time_of_day = clocks.asks_time_of_day

    def file(self, descriptor: int | None = None) -> OpenFile:
        if descriptor is None:
            return Descriptor(self.thread, self.descriptor, self.path)
        return Descriptor(self.thread, descriptor, decode.descriptor_path(self.thread, descriptor))

    def is_on_descriptor(self) -> bool:
        flags = _STAT_FLAGS.get(self.name)
        return self.descriptor >= 0 or bool(flags and self.arguments[flags] & _AT_EMPTY_PATH)

    def position(self) -> int:
        return procfs.position_and_flags(self.thread, self.descriptor)[0] if self.offset is None else self.offset

    def lock(self) -> Lock:
        return decode.lock_of(self)

    def resolve(self, name: str) -> str:
        return decode.resolve(self.thread, decode.AT_CWD, name, follow=True)

    def concerns(self) -> int | None:
        if self.op == "signal":
            return abs(decode.signed(self.arguments[0]))
        entry = _PROCESS_ENTRY.match(self.path)
        return int(entry[1]) if entry else None

    def tell_time(self, nanoseconds: int) -> Answer:
        return Answer(clocks.tell_time(self, nanoseconds))

    def exit_instead(self, status: int) -> None:
        kernel.exit_instead(self.thread, status)

    def stack(self, *, with_variables: bool = False) -> list[StackFrame]:
        from harness.backends.linux.stacks import stack_of  # Only here, so that a sweep which passes loads none of it.

        return stack_of(self.process.pid, self.thread, with_variables)

    def covers_shared_file(self) -> bool:
        return procfs.maps_shared_file(self.thread, self.arguments[0], self.length)

    def await_result(self) -> None:
        while procfs.state(self.thread) not in "tZX":
            os.sched_yield()
        with suppress(ProcessLookupError):
            self.result = kernel.result(self.thread)


@dataclass(frozen=True, slots=True)
class _PastDescriptor(OpenFile):
    known_flags: int

    def flags(self) -> int:
        return self.known_flags

    def is_locked(self) -> bool:
        return False

    def source(self) -> str:
        return self.path


class PastCall(StoppedCall):
    """A call that changed nothing, with what a watcher may ask about it once its process has gone on."""

    __slots__ = ("_cwd", "_flags", "_words")
    _cwd: str
    _flags: int
    _words: list[str]

    @classmethod
    def of(cls, call: Call) -> Self:
        past = cls(call.process, call.thread, call.op, call.name, call.arguments, call.path, call.other)
        past.descriptor, past.flags, past.offset, past.length = call.descriptor, call.flags, call.offset, call.length
        past._cwd, past._words = call.resolve("."), []
        past._flags = call.file().flags() if call.descriptor >= 0 else 0
        if call.op == "exec":
            with suppress(OSError):
                past._words = call.command_line()
        return past

    def file(self, descriptor: int | None = None) -> OpenFile:
        return _PastDescriptor(self.thread, self.descriptor, self.path, self._flags)

    def command_line(self, limit: int = 64) -> list[str]:
        return self._words

    def resolve(self, name: str) -> str:
        return os.path.realpath(os.path.join(self._cwd, name))
