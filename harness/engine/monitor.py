"""Follows each database's holders and WAL size as they change, so that a line can be judged over its whole window."""

import errno
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from harness.backends.events import DELETED, Answer, Call, Decision, Process, Watcher, ops
from harness.facts.base import Window
from harness.history import FileEvent, History, Holding, WalSize
from harness.scenario.calls import describe_call
from harness.state.allowed import Patterns
from harness.state.checkpoints import wal_size
from harness.state.sidecars import ALL_PARTS, sidecar


def _overwrites(call: Call, path: str) -> bool:
    return call.path == path and (call.op == "rename" or (call.op == "open" and bool(call.flags & os.O_TRUNC)))


def _in_order(processes: Iterable[Process]) -> list[Process]:
    """Sorts the processes, since the back end's own order depends on timing and would show in the history."""
    return sorted(processes, key=lambda each: (each.owner, each.pid))


class Monitor(Watcher):
    """Watches the databases.

    Closes are too frequent to stop at, so it checks who has left whenever someone opens one.
    """

    ops = ops("open", "lock", "truncate", "unlink", "rename")
    order = 10  # It comes before the faults, so that it sees the calls that they refuse.

    def __init__(
        self,
        history: History,
        root: Path,
        databases: dict[str, Path],
        routine: Patterns,
        is_target: Callable[[Process], bool],
    ) -> None:
        self.windows: dict[str, list[Window]] = {profile: [] for profile in databases}
        self.on_use: Callable[[str], None] = lambda profile: None
        self.uses = 0
        """How many calls the target has made on a database."""
        self._history, self._root, self._databases, self._routine = history, root, databases, routine
        self._is_target = is_target
        self._profiles = {
            f"{path.as_posix()}{part}": profile for profile, path in databases.items() for part in ALL_PARTS
        }
        self._holders: dict[str, set[Process]] = {profile: set() for profile in databases}
        self._wal_sizes = dict.fromkeys(databases, -1)

    def profile_of(self, path: str) -> str | None:
        return self._profiles.get(path.removesuffix(DELETED))

    def holders(self, profile: str) -> list[str]:
        return sorted({process.owner for process in self._holders[profile]})

    def open_window(self, profile: str, window: Window) -> None:
        # By now the database may be a link, and processes then hold it by its real name.
        self._profiles |= {sidecar(self._databases[profile], part): profile for part in ALL_PARTS}
        self._note_leavers(profile)
        self.windows[profile].append(window)
        window.wal_sizes.append(WalSize(profile=profile, size=wal_size(self._databases[profile])))
        self._tell_of_holders(profile)

    def close_windows(self, owner: str) -> None:
        for windows in self.windows.values():
            windows[:] = [window for window in windows if window.owner != owner]

    def catch_up(self, processes: list[Process]) -> None:
        """Takes in the calls that have happened but whose stops are still queued. The case must be frozen."""
        for profile in self._databases:
            self._note_wal_size(profile)
            for process in _in_order(processes):
                self._note_holder(profile, process)

    def before(self, call: Call) -> Decision:
        profile = self.profile_of(call.path)
        if profile and self._is_target(call.process):
            self.uses += 1
            self.on_use(profile)
        if profile and call.op == "open":
            self._note_leavers(profile)
        if profile and call.op in ("truncate", "unlink", "open"):
            self._note_wal_size(profile)  # It only grows in between, so this catches every peak.
        return None

    def wants_result(self, call: Call) -> bool:
        if call.op == "lock" and not self._is_target(call.process):
            return False
        return bool(self.profile_of(call.path)) or self._is_worth_telling(call)

    def after(self, call: Call) -> None:
        code = -min(call.result or 0, 0)
        if self._is_worth_telling(call) and code != errno.ENOENT:
            failure = f": {errno.errorcode.get(code, code)}" if code else ""
            text = describe_call(call, self._root)
            if call.op == "open":
                text = text.replace("open", "open and empty" if call.flags & os.O_TRUNC else "open for writing", 1)
            self._history.add(FileEvent(owner=call.process.owner, text=text + failure))
        profile = self.profile_of(call.path) or self.profile_of(call.other)
        if not profile:
            return
        # Closing a read-only connection tries for a write lock, and EBADF is its normal answer.
        if code not in (0, errno.ENOENT, errno.EBADF):
            for window in self.windows[profile]:
                window.was_refused |= window.owner == call.process.owner
        if not code and _overwrites(call, sidecar(self._databases[profile], "")):
            for window in self.windows[profile]:
                window.was_overwritten |= window.owner == call.process.owner
        if call.op == "open":
            self._note_holder(profile, call.process)
        if call.op != "lock":
            self._note_wal_size(profile, call)

    def exited(self, process: Process) -> None:
        for profile in self._databases:
            self._note_holder(profile, process)

    def _is_worth_telling(self, call: Call) -> bool:
        """Whether the call is a change that the target makes to data, and so belongs in the timeline."""
        if call.op == "lock" or not call.path.startswith(f"{self._root.as_posix()}/"):
            return False
        if call.op == "open" and not call.flags & (os.O_WRONLY | os.O_RDWR):
            return False
        return self._is_target(call.process) and not call.path.endswith("-shm") and not self._routine.covers(call.path)

    def _note_leavers(self, profile: str) -> None:
        for process in _in_order(self._holders[profile]):
            self._note_holder(profile, process)

    def _note_holder(self, profile: str, process: Process) -> None:
        before = self.holders(profile)
        if any(self.profile_of(file.path) == profile for file in process.open_files()):
            self._holders[profile].add(process)
        else:
            self._holders[profile].discard(process)
        if self.holders(profile) != before:
            self._history.add(Holding(profile=profile, owners=self.holders(profile)))
        self._tell_of_holders(profile)

    def _tell_of_holders(self, profile: str) -> None:
        for window in self.windows[profile]:
            others = set(self.holders(profile)) - {window.owner}
            window.holders |= others
            window.holding |= {process for process in self._holders[profile] if process.owner in others}
            window.was_quiet |= not others

    def _note_wal_size(self, profile: str, call: Call | None = None) -> None:
        size = wal_size(self._databases[profile])
        if size != self._wal_sizes[profile]:
            shrinker = call if call and size < self._wal_sizes[profile] else None
            record = WalSize(profile=profile, size=size)
            if shrinker:
                record.cause, record.owner = shrinker.op, shrinker.process.owner
            self._wal_sizes[profile] = size
            self._history.add(record)
            for window in self.windows[profile]:
                window.wal_sizes.append(record)


class SkipSyncs(Watcher):
    """Answers each sync at once, since waiting for the disk gains nothing unless a case is about syncs or speed."""

    ops = ops("sync")
    order = 99

    def before(self, call: Call) -> Decision:
        return Answer(0) if os.path.isabs(call.path) else None
