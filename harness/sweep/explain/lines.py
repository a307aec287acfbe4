"""Picks the program's own line out of the stack of a call."""

import ast
import filecmp
import linecache
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.backends.events import Call, StackFrame
from harness.rows.wording import HIDDEN, masked, names_a_secret
from harness.sweep.explain.sources import is_of_pythons_library
from harness.sweep.workspace import Workspace
from harness.verdicts import Location

COMMIT = "COMMIT"
"""This stands for the SQL of a call to `Connection.commit`."""
_SECONDS_MAX = 10.0  # This is processor time, so that a busy machine finds the same lines.
_TEXT_MAX, _LIBRARIES_SHOWN = 120, 2
_HARNESS = f"{Path(__file__).parents[2]}/"
_INSTALLED = re.compile(r".*/(?:site-packages|dist-packages|\.cargo/registry/src/[^/]+|pkg/mod)/(?P<inside>([^/]+).*)")
_OF_A_TOOLCHAIN = re.compile(r"^/(rustc|rust/deps|usr/include|usr/lib)/|/lib/(rustlib|gcc|clang)/|/include/c\+\+/")
# The end of the script that an installer writes for a package's command, which only calls that package.
_LAUNCHER = re.compile(r"sys\.argv\[0\] = .*\n +sys\.exit\(.*\)\s*\Z")
_WORD_IN_QUOTES = re.compile(r"""(['"])([^\s'"]+)\1""")
# A table's or a file's name, which is not masked even if it is as long as a token.
_NAME = re.compile(r"[a-z]{1,15}([_./][a-z]{1,15})+")
_SQL_TEXT = re.compile(r"'(?:[^']|'')*('|$)")
_RUNS_SQL = ("execute", "executemany", "executescript")


class SourceLine(NamedTuple):
    location: Location
    libraries: tuple[Location, ...] = ()
    """The last line in each installed package that the call then went through, the outermost first."""
    sql: str = ""

    @property
    def brief(self) -> str:
        return f"{os.path.basename(self.location.file)}:{self.location.line}"

    def describe(self, opening: str = "At") -> list[str]:
        place = self.location
        heading = f"{opening} {place}, in {place.function}" if place.function else f"{opening} {place}"
        lines = [f"{heading}:", f"    {place.source}"] if place.source else [heading]
        if self.libraries:
            lines.append(f"    through {', '.join(map(str, self.libraries))}")
        return lines


def with_line(words: str, line: SourceLine | None) -> str:
    return f"{words}   ({line.brief})" if line else words


class LineReader:
    """Reads the source lines of the calls of one run. It gives up once that has taken too long."""

    def __init__(self, workspace: Workspace) -> None:
        self._copy, self._original = f"{workspace.home}/", f"{workspace.options.home}/"
        self._scratch = f"{workspace.scratch}/"
        self._seconds_left = _SECONDS_MAX
        self._reads_variables = False

    def line_of(self, call: Call) -> SourceLine | None:
        if self._seconds_left < 0:
            return None
        started = time.process_time()
        stack = self._stack_of(call)
        self._seconds_left -= time.process_time() - started
        # A swept function runs in a fork of the test, so frames outside the harness's own are the test's.
        end = next((index for index, frame in enumerate(stack) if frame.file.startswith(_HARNESS)), len(stack))
        frames = [each for frame in stack[:end] if (each := self._in_its_source(frame, call))]
        launched = next(filter(None, (_package_launched_by(frame.file) for frame in frames)), "")
        frames = [frame for frame in frames if not _is_standard(frame.file, frame.is_python)]
        if not frames:
            return None
        packages = [_package_of(frame.file) for frame in frames]
        # If no frame is the user's, the program is the package that the launcher calls, or else the outermost one.
        own = packages.index(next(each for each in ("", launched, packages[-1]) if each in packages))
        libraries = [_in_a_library(frames[packages.index(name)]) for name in dict.fromkeys(packages[:own])]
        return SourceLine(_location(frames[own]), tuple(reversed(libraries))[:_LIBRARIES_SHOWN], _sql_at(stack[0]))

    def _stack_of(self, call: Call) -> list[StackFrame]:
        """Reads the stack. Variables are slow to read, so it leaves them out until it meets SQL that is held in one."""
        stack = call.stack(with_variables=self._reads_variables)
        if stack and not self._reads_variables and isinstance(_sql_argument(stack[0]), ast.Name):
            self._reads_variables = True
            return call.stack(with_variables=True)
        return stack

    def _in_its_source(self, frame: StackFrame, call: Call) -> StackFrame | None:
        """Returns the frame with the file name that the user knows, or None if its code was generated at run time."""
        file = call.resolve(frame.file) if frame.is_python and not os.path.isabs(frame.file) else frame.file
        file = os.path.normpath(file)
        if file.startswith(self._copy):
            file = self._original + file.removeprefix(self._copy)
        is_known = os.path.isfile(file) if frame.is_python else os.path.isabs(file)
        if not is_known or frame.line < 1 or file.startswith(self._scratch):
            return None
        return frame._replace(file=_in_the_project(file))


