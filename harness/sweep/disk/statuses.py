"""Keeps the status of each path in a folder up to date. With many files, it asks the system what has changed."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress

from harness.backends import backend
from harness.backends.base import FolderEvents
from harness.state.tree import Inode, inode

CROWDED = 1_000
"""With fewer paths, a walk costs less than asking the system to report changes."""


class Statuses:
    def __init__(self, folder: str, *, may_listen: bool) -> None:
        self.by_path: dict[str, os.stat_result] = {}
        self.linked: set[Inode] = set()
        """Files that may have been changed through a hard link that is gone again, or that lies outside."""
        self._folder, self._may_listen = folder, may_listen
        self._events: FolderEvents | None = None
        self._listener = 0

    def path(self, relative: str) -> str:
        return f"{self._folder}/{relative}" if relative else self._folder

    def refresh(self, *, opens_up: bool = False, expected: int = 0) -> set[str]:
        """Returns the paths that may have changed.

        With `opens_up`, a folder that we may not enter is given another mode.
        """
        old, top = self.by_path.get(""), self._status("")
        # A fork must not consume its parent's events. It shows by its pid, or by another folder at the same path.
        if self._events and self._listener == os.getpid() and old and top and inode(old) == inode(top):
            events = set(self._events.take())
            if ("", True) not in events:
                return self._follow(events, opens_up)
        self._events = None
        if self._may_listen and max(len(self.by_path), expected) >= CROWDED:
            with suppress(OSError):
                self._events, self._listener = backend().folder_events(), os.getpid()
        changed, self.by_path = set(self.by_path), {}
        self.linked.clear()
        return changed.union(self._walk([""], opens_up))

    def _follow(self, events: set[tuple[str, bool]], opens_up: bool) -> set[str]:
        by_path, named = self.by_path, {path for path, is_named in events if is_named}
        changed = with_parents(path for path, _ in events)
        if folders := tuple(f"{path}/" for path in named if path in by_path and stat.S_ISDIR(by_path[path].st_mode)):
            changed.update(path for path in by_path if path.startswith(folders))
        earlier = [by_path.pop(path) for path in changed if path in by_path]
        by_path.update((path, status) for path in changed if (status := self._status(path)))
        changed.update(self._walk(named & by_path.keys(), opens_up))
        seen = [*earlier, *(by_path[path] for path in changed if path in by_path)]
        self.linked.update(inode(each) for each in seen if each.st_nlink > 1 and not stat.S_ISDIR(each.st_mode))
        if self.linked:
            others = [path for path, status in by_path.items() if inode(status) in self.linked]
            changed.update(self._walk(others, opens_up))
            self.linked.clear()
        return changed

    def _status(self, relative: str) -> os.stat_result | None:
        """Returns the path's status, or None if it is missing or lies below a symbolic link."""
        parent = os.path.dirname(path := self.path(relative))
        with suppress(FileNotFoundError, NotADirectoryError):
            return os.lstat(path) if not relative or os.path.realpath(parent) == parent else None
        return None

    def _walk(self, tops: Iterable[str], opens_up: bool) -> list[str]:
        waiting, found = [top for top in tops if top or self._status("")], []
        while waiting:
            path = self.path(relative := waiting.pop())
            status = self.by_path[relative] = os.lstat(path)
            found.append(relative)
            if stat.S_ISDIR(status.st_mode):
                if opens_up:
                    open_up(path, status)
                self._listen(path, relative)
                prefix = f"{relative}/" if relative else ""
                waiting += [prefix + name for name in os.listdir(path)]
        return found

    def _listen(self, path: str, relative: str) -> None:
        try:
            if self._events:
                self._events.add(path, relative)
        except OSError:  # The system limits the number of watches.
            self._events, self._may_listen = None, False


def open_up(folder: str, status: os.stat_result) -> None:
    if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
        os.chmod(folder, stat.S_IRWXU)


def with_parents(paths: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for path in paths:
        while path not in found:
            found.add(path)
            path = path.rpartition("/")[0]
    return found
