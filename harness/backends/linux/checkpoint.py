"""A stopped copy of a program and of the launchers that wait for it, from which any number of runs can go on.

Each run gets the process ids that the program had, since it may have noted them. So the program must have ended.
"""

import os
import signal
import stat
import struct
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NamedTuple

from harness.backends.events import DELETED, Process
from harness.backends.linux import kernel, procfs
from harness.backends.linux.decode import AT_CWD
from harness.backends.linux.injection import StoppedProcess

_CLOSE, _LSEEK, _GETITIMER, _PRCTL, _SET_TID_ADDRESS, _OPENAT, _SET_ROBUST_LIST, _DUP3 = (
    3,
    8,
    36,
    157,
    218,
    257,
    273,
    292,
)
_WAITING_CALLS = (61, 247)  # These are wait4 and waitid.
_GET_TID_ADDRESS = 40
_STATELESS_DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


class Unforkable(Exception):
    """Its message ends the sentence "the program …"."""


class _Descriptor(NamedTuple):
    number: int
    path: str
    position: int
    flags: int


class _Member(NamedTuple):
    pid: int
    template: StoppedProcess
    descriptors: list[_Descriptor]
    cwd: str
    robust_list: tuple[int, int]
    tid_address: int


def forkable_chain(living: Sequence[Process], ended: Sequence[Process], caller: Process, output: str) -> list[int]:
    """Returns the ids of the caller's launchers, outermost first, and its own.

    Raises Unforkable if a fork would differ.
    """
    chain = [caller]
    while chain[0].parent:
        chain.insert(0, chain[0].parent)
    if set(chain) != set(living) or any(procfs.state(each.pid) == "Z" for each in ended):
        raise Unforkable("runs several processes at once")
    files: list[str] = []
    for process in chain:
        _require_plain(process.pid, chain[0].pid)
        if process is not caller:
            # A launcher's copy hears no signal until its child has ended, so it could not pass one on.
            passes_signals_on = procfs.has_signal(process.pid, "SigCgt", signal.SIGTERM)
            if passes_signals_on or procfs.blocked_in(process.pid) not in _WAITING_CALLS:
                raise Unforkable("has a launcher that does more than wait")
        for each in _descriptors(process.pid):
            if each.path not in (output, *_STATELESS_DEVICES):
                _require_reopenable(process.pid, each, files)
                files.append(each.path)
    return [process.pid for process in chain]


def _require_plain(pid: int, group: int) -> None:
    if procfs.status_field(pid, "Threads") != "1":
        raise Unforkable("has threads")
    if any(procfs.status_field(pid, name).strip("0") for name in ("SigPnd", "ShdPnd")):
        raise Unforkable("has a signal pending")
    if os.getpgid(pid) != group:
        raise Unforkable("has a process group of its own")
    if procfs.has_timers(pid):
        raise Unforkable("has set a timer")
    if procfs.has_memory_that_a_fork_would_not_copy(pid):
        raise Unforkable("has shared memory")


def _require_reopenable(pid: int, descriptor: _Descriptor, others: list[str]) -> None:
    """Refuses a descriptor whose position a reopened copy could not have: a shared one, or a folder's."""
    path, mode = descriptor.path, os.stat(f"/proc/{pid}/fd/{descriptor.number}").st_mode
    is_named = path.startswith("/") and not path.startswith("/proc/") and not path.endswith(DELETED)
    is_plain = stat.S_ISREG(mode) or (stat.S_ISDIR(mode) and not descriptor.position)
    is_only_read = not descriptor.flags & os.O_ACCMODE and not procfs.locks(pid, descriptor.number)
    if not (is_named and is_plain and is_only_read) or path in others:
        raise Unforkable(f"has an open file that cannot be shared ({os.path.basename(path).partition(':[')[0]})")


def _descriptors(pid: int) -> list[_Descriptor]:
    return [_Descriptor(n, path, *procfs.position_and_flags(pid, n)) for n, path in procfs.descriptors(pid)]


class Checkpoint:
    def __init__(self, chain: Sequence[int]) -> None:
        """The last of the chain is stopped at a call. It stays stopped, and will make that call anew."""
        self._members: list[_Member] = []
        with ExitStack() as afterwards, ExitStack() as on_failure:
            on_failure.callback(self.discard)
            for pid in chain:
                if pid == chain[-1]:
                    process = StoppedProcess.at_call(pid)
                else:
                    process = StoppedProcess.interrupted(pid)
                    afterwards.callback(kernel.ptrace, kernel.CONT, pid)
                afterwards.callback(process.rewind)
                self._add(process)
            on_failure.pop_all()

    def _add(self, process: StoppedProcess) -> None:
        pid = process.pid
        if any(any(process.ask(_GETITIMER, which, 32)) for which in range(3)):
            raise Unforkable("has set a timer")
        (tid_address,) = struct.unpack("Q", process.ask(_PRCTL, _GET_TID_ADDRESS, 8))
        facts = _descriptors(pid), os.readlink(f"/proc/{pid}/cwd"), kernel.robust_list(pid), tid_address
        self._members.append(_Member(pid, process.copy(leads=not self._members), *facts))

    def has_its_folders(self) -> bool:
        """Whether each process's working folder still has its name. A fork would stay in the old one."""
        return all(os.readlink(f"/proc/{each.template.pid}/cwd") == each.cwd for each in self._members)

    def restore(self) -> list[StoppedProcess]:
        """Returns new processes, outermost first, that share no open file with any others."""
        copies: list[StoppedProcess] = []
        with ExitStack() as on_failure:
            for member in self._members:
                copies.append(copy := member.template.copy(leads=not copies, pid=member.pid))
                on_failure.callback(copy.kill)
                # A fork forgets these two, by which the kernel tells other threads of this one's end.
                copy.call(_SET_ROBUST_LIST, *member.robust_list)
                copy.call(_SET_TID_ADDRESS, member.tid_address)
                for descriptor in member.descriptors:
                    _reopen(copy, descriptor)
            on_failure.pop_all()
        return copies

    def discard(self) -> None:
        while self._members:
            self._members.pop().template.kill()


def _reopen(process: StoppedProcess, descriptor: _Descriptor) -> None:
    with process.memory(os.fsencode(descriptor.path) + b"\0") as path:
        opened = process.call(_OPENAT, AT_CWD, path, descriptor.flags)
    if descriptor.position:
        process.call(_LSEEK, opened, descriptor.position, os.SEEK_SET)
    process.call(_DUP3, opened, descriptor.number, descriptor.flags & os.O_CLOEXEC)
    process.call(_CLOSE, opened)
