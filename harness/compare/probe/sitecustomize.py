"""Notes which lines of a source tree each Python process runs, and changes nothing else about it.

The notes go through a mapping, so they outlast a kill. `@NUMBER FIRST_LINE NAME PATH` names a piece of code, and
`NUMBER LINE` says that it ran that line.
"""

import mmap
import os
import sys
from types import CodeType, FrameType
from typing import Any

_NOTES_BYTES = 16 << 20
_TOOL = 4  # Python sets no number above 2 aside for debuggers, coverage or profilers, but 5 for optimizers.


class Notes:
    def __init__(self, tree: str, folder: str) -> None:
        self._tree, self._folder = f"{tree}/", folder
        self._numbers: dict[int, int] = {}
        self._codes: list[CodeType] = []  # They are kept, so that no other takes the id of one.
        self._file: mmap.mmap | None = None
        self._seen: set[tuple[int, int]] = set()
        os.register_at_fork(after_in_child=self._forget)

    def _forget(self) -> None:
        self._numbers, self._file = {}, None

    def is_ours(self, code: CodeType) -> bool:
        return code.co_filename.startswith(self._tree)

    def note(self, code: CodeType, line: int) -> None:
        text = ""
        if (number := self._numbers.get(id(code))) is None:
            number = self._numbers[id(code)] = id(code)
            self._codes.append(code)
            text = f"@{number} {code.co_firstlineno} {code.co_qualname.replace(' ', '_')} "
            text += f"{code.co_filename[len(self._tree) :]}\n"
        try:  # noqa: SIM105  # Importing contextlib here would change what the program finds loaded.
            (self._file or self._open()).write(f"{text}{number} {line}\n".encode(errors="replace"))
        except (OSError, ValueError):
            pass

    def _open(self) -> mmap.mmap:
        name = f"{self._folder}/{os.getpid()}-{len(os.listdir(self._folder))}"
        descriptor = os.open(name, os.O_RDWR | os.O_CREAT, 0o600)
        os.ftruncate(descriptor, _NOTES_BYTES)
        self._file = mmap.mmap(descriptor, _NOTES_BYTES)
        os.close(descriptor)
        return self._file

    def monitor(self, monitoring: Any) -> None:
        def started(code: CodeType, offset: int) -> object:
            if self.is_ours(code):
                monitoring.set_local_events(_TOOL, code, monitoring.events.LINE)
            return monitoring.DISABLE

        def reached(code: CodeType, line: int) -> object:
            self.note(code, line)
            return monitoring.DISABLE

        monitoring.use_tool_id(_TOOL, "hermes-harness")
        monitoring.register_callback(_TOOL, monitoring.events.PY_START, started)
        monitoring.register_callback(_TOOL, monitoring.events.LINE, reached)
        monitoring.set_events(_TOOL, monitoring.events.PY_START)

    def trace(self) -> None:
        """For Python 3.11, which has no cheaper way."""
        import threading

        def in_frame(frame: FrameType, event: str, argument: object) -> Any:
            if event == "line" and (key := (id(frame.f_code), frame.f_lineno)) not in self._seen:
                self._seen.add(key)
                self.note(frame.f_code, frame.f_lineno)
            return in_frame

        def called(frame: FrameType, event: str, argument: object) -> Any:
            return in_frame if frame.f_code.co_filename.startswith(self._tree) else None

        threading.settrace(called)
        sys.settrace(called)


def _print_all_help(file: str) -> None:
    """With argparse, one `--help` can give the text of every subcommand, which saves a start for each."""
    import argparse
    import json

    def texts(parser: argparse.ArgumentParser, words: list[str]) -> list[tuple[list[str], str]]:
        found, seen = [(words, parser.format_help())], set()
        for action in parser._actions:
            for name, child in action.choices.items() if isinstance(action, argparse._SubParsersAction) else ():
                if id(child) not in seen:
                    seen.add(id(child))
                    found += texts(child, [*words, name])
        return found

    def print_help(parser: argparse.ArgumentParser, *_: object) -> None:
        with open(file, "w", encoding="utf-8") as output:
            json.dump(texts(parser, []), output)

    argparse.ArgumentParser.print_help = print_help  # type: ignore[method-assign, assignment]


def _look_for_a_match(event: str, arguments: tuple[Any, ...]) -> None:
    """A pattern is matched in memory, so only this shows the harness a name that it would have found."""
    if event in ("pathlib.Path.glob", "pathlib.Path.rglob", "glob.glob"):
        pattern = str(arguments[0]) if event == "glob.glob" else f"{arguments[0]}/{arguments[1]}"
        os.path.lexists(pattern.replace("**", "*").replace("*", "heron"))


def start() -> None:
    if os.environ.get("HERMES_HARNESS_GLOBS"):
        sys.addaudithook(_look_for_a_match)
    if help_file := os.environ.get("HERMES_HARNESS_HELP"):
        _print_all_help(help_file)
    if folder := os.environ.get("HERMES_HARNESS_LINES"):
        notes = Notes(os.environ["HERMES_HARNESS_TREE"], folder)
        notes.monitor(sys.monitoring) if hasattr(sys, "monitoring") else notes.trace()


if __name__ == "sitecustomize":
    start()
