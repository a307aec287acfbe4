"""Finds the secrets that a home keeps in its settings files."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from harness.state.documents import parse_document
from harness.world.model import World

_ASSIGNMENT = re.compile(r"""\s*(?:export\s+)?(\w+)\s*=\s*(?:"((?:\\.|[^"\\])*)"|'([^']*)'|(.*?))(?:\s+#.*)?\s*""")
_LENGTH_MIN = 8  # A shorter value could be in a line by chance.


class Secret(NamedTuple):
    file: str
    key: str
    value: str

    def is_named_in(self, arguments: Iterable[str]) -> bool:
        """Whether the user typed the secret, or asked for its key or for the section that holds it."""
        key = f"{self.key.lower()}."
        return any(self.value in each or key.startswith(f"{each.lower()}.") for each in arguments)


def find_secrets(world: World, files: Iterable[Path], patterns: Iterable[str]) -> Iterator[Secret]:
    """A pattern is `GLOB` for every value of a file, or `GLOB:KEY`. The letter case of a key does not matter."""
    split = [pattern.partition(":") for pattern in patterns]
    globs = {glob for glob, _, _ in split}
    for path in (path for path in files if world.matches(path, globs)):
        keys = [key.lower() or "*" for glob, _, key in split if world.matches(path, [glob])]
        for key, value in text_values(path):
            if len(value) >= _LENGTH_MIN and any(fnmatchcase(key.lower(), each) for each in keys):
                yield Secret(world.name_of(path), key, value)


def text_values(path: Path) -> list[tuple[str, str]]:
    """Returns the dotted keys and the strings of a YAML or JSON file, or else the variables of a `.env` file."""
    content = _read(path)
    document = parse_document(content)
    found = [(name, value) for name, value in env_lines(path) if name]
    pending = list(document.items()) if isinstance(document, dict) else []
    for key, value in pending:
        if isinstance(value, dict):
            pending += [(f"{key}.{name}", item) for name, item in value.items()]
        elif isinstance(value, list):
            pending += [(key, item) for item in value]
        elif isinstance(value, str):
            found.append((str(key), value))
    return found


def env_lines(path: Path) -> list[tuple[str, str]]:
    """Returns each variable with its value. Any other line has an empty name."""
    lines = []
    for line in filter(str.strip, _read(path).decode("utf-8-sig", errors="replace").splitlines()):
        if found := _ASSIGNMENT.fullmatch(line):
            lines.append((found[1], re.sub(r'\\(["\\])', r"\1", found[2] or "") or found[3] or found[4] or ""))
        else:
            lines.append(("", line))
    return lines


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes() if path.is_file() else b""
    except PermissionError:
        return b""
