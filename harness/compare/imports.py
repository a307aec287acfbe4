"""Which of a tree's Python files the program can load. A test, or a script for CI, is none of them."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

_NAMES_A_MODULE = re.compile(r"(\w+([./]\w+)+)(:\w+)?")


def imports_in(module: ast.Module) -> Iterator[str]:
    """Dotted names, which begin with dots if they are relative. A text that may name a module or a script counts."""
    for node in ast.walk(module):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + each.name for each in node.names)
        elif isinstance(node, ast.Constant) and (found := _NAMES_A_MODULE.fullmatch(str(node.value))):
            yield found[1].removesuffix(".py").replace("/", ".")


def loadable(imports: Mapping[str, Sequence[str]], used: Collection[str]) -> set[str]:
    """`imports` has each Python file's, and `used` the files of any kind that a command has run or read."""
    by_module = dict[str, str]()
    for path in sorted(imports, key=len, reverse=True):  # Of two that end alike, the one nearer the top is meant.
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        by_module |= {"/".join(parts[at:]): path for at in range(len(parts))}
    # A plugin is found by the manifest beside it, and nothing imports it by name.
    plugins = {posixpath.dirname(path) for path in used if not path.endswith(".py")} - {""}
    found = {path for path in imports if path in used or posixpath.dirname(path) in plugins}
    waiting = list(found)
    while waiting:
        path = waiting.pop()
        for name in imports[path]:
            dots = len(name) - len(name.lstrip("."))
            parts = [*(path.split("/")[:-dots] if dots else ()), *name[dots:].split(".")]
            files = {by_module.get("/".join(parts[:end]), path) for end in range(1, len(parts) + 1)}
            waiting += files - found
            found |= files
    return found
