"""Finds the functions of a Python project that save data, and guesses how to call them. It only reads the source."""

import ast
import json
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

_FILES_MAX, _FILE_BYTES_MAX = 3_000, 1 << 20
_NOT_THE_PROGRAM = re.compile(
    r"tests?|testing|docs?|examples?|benchmarks?|build|dist|node_modules|setup|conftest|noxfile|test_.*|.*_test|__main__"
)
_WRITING_CALLS = {"write_text", "write_bytes", "commit", "fsync", "mkstemp", "NamedTemporaryFile"}
_WRITING_MODE = re.compile(r"[bt]?([wax]|r[bt]?\+)[bt+]*")
_WRITING_SQL = re.compile(r"\s*(INSERT|REPLACE|UPDATE|DELETE)\s", re.IGNORECASE)
_SAVING_NAME = re.compile(r"(^|_)(save|store|write|set|put|add|insert|update|dump|append|persist|record)(_|$)")
_FOLDER_NAME = re.compile(r"(dir|directory|folder|home|root)$")
_PATH_NAME = re.compile(r"(path|file|filename|fname|file_name|location|database|db|db_name|dest|destination)$")
_SAMPLES: dict[str, tuple[object, object]] = {
    "dict": ({"name": "old", "size": 1}, {"name": "new", "size": 1}),
    "mapping": ({"name": "old", "size": 1}, {"name": "new", "size": 1}),
    "list": (["old"], ["old", "new"]),
    "sequence": (["old"], ["old", "new"]),
    "iterable": (["old"], ["old", "new"]),
    "str": ("old", "new"),
    "bytes": (b"old", b"new"),
    "int": (1, 2),
    "float": (1.5, 2.5),
    "bool": (False, True),
}


class Guess(NamedTuple):
    """Two calls, as source in which `home` is a folder: one that makes sample data, and one that changes it."""

    first: str
    second: str


class Saver(NamedTuple):
    folder: Path
    """The folder from which its module is imported."""
    module: str
    imported: str
    """The name to import: the function, or its class."""
    name: str
    place: str
    guesses: list[Guess]


class _PathGuess(NamedTuple):
    source: str
    as_text: bool


class _Definition(NamedTuple):
    path: Path
    owner: ast.ClassDef | None
    node: ast.FunctionDef


def find_savers(project: Path, files: Sequence[str] = ()) -> list[Saver]:
    """Returns the candidates, likeliest first. `files` are those of the user's sample, which a function may take."""
    definitions = [each for path in _sources(project) for each in _definitions(path)]
    writers = {each for each in definitions if any(map(_writes, ast.walk(each.node)))}
    calls = {each: _called_names(each.node) for each in definitions}
    distances = dict.fromkeys(writers, 0)
    for distance in (1, 2):
        names = {each.node.name for each in distances}
        distances = {each: distance for each in definitions if calls[each] & names} | distances
    # The writing may be a library's, in a method with a name such as `set`.
    hinted = (
        each for each in definitions if all(any(map(_SAVING_NAME.search, x)) for x in ([each.node.name], calls[each]))
    )
    distances = dict.fromkeys(hinted, 3) | distances
    public = [each for each in distances if not each.node.name.startswith("_")]
    public.sort(
        key=lambda each: (not _SAVING_NAME.search(each.node.name), distances[each], each.path, each.node.lineno)
    )
    return [_saver(each, project, files) for each in public]


def quoted(text: str) -> str:
    """Returns the text as a literal in Python source."""
    return json.dumps(text, ensure_ascii=False) if text.isprintable() else ascii(text)


def _sources(project: Path) -> list[Path]:
    def is_of_the_program(name: str) -> bool:
        return name.isidentifier() and not _NOT_THE_PROGRAM.fullmatch(name)

    found: list[Path] = []
    for folder, inner, files in os.walk(project):
        inner[:] = sorted(each for each in inner if is_of_the_program(each) and not _is_an_environment(folder, each))
        found += [Path(folder, name) for name in sorted(files) if name.endswith(".py") and is_of_the_program(name[:-3])]
        if len(found) > _FILES_MAX:
            break
    return found[:_FILES_MAX]


