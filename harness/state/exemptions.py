"""The reasons that a target's file gives for a change."""

from collections.abc import Iterable
from pathlib import Path

from harness.world.model import World


class Allowance:
    """Patterns: `GLOB`, or `GLOB:PART` for a table, a column or a key. Some last only as long as a command."""

    def __init__(self, world: World, patterns: Iterable[str]) -> None:
        self._world = world
        self._lasting: list[str] = []
        self._passing: list[str] = []
        self.add(patterns)

    def add(self, patterns: Iterable[str], *, passing: bool = False) -> None:
        (self._passing if passing else self._lasting).extend(patterns)
        split = [pattern.partition(":") for pattern in self._lasting + self._passing]
        self._files = tuple(file for file, _, part in split if not part)
        self._folders = tuple(file for file in self._files if file.endswith("*"))
        self._parts = [(file, part) for file, _, part in split if part]

    def lapse(self) -> None:
        self._passing = []
        self.add(())

    def is_passing(self, path: Path) -> bool:
        return self._world.matches(path, (pattern.partition(":")[0] for pattern in self._passing))

    def has_passing_parts(self, path: Path) -> bool:
        return self._world.matches(path, (pattern.partition(":")[0] for pattern in self._passing if ":" in pattern))

    def covers(self, path: Path | str) -> bool:
        return self._world.matches(path, self._files)

    def covers_folder(self, folder: Path | str) -> bool:
        return self._world.matches(f"{folder}/", self._folders)

    def parts_of(self, path: Path) -> list[str]:
        """Tables and columns of a database, or dotted keys of a document."""
        return [part for file, part in self._parts if self._world.matches(path, [file])]


class Exemptions(Allowance):
    """What may change in any way, which covers being added too."""

    def __init__(
        self,
        world: World,
        volatile: Iterable[str],
        *,
        is_strict: bool = False,
        lenient: Iterable[str] = (),
        additions: Iterable[str] = (),
        tightened: Iterable[str] = (),
    ) -> None:
        super().__init__(world, [*volatile, *(() if is_strict else lenient)])
        self.is_strict = is_strict
        self.additions = Allowance(world, additions if is_strict else ["*"])
        self.tightened = Allowance(world, tightened if is_strict else ["*"])
        self.routine = Allowance(world, [*volatile, *lenient])
        """Files that are too busy to tell of in a timeline, or to switch processes at."""
        self.volatile = Allowance(world, self._lasting)
        """What no copy need hold."""

    def for_a_command(self, changes: Iterable[str], additions: Iterable[str] = ()) -> None:
        self.add(changes, passing=self.is_strict)
        self.additions.add(additions, passing=True)

    def addable_parts(self, path: Path) -> list[str]:
        return ["*"] if not self.is_strict else [*self.parts_of(path), *self.additions.parts_of(path)]
