"""The changes that a target file allows."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from harness.world.model import World


class Patterns:
    """A set of patterns, each `GLOB`, or `GLOB:PART` for a table, a column or a key.

    A temporary pattern is dropped when its command ends.
    """

    def __init__(self, world: World, patterns: Iterable[str]) -> None:
        self._world = world
        self._permanent: tuple[str, ...] = ()
        self.temporary: tuple[str, ...] = ()
        self.add(patterns)

    def add(self, permanent: Iterable[str] = (), *, temporary: Iterable[str] = ()) -> None:
        self._permanent += tuple(permanent)
        self.temporary += tuple(temporary)
        split = [pattern.partition(":") for pattern in self._permanent + self.temporary]
        self._files = tuple(file for file, _, part in split if not part)
        self._folders = tuple(file for file in self._files if file.endswith("*"))
        self._parts = [(file, part) for file, _, part in split if part]

    def drop_temporary(self) -> None:
        self.temporary = ()
        self.add()

    def covers(self, path: Path | str) -> bool:
        return self._world.matches(path, self._files)

    def covers_folder(self, folder: Path | str) -> bool:
        return self._world.matches(f"{folder}/", self._folders)

    def parts_of(self, path: Path) -> list[str]:
        """Returns tables and columns of a database, or dotted keys of a document."""
        return [part for file, part in self._parts if self._world.matches(path, [file])]


class AllowedChanges:
    def __init__(
        self,
        world: World,
        volatile: Sequence[str],
        installed: Iterable[str],
        adds: Iterable[str],
        tightens: Iterable[str],
    ) -> None:
        self.changes = Patterns(world, volatile)
        """These may be changed, added or deleted."""
        self.additions = Patterns(world, adds)
        self.tightened = Patterns(world, tightens)
        self.volatile = Patterns(world, volatile)
        """These are never read."""
        self.routine = Patterns(world, [*volatile, *installed])
        """These are not the user's data. No copy need hold them, and timelines and schedules leave them out."""

    def end_command(self) -> None:
        self.changes.drop_temporary()
        self.additions.drop_temporary()
