"""The file in which a commit says which of its changes to users' data are meant."""

import re
from collections import Counter
from fnmatch import fnmatchcase
from pathlib import Path

FILE = ".hermes-harness-accept"
_LINE_MAX = 120


class Accepted:
    """Only the lines that the new commit adds count, so an old one never hides a new regression."""

    def __init__(self, base: Path, new: Path) -> None:
        self._lines = list(_lines(new) - _lines(base))
        self.used = dict[str, None]()

    def covers(self, line: str) -> bool:
        """A line for a file covers its tables, and one for a table its columns."""
        patterns = {each: _plain(each).replace("[", "[[]") for each in self._lines}
        wholes = {each: (glob, glob + (".*" if ":" in glob else ":*")) for each, glob in patterns.items()}
        found = [each for each, globs in wholes.items() if any(fnmatchcase(_plain(line), glob) for glob in globs)]
        self.used |= dict.fromkeys(found)
        return bool(found)


def as_pattern(line: str) -> str:
    """A path or a key may be any text. A `*` stands for what a line of the file cannot hold, and for a long tail."""
    pattern = re.sub(r" [ #]+| $", "*", "".join(each if each.isprintable() else "*" for each in line))
    return pattern if len(pattern) <= _LINE_MAX else f"{pattern[: _LINE_MAX - 1]}*"


def _plain(line: str) -> str:
    """One intended change may lose a value on one home, and leave it out on another."""
    return re.sub(r"^(loses|alters|omits|leaves|repeats) ", "changes ", line.casefold())


def _lines(tree: Path) -> Counter[str]:
    text = (tree / FILE).read_text("utf-8-sig", errors="replace") if (tree / FILE).is_file() else ""
    lines = (" ".join(f" {line}".partition(" #")[0].split()) for line in text.splitlines())
    return Counter(filter(None, lines))
