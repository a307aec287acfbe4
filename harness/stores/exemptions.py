"""The data that a target may change without it counting as a loss."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase
from pathlib import Path

_PROFILE_FOLDER = re.compile(r"^profiles/[^/]+/")


def matches(root: Path, path: Path | str, patterns: Iterable[str]) -> bool:
    """A pattern is relative to the root home or to any profile's, and its `*` crosses folders."""
    relative = str(path).removeprefix(f"{root}/")
    names = {relative, _PROFILE_FOLDER.sub("", relative)}
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


class Exemptions:
    def __init__(self, root: Path, patterns: Iterable[str]) -> None:
        self._root = root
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
        return matches(self._root, path, self._files)

    def covers_folder(self, folder: Path | str) -> bool:
        return matches(self._root, f"{folder}/", (pattern for pattern in self._files if pattern.endswith("*")))

    def parts_of(self, path: Path) -> list[str]:
        """Tables and columns of a database, or dotted keys of a document."""
        return [part for file, part in self._parts if matches(self._root, path, [file])]
