"""Which of a tree's Python files the program can load. A test, or a script for CI, is none of them."""

import ast
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping, Sequence, Set

_LOADERS = ("import_module", "__import__", "spec_from_file_location", "iter_modules", "walk_packages")
_ALL_BELOW = "*"
"""A package that loads modules by computed names may load any of its own."""
_A_TEST = re.compile(r"(test_.*|.*_test|conftest)\.py")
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
        elif isinstance(node, ast.Call) and _loads_by_a_computed_name(node):
            yield _ALL_BELOW


def _loads_by_a_computed_name(call: ast.Call) -> bool:
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", "")
    return name in _LOADERS and not all(isinstance(each, ast.Constant) for each in call.args)


def imported_files(imports: Mapping[str, Sequence[str]]) -> dict[str, set[str]]:
    """Given what each Python file imports by name, the files that it thereby runs."""
    by_module, found = dict[str, str](), {path: set[str]() for path in imports}
    for path in sorted(imports, key=len, reverse=True):  # Of two that end alike, the one nearer the top is meant.
        parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
        by_module |= {"/".join(parts[at:]): path for at in range(len(parts))}
    for path, names in imports.items():
        if _ALL_BELOW in names and path.endswith("/__init__.py"):
            below = (each for each in imports if each.startswith(path.removesuffix("__init__.py")))
            found[path] |= {each for each in below if not _A_TEST.fullmatch(posixpath.basename(each))}
        for name in names:
            dots = len(name) - len(name.lstrip("."))
            parts = [*(path.split("/")[:-dots] if dots else ()), *name[dots:].split(".")]
            found[path] |= {by_module.get("/".join(parts[:end]), path) for end in range(1, len(parts) + 1)}
    return found


def loadable(imported: Mapping[str, Set[str]], used: Collection[str]) -> set[str]:
    """`used` has the files of any kind that a command has run or read."""
    # A plugin is found by the manifest beside it, and nothing imports it by name.
    plugins = {posixpath.dirname(path) for path in used if not path.endswith(".py")} - {""}
    found = {path for path in imported if path in used or posixpath.dirname(path) in plugins}
    waiting = list(found)
    while waiting:
        files = imported[waiting.pop()]
        waiting += files - found
        found |= files
    return found


def tests_among(imported: Mapping[str, Set[str]]) -> set[str]:
    """Those that pytest would collect, unless another file imports them."""
    named = {path for path in imported if _A_TEST.fullmatch(posixpath.basename(path))}
    return named.difference(*(files for path, files in imported.items() if path not in named))