@cache
def _in_the_project(file: str) -> str:
    """Returns the project's own source file, if this installed file is an identical copy of it."""
    installed = _INSTALLED.fullmatch(file)
    for twin in (os.path.abspath(top + installed["inside"]) for top in ("", "src/")) if installed else ():
        with suppress(OSError):
            if filecmp.cmp(twin, file, shallow=False):
                return twin
    return file


@cache
def _is_standard(file: str, is_python: bool) -> bool:
    if _INSTALLED.fullmatch(file):
        return False
    folders = Path(file).parents
    if not is_python:
        return bool(_OF_A_TOOLCHAIN.search(file)) or any((each / "src/runtime/proc.go").exists() for each in folders)
    is_a_launcher = _LAUNCHER.search("".join(linecache.getlines(file)))
    return bool(is_a_launcher) or is_of_pythons_library(file)


@cache
def _package_launched_by(file: str) -> str:
    """Returns the package that a launcher script imports. A framework such as Click may be entered before it."""
    text = "".join(linecache.getlines(file))
    return found[1] if _LAUNCHER.search(text) and (found := re.search(r"(?m)^from (\w+)", text)) else ""


def _package_of(file: str) -> str:
    return installed[2] if (installed := _INSTALLED.fullmatch(file)) else ""


def _in_a_library(frame: StackFrame) -> Location:
    return Location(file=_INSTALLED.sub(r"\g<inside>", frame.file), line=frame.line)


def _location(frame: StackFrame) -> Location:
    source = linecache.getline(frame.file, frame.line).strip()

    def shown(word: str) -> object:
        return HIDDEN if names_a_secret(source) else word if _NAME.fullmatch(word) else masked(word)

    return Location(
        file=frame.file.removeprefix(f"{os.getcwd()}/"),
        line=frame.line,
        function="" if frame.function == "<module>" else frame.function,
        source=_cut(_WORD_IN_QUOTES.sub(lambda word: f"{word[1]}{shown(word[2])}{word[1]}", source)),
    )


def _cut(text: str) -> str:
    return text if len(text) <= _TEXT_MAX else f"{text[:_TEXT_MAX]}..."


def _sql_at(frame: StackFrame) -> str:
    """Returns the SQL that a Python frame is running, if it is a literal in the call or a local variable."""
    match call := _sql_argument(frame):
        case ast.Constant(value=str(text)):
            pass
        case ast.JoinedStr():
            text = "".join(
                str(each.value) if isinstance(each, ast.Constant) else ast.unparse(each) for each in call.values
            )
        case ast.Name(id=name) if (value := frame.variables.get(name, "")).startswith('"'):
            text = value[1:].removesuffix('"').replace("\\n", " ").replace("\\t", " ")
        case _:
            return ""
    text = " ".join(text.split())
    return _cut(_SQL_TEXT.sub(lambda each: f"'{HIDDEN}'" if names_a_secret(text) else str(masked(each[0])), text))


def _sql_argument(frame: StackFrame) -> ast.expr | None:
    return _sql_calls(frame.file).get(frame.end) if frame.is_python else None


@cache
def _sql_calls(file: str) -> dict[tuple[int, int], ast.expr]:
    """Returns the first argument of each call that runs SQL, keyed by the position at which the call ends."""
    try:
        nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    except (SyntaxError, ValueError):  # The file may be written for a later Python.
        return {}
    return {
        (node.end_lineno or 0, node.end_col_offset or 0): node.args[0] if node.args else ast.Constant(COMMIT)
        for node in nodes
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
        if node.func.attr in (_RUNS_SQL if node.args else ("commit",))
    }