def _is_an_environment(*parts: str) -> bool:
    return any(os.path.exists(os.path.join(*parts, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def _definitions(path: Path) -> Iterator[_Definition]:
    try:
        if not path.is_file() or path.stat().st_size > _FILE_BYTES_MAX:
            return
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(path.read_bytes())
    except (OSError, SyntaxError, ValueError, RecursionError):
        return
    for node in module.body:
        owner = node if isinstance(node, ast.ClassDef) else None
        for each in owner.body if owner else [node]:
            if isinstance(each, ast.FunctionDef):
                yield _Definition(path, owner, each)


def _name_of(call: ast.Call) -> str:
    return str(getattr(call.func, "attr", None) or getattr(call.func, "id", ""))


def _called_names(node: ast.AST) -> set[str]:
    return {_name_of(each) for each in ast.walk(node) if isinstance(each, ast.Call)}


def _writes(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        return bool(_WRITING_SQL.match(node.value) and re.search(r"(?i)\s(INTO|SET|FROM)\s", node.value))
    if not isinstance(node, ast.Call):
        return False
    if _name_of(node) in ("open", "fdopen"):
        values = [*node.args, *(each.value for each in node.keywords)]
        return any(isinstance(each, ast.Constant) and _WRITING_MODE.fullmatch(str(each.value)) for each in values)
    return _name_of(node) in _WRITING_CALLS


def _saver(definition: _Definition, project: Path, files: Sequence[str]) -> Saver:
    path, owner, node = definition
    folder = path.parent
    while (folder / "__init__.py").exists() and folder.name.isidentifier():
        folder = folder.parent
    module = ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__")
    place = f"{path.relative_to(project).as_posix()}:{node.lineno}"
    words = {each.id for each in ast.walk(owner or node) if isinstance(each, ast.Name)}
    suffix = next((suffix for word, suffix in (("sqlite3", ".db"), ("json", ".json")) if word in words), "")
    # Where the source does not say, each kind of path and of value is tried.
    paths = [*(f"home / {quoted(name)}" for name in files or [f"data{suffix}"]), "home"]
    forms = [(each, as_text) for as_text in (False, True) for each in paths]
    styles = [(_PathGuess(*form), value) for form in forms for value in ("str", "dict", "list")]
    guesses = (Guess(*(_call(definition, step, *style) for step in (0, 1))) for style in styles)
    return Saver(folder, module, (owner or node).name, node.name, place, list(dict.fromkeys(guesses)))


def _call(definition: _Definition, step: int, path: _PathGuess, value: str) -> str:
    _, owner, node = definition
    decorators = {ast.unparse(each) for each in node.decorator_list}
    arguments = _arguments(_parameters(node, bool(owner) and "staticmethod" not in decorators), step, path, value)
    if not owner:
        return f"{node.name}({arguments})"
    if decorators & {"staticmethod", "classmethod"}:
        return f"{owner.name}.{node.name}({arguments})"
    return f"{owner.name}({_arguments(_fields(owner), 0, path, value)}).{node.name}({arguments})"


class _Parameter(NamedTuple):
    name: str
    annotation: ast.expr | None
    is_optional: bool
    is_positional: bool = False


def _parameters(node: ast.FunctionDef, is_bound: bool) -> list[_Parameter]:
    given = node.args
    ordered = [*given.posonlyargs, *given.args]
    required = len(ordered) - len(given.defaults)
    found = [_Parameter(each.arg, each.annotation, at >= required, at < required) for at, each in enumerate(ordered)]
    named = zip(given.kwonlyargs, given.kw_defaults, strict=True)
    return found[is_bound:] + [_Parameter(each.arg, each.annotation, bool(default)) for each, default in named]


def _fields(owner: ast.ClassDef) -> list[_Parameter]:
    """Returns the parameters of the class's constructor. A class with no `__init__` may be a dataclass."""
    for each in owner.body:
        if isinstance(each, ast.FunctionDef) and each.name == "__init__":
            return _parameters(each, True)
    fields = [each for each in owner.body if isinstance(each, ast.AnnAssign) and owner.decorator_list]
    return [_Parameter(ast.unparse(each.target), each.annotation, bool(each.value)) for each in fields]


def _arguments(parameters: Sequence[_Parameter], step: int, path: _PathGuess, value: str) -> str:
    """Returns source for each required argument, and for the first that is a path."""
    arguments, has_path = [], False
    for each in parameters:
        types = re.findall(r"\w+", ast.unparse(each.annotation).lower()) if each.annotation else []
        name, takes_a_path = each.name.lower(), any("path" in word for word in types)
        if not has_path and (takes_a_path or _FOLDER_NAME.search(name) or _PATH_NAME.search(name)):
            text, has_path = "home" if _FOLDER_NAME.search(name) else path.source, True
            text = f"str({text})" if not takes_a_path and ("str" in types or path.as_text) else text
        elif each.is_optional:
            continue
        else:
            text = repr(_SAMPLES[next((word for word in types if word in _SAMPLES), value)][step]).replace("'", '"')
        arguments.append(text if each.is_positional else f"{each.name}={text}")
    return ", ".join(arguments)
