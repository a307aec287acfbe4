"""Tells whether the program has any source lines of its own. If it has none, no run is spent on looking for them."""

import os
import re

from harness.backends.events import INTERPRETER, Call, Process, Watcher, ops

_OF_THE_SYSTEM = re.compile(r"(/usr)?/(s?bin|lib\w*)/")
_NATIVE_LIBRARY = re.compile(r"(?!libpython).*\.so[\d.]*")


class Sources(Watcher):
    """Notes the programs and files of a run. It examines them only when asked, since most sweeps pass."""

    ops = ops("open")

    def __init__(self) -> None:
        self._commands: set[tuple[str, ...]] = set()
        self._opened: set[str] = set()

    def executed(self, process: Process) -> None:
        self._commands.add(process.command())

    def before(self, call: Call) -> None:
        self._opened.add(call.path)

    def may_have_lines(self) -> bool:
        return any(map(_runs_own_code, self._commands)) or any(map(_is_own_code, self._opened))


def _runs_own_code(command: tuple[str, ...]) -> bool:
    if not command:
        return False
    name = os.path.basename(command[0])
    if name.startswith("python"):
        return "-c" not in command
    return not INTERPRETER.fullmatch(name) and not _OF_THE_SYSTEM.match(command[0])


def _is_own_code(path: str) -> bool:
    if path.endswith((".py", ".pyc")):
        return not is_of_pythons_library(path)
    is_native = _NATIVE_LIBRARY.fullmatch(os.path.basename(path)) and not _OF_THE_SYSTEM.match(path)
    return bool(is_native) and os.path.exists(path) and not is_of_pythons_library(path)


def is_of_pythons_library(path: str) -> bool:
    while (parent := os.path.dirname(path)) != path and not parent.endswith(("/site-packages", "/dist-packages")):
        if os.path.exists(f"{parent}/os.py") and os.path.exists(f"{parent}/encodings"):
            return True
        path = parent
    return False
