"""Tracks which path leads to which node while a recording's renames are replayed."""

from collections.abc import Iterable
from copy import copy

from harness.sweep.disk.recording import TOP, Recording, Rename


class Names:
    def __init__(self, recording: Recording) -> None:
        self._first = recording.entries
        self._changed: dict[int, dict[str, int]] = {}
        self.numbers: dict[str, int] = {}
        """The node at each path. It is up to date only once `moved` has been called."""
        self._paths: dict[int, tuple[str, ...]] = {}
        self._moved: set[str] = set()
        self._needs_a_walk = True

    def after(self, renames: Iterable[Rename]) -> "Names":
        """Returns a copy with these renames applied, which is far quicker than a new walk. `self` must be unchanged."""
        names = copy(self)
        names._changed, names.numbers, names._paths, names._moved = {}, dict(self.numbers), dict(self._paths), set()
        for rename in renames:
            names.apply(rename)
        return names

    def paths_of(self, node: int) -> tuple[str, ...]:
        return self._paths.get(node, ())

    def apply(self, step: Rename) -> None:
        for folder, name, _, node in step.entries:
            if folder not in self._changed:
                self._changed[folder] = dict(self._first[folder])
            listing = self._changed[folder]
            old = listing.pop(name, None) if node is None else listing.get(name)
            if node is not None:
                listing[name] = node
            # A walk is needed only if a folder that has entries, or already has a name, is moved.
            self._needs_a_walk |= any(each in self._first and self._listing(each) for each in (old, node) if each)
            self._needs_a_walk |= node is not None and node in self._first and bool(self.paths_of(node))
            for parent in () if self._needs_a_walk else self.paths_of(folder):
                self._set(f"{parent}/{name}" if parent else name, node)

    def moved(self) -> set[str]:
        """Returns the paths that have changed since the last call."""
        if self._needs_a_walk:
            self._walk()
        moved, self._moved = self._moved, set()
        return moved

    def _listing(self, folder: int) -> dict[str, int]:
        return self._changed[folder] if folder in self._changed else self._first[folder]

    def _set(self, path: str, node: int | None) -> None:
        if path in self.numbers:
            old = self.numbers.pop(path)
            self._paths[old] = tuple(each for each in self._paths[old] if each != path)
        if node is not None:
            self.numbers[path] = node
            self._paths[node] = (*self._paths.get(node, ()), path)
        self._moved.add(path)

    def _walk(self) -> None:
        found, waiting, entered = {"": TOP}, [("", TOP)], {TOP}
        self._needs_a_walk = False
        while waiting:
            prefix, folder = waiting.pop()
            for name, node in reversed(self._listing(folder).items()):
                # When one move of a folder is lost and the next is kept, it has two names. It keeps the newer.
                self._needs_a_walk |= node in entered
                if node not in entered:
                    found[prefix + name] = node
                    if node in self._first:
                        entered.add(node)
                        waiting.append((f"{prefix}{name}/", node))
        for path in {path for path, _ in found.items() ^ self.numbers.items()}:
            self._set(path, found.get(path))
