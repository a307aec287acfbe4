"""The data that a target may change without it counting as a loss."""

from collections.abc import Iterable
from pathlib import Path

from harness.world.model import World


class Exemptions:
    def __init__(self, world: World, patterns: Iterable[str]) -> None:
        self._world = world
        self._files: list[str] = []
        self._parts: list[tuple[str, str]] = []
        self.add(patterns)

    def add(self, patterns: Iterable[str]) -> None:
        for file, _, part in (pattern.partition(":") for pattern in patterns):
            if part:
                self._parts.append((file, part))
            else:
                self._files.append(file)

    def covers(self, path: Path | str) -> bool:
        return self._world.matches(path, self._files)

    def covers_folder(self, folder: Path | str) -> bool:
        return self._world.matches(f"{folder}/", (pattern for pattern in self._files if pattern.endswith("*")))

    def parts_of(self, path: Path) -> list[str]:
        """Tables and columns of a database, or dotted keys of a document."""
        return [part for file, part in self._parts if self._world.matches(path, [file])]
