"""Open files, processes and calls, as the agents report them."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NoReturn

import psutil

from harness.backends.events import DELETED, Call, Lock, OpenFile, Process
from harness.errors import CannotJudge

_TO_THE_END = 2**63


def _unsupported(*_: Any, **__: Any) -> NoReturn:
    raise CannotJudge("this case needs the tracer, and the portable back end is running it")


@dataclass(slots=True)
class Opened:
    path: str
    flags: int
    identity: int | None = None
    locks: dict[str, list[range]] = field(default_factory=dict)
    """The locked ranges, by the name of the call that took them."""

    def note_lock(self, name: str, lock: Lock) -> None:
        new = range(lock.start, lock.start + lock.length if lock.length else _TO_THE_END)
        outside = (
            part
            for old in self.locks.get(name, ())
            for part in (range(old.start, min(old.stop, new.start)), range(max(old.start, new.stop), old.stop))
        )
        self.locks[name] = [*filter(None, outside), *([new] if lock.kind != "unlock" else [])]


def identity(path: str) -> int | None:
    """Returns the file's id, or None if nothing is there, or 0 if Windows will not say."""
    try:
        return os.stat(path).st_ino
    except PermissionError:
        return 0
    except OSError:
        return None


@dataclass(frozen=True, slots=True)
class ReportedFile(OpenFile):
    opened: Opened

    def flags(self) -> int:
        return self.opened.flags

    def is_locked(self) -> bool:
        return any(self.opened.locks.values())

    def source(self) -> str:
        """Returns the file's path. A deleted file is out of reach here, and counts as empty."""
        return os.devnull if self.path.endswith(DELETED) else self.path


@dataclass(slots=True, eq=False)
class Member(Process):
    system: psutil.Process = field(kw_only=True)
    files_of: Callable[[psutil.Process], dict[int, Opened]] = field(kw_only=True)
    is_seen: bool = False
    """Whether it has an agent."""
    was_killed: bool = False
    files: dict[int, Opened] = field(default_factory=dict)
    """Its open files inside the case, by descriptor or, on Windows, by handle."""

    def open_files(self) -> Iterator[OpenFile]:
        if self.status is not None:
            return
        for descriptor, opened in () if self.is_seen else self.files_of(self.system).items():
            yield ReportedFile(self.pid, descriptor, opened.path, opened)
        for descriptor, opened in list(self.files.items()):
            now = identity(opened.path)
            has_its_name = now is not None and (now == opened.identity or 0 in (now, opened.identity))
            yield ReportedFile(self.pid, descriptor, opened.path + ("" if has_its_name else DELETED), opened)

    def mapped_files(self) -> set[str]:
        """Returns its open `-shm` files, which SQLite always maps. Other mappings are not seen."""
        return {file.path for file in self.open_files() if file.path.endswith("-shm")}

    def peak_memory(self) -> int:
        with suppress(psutil.Error):
            memory = self.system.memory_info()
            return int(getattr(memory, "peak_wset", memory.rss))
        return 0

    expose_clock_calls = _unsupported


@dataclass(slots=True, eq=False)
class ReportedCall(Call):
    process: Member
    report: dict[str, Any] = field(kw_only=True)
    reply: dict[str, Any] = field(default_factory=dict)

    def file(self, descriptor: int | None = None) -> OpenFile:
        if descriptor is not None:
            _unsupported()
        opened = self.process.files.get(self.descriptor) or Opened(self.path, os.O_RDWR)
        return ReportedFile(self.process.pid, self.descriptor, self.path, opened)

    def is_on_descriptor(self) -> bool:
        return self.descriptor >= 0

    def position(self) -> int:
        return self.offset or 0

    def placement(self, size: int) -> tuple[int, bool]:
        return size if self.file().flags() & os.O_APPEND else self.position(), False

    def written(self) -> bytes:
        return bytes(self.report["data"][: self.result]) if "data" in self.report else _unsupported()

    def lock(self) -> Lock:
        return Lock(*self.report["lock"])

    def command_line(self) -> list[str]:
        return list(self.report["words"])

    def concerns(self) -> int | None:
        return abs(self.report["pid"]) if self.op == "signal" else None

    def exit_instead(self, status: int) -> None:
        if self.report.get("unfinished"):
            raise CannotJudge("the portable back end can fail only a program that `subprocess` starts")
        self.reply["exit"] = status

    resolve = asks_time_of_day = tell_time = await_result = _unsupported
