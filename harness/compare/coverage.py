"""Which lines a run has reached, as the probe noted them."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

Function = tuple[str, str]
"""A file of the tree, and a qualified name in it. A file that is only read has the name `FILE`."""
FILE, MODULE, LAMBDA, NAMELESS = "<file>", "<module>", "<lambda>", "_"
_BLOCK = 1 << 18


class LineCoverage(NamedTuple):
    """Each set of lines is a number, with one bit for each line."""

    functions: dict[Function, int]
    """Counted from each function's first line, so that they hold in a later commit too."""
    files: dict[str, int]


def take_coverage(folder: Path, read: set[str], names_by_line: Callable[[str], Mapping[int, str]]) -> LineCoverage:
    """Removes the notes. `read` has the files of the tree that the run opened.

    `names_by_line` gives the names of a file's functions by their first lines.
    """
    functions = defaultdict[Function, int](int, {(path, FILE): 1 for path in read})
    files = defaultdict[str, int](int)
    for notes in folder.iterdir():
        pieces: dict[str, tuple[Function, int]] = {}
        lines = defaultdict[str, list[int]](list)
        for line in _written(notes).splitlines():
            number, _, rest = line.partition(" ")
            if number.startswith("@"):
                first, name, path = rest.split(" ", 2)
                if name.rpartition(".")[2] == NAMELESS:
                    name = names_by_line(path).get(int(first), name)
                pieces[number[1:]] = (path, name), int(first)
            elif rest.isdigit():
                lines[number].append(int(rest))
        for number, (function, start) in pieces.items():
            mask = sum(1 << each for each in set(lines[number]))
            files[function[0]] |= mask
            # Almost any change moves a module's lines, and what they are depends little on the command.
            functions[function] |= 1 if function[1] == MODULE else mask >> start
        notes.unlink()
    return LineCoverage(dict(functions), dict(files))


def _written(notes: Path) -> str:
    data = b""
    with notes.open("rb") as file:
        while b"\0" not in data[-1:] and (block := file.read(_BLOCK)):
            data += block
    return data.partition(b"\0")[0].rpartition(b"\n")[0].decode(errors="replace")
