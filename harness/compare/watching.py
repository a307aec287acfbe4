"""What is seen of a run's calls, and the one that is made to fail."""

import errno
import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.backends.base import Timekeeper
from harness.backends.events import Answer, Call, Decision, OpenFile, Watcher, ops
from harness.compare.edits import rewritten
from harness.compare.trials import Edit, FailingCall
from harness.state.locks import begins_a_transaction

_TEMPORARY = re.compile(r"(?<=tmp)\w{8}|(?<=[._-])\w{8}(?=\.tmp|$)")
_NUMBERED = re.compile(r"[\w-]*(\d{3}|[0-9a-f]{8})[\w-]*")
_WRITING = os.O_WRONLY | os.O_RDWR


class GuardedCall(NamedTuple):
    op: str
    path: str
    lock_file: str
    lock: str
    """The kind that was held meanwhile."""


def as_logged(path: str) -> str:
    """With `*` for what varies in a name."""
    return _NUMBERED.sub("*", _TEMPORARY.sub("*", path))


class CallLog(Watcher):
    """It also answers each sync at once, since nothing here needs to reach a disk."""

    ops = ops("open", "write", "truncate", "rename", "link", "unlink", "sync", "lock")

    def __init__(
        self, folder: str, tree: str, failed: FailingCall | None = None, meanwhile: Edit | None = None
    ) -> None:
        self._inside, self._tree, self._failed = f"{folder}/", f"{tree}/", failed
        self.calls = Counter[tuple[str, str]]()
        """By op and path. A `commit` is the lock that begins a database's transaction."""
        self.under_locks = set[GuardedCall]()
        self._locks = defaultdict[int, dict[OpenFile, tuple[str, str]]](dict)
        """By the thread that took each, since what another does meanwhile is a matter of chance."""
        self.read, self.read_in_tree = set[str](), set[str]()
        self.has_failed, self._meanwhile = False, meanwhile

    def before(self, call: Call) -> Decision:
        if (edit := self._meanwhile) and edit.path in self.read:
            file, self._meanwhile = Path(self._inside + edit.path), None
            with suppress(OSError):
                file.write_bytes(rewritten(file.read_bytes(), edit))
        opens_a_file = call.op == "open" and not call.flags & os.O_DIRECTORY
        if opens_a_file and call.path.startswith(self._tree) and not call.path.endswith((".py", ".pyc")):
            self.read_in_tree.add(call.path.removeprefix(self._tree))
        if not call.path.startswith(self._inside):
            return None
        path = call.path.removeprefix(self._inside)
        if op := self._op_of(call, path):
            name = call.other.removeprefix(self._inside) if op == "rename" else path
            key = op, as_logged(name)
            self.calls[key] += 1
            self._note_locks(call, *key)
            if self._failed and key == self._failed[:2] and self.calls[key] >= self._failed.number:
                self.has_failed = True
                return Answer(-getattr(errno, self._failed.error))
        return Answer(0) if call.op == "sync" else None

    def _note_locks(self, call: Call, op: str, path: str) -> None:
        held = {file: lock for file, lock in self._locks[call.thread].items() if _is_still_locked(file)}
        if op == "lock":
            held[call.file()] = path, f"{call.lock().kind} lock"
        else:
            self.under_locks.update(GuardedCall(op, path, *lock) for lock in held.values())
        self._locks[call.thread] = held

    def _op_of(self, call: Call, path: str) -> str | None:
        if call.op == "lock":
            lock = call.lock()
            if not call.name.startswith("fcntl") or not lock.start:
                return "lock" if lock.kind in ("shared", "exclusive") else None
            return "commit" if begins_a_transaction(path, lock) else None
        if call.op != "open":
            return call.op
        if not os.path.lexists(call.path):
            return "create" if call.flags & os.O_CREAT else None
        if call.flags & os.O_TRUNC:
            return "truncate"
        if call.flags & _WRITING != os.O_WRONLY:
            self.read.add(path)
            return "read"
        return None


def _is_still_locked(file: OpenFile) -> bool:
    """Once it is closed, another thread may get its descriptor for a file that is locked as well."""
    return file.is_locked() and os.path.realpath(file.source()) == file.path


class AbsenceLog(Watcher):
    """The paths in a folder that a run looks for in vain. It stops too many calls to be used on every run."""

    ops = ops("stat", "open", "list", "unlink", "rename")

    def __init__(self, folder: str) -> None:
        self._inside, self.paths = f"{folder}/", set[str]()

    def before(self, call: Call) -> None:
        is_creating = call.op == "open" and call.flags & os.O_CREAT and not call.flags & os.O_EXCL
        is_a_draft = call.op == "open" and call.flags & os.O_EXCL and _TEMPORARY.search(call.path)
        if call.path.startswith(self._inside) and not (is_creating or is_a_draft or os.path.lexists(call.path)):
            self.paths.add(call.path.removeprefix(self._inside))


class Ticker(Watcher):
    """Moves the clock on at each reading of the time of day, so that what comes later has a later time."""

    ops, order, dates_only = ops("clock"), 1, True

    def __init__(self, time: Timekeeper, pace: int) -> None:
        self._time, self._pace = time, pace

    def before(self, call: Call) -> None:
        for _ in range(self._pace if call.asks_time_of_day() else 0):
            self._time.pass_a_call()
