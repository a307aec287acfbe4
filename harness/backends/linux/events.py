"""Open files, processes and calls, as /proc and ptrace show them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from harness.backends.events import Answer, Call, Lock, OpenFile, Process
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

    def covers_shared_file(self) -> bool:
        return procfs.maps_shared_file(self.thread, self.arguments[0], self.length)

    def await_result(self) -> None:
        while procfs.state(self.thread) not in "tZX":
            os.sched_yield()
        with suppress(ProcessLookupError):
            self.result = kernel.result(self.thread)
