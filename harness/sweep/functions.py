"""Runs Python functions in place of commands. Each call runs in a fork of the caller, and ends as a program would."""

import atexit
import gc
import inspect
import os
import re
import signal
import sys
import sysconfig
import tempfile
import threading
import traceback
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, Self

from harness.backends import backend
from harness.backends.base import Inheritance
from harness.backends.events import Call, Watcher, ops
from harness.errors import CannotJudge, UsageError

HomeFunction = Callable[[Path], object]

_MISUSED = 126  # A shell gives this status for a command that it cannot run.
_ERROR_LINES_MAX = 12
_ADDRESS_ONLY = re.compile(r"<[\w.<>]+ object at 0x\w+>")


class Function(str):
    """A function that stands in for a command.

    It is a string, its name, so that messages treat it like a command's text.
    """

    body: HomeFunction
    option: str
    """The keyword that it was passed as, which decides what its result means."""

    def __new__(cls, body: HomeFunction, option: str) -> Self:
        self = super().__new__(cls, getattr(_named(body), "__name__", type(body).__name__).strip("<>"))
        self.body, self.option = body, option
        try:
            inspect.signature(body).bind(Path())
        except TypeError as error:
            raise UsageError(f"{option}: {self} must take one argument, the path of the copy: {error}") from None
        except ValueError:
            pass  # Some functions that are written in C have no signature.
        return self

    def __reduce__(self) -> tuple[type[str], tuple[str]]:
        return str, (str(self),)

    @property
    def qualified_name(self) -> str:
        named = _named(self.body)
        named = named if hasattr(named, "__qualname__") else type(named)
        return f"{named.__module__}.{named.__qualname__}".replace(".<locals>", "")


def _named(body: Any) -> Any:
    return _named(body.func) if isinstance(body, partial) else body


class _Misuse(Exception):
    """A function's result cannot be judged."""


class Caller(Watcher):
    """Remembers the process that asked for the sweep, and catches any use of the files that it had open."""

    def __init__(self, original: str) -> None:
        self.inheritance = Inheritance(backend().open_descriptors(), original)
        self._opened = {n: path for n, path in self.inheritance.descriptors.items() if path.startswith(f"{original}/")}
        self.ops = ops("read", "write", "lock", "truncate", "sync") if self._opened else ops()
        self._handlers = {n: handler for n in signal.Signals if callable(handler := signal.getsignal(n))}
        self._cwd = os.getcwd()

    def before(self, call: Call) -> None:
        if self._opened.get(call.arguments[0]) == call.path:
            raise CannotJudge(
                f"a function used {call.path}, which was opened before the sweep and is not in the copy;"
                " it must open its files from the path that it is given"
            )

    def call(self, function: Function, home: Path, environment: Mapping[str, str], error_file: Path) -> NoReturn:
        """Calls the function in the fork.

        If it raises, `error_file` gets the type's name and then the lines to show.
        """
        former_streams = self._become_a_program(environment)
        status = 0
        try:
            _use_result(function, function.body(home))
        except SystemExit as end:
            status = end.code if isinstance(end.code, int) else int(end.code is not None)
            if not isinstance(end.code, int | None):
                print(end.code, file=sys.stderr)
        except _Misuse as misuse:
            status = _MISUSED
            print(f"{function} {misuse}", file=sys.stderr)
        except BaseException as error:
            status = -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
            frames = [each for each in traceback.extract_tb(error.__traceback__) if each.filename != __file__]
            traceback.print_exception(error.with_traceback(error.__traceback__ and error.__traceback__.tb_next))
            lines = [type(error).__name__, *self._place(frames), *_error_lines(error)]
            error_file.write_bytes("\n".join(lines).encode(errors="backslashreplace"))
        _end(status, former_streams)

    def _become_a_program(self, environment: Mapping[str, str]) -> list[Any]:
        """Resets the fork to look like a new program.

        The caller must keep the returned streams, or they would be closed.
        """
        gc.freeze()  # The caller's garbage and exit handlers are not this function's work.
        atexit._clear()
        os.environ.clear()
        os.environ.update(environment)
        tempfile.tempdir, sys.dont_write_bytecode = None, True
        sys.path[:] = [os.path.join(self._cwd, each) if isinstance(each, str) else each for each in sys.path]
        # These are a new interpreter's handlers. The caller's own take precedence.
        defaults: dict[signal.Signals, Any] = {
            signal.SIGINT: signal.default_int_handler,
            signal.SIGPIPE: signal.SIG_IGN,
        }
        for number, handler in (defaults | self._handlers).items():
            signal.signal(number, handler)
        former = [sys.stdin, sys.stdout, sys.stderr]
        sys.stdin, sys.stdout, sys.stderr = (
            open(number, mode, buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
            for number, mode in enumerate("rww")
        )
        return former

    def _place(self, frames: list[traceback.FrameSummary]) -> list[str]:
        """Returns the last line of the user's code that the error passed through, as `pytest --tb=short` does."""
        libraries = ("<", *(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib")))
        own = [each for each in frames if not each.filename.startswith(libraries)] or frames
        if not own:
            return []
        name = own[-1].filename.removeprefix(f"{self._cwd}/")
        return [f"{name}:{own[-1].lineno}: in {own[-1].name}", *([f"    {own[-1].line}"] if own[-1].line else [])]


def _error_lines(error: BaseException) -> list[str]:
    """Formats the error as pytest does. A test module's `assert` was rewritten, so its message has the explanation."""
    text = "".join(traceback.format_exception_only(error))
    if text.startswith("AssertionError: assert "):
        text = text.removeprefix("AssertionError: ")
    lines = [line for line in text.splitlines() if line.strip() and line.strip() != "Use -v to get more diff"]
    if (hidden := len(lines) - _ERROR_LINES_MAX) > 1:
        lines[_ERROR_LINES_MAX:] = [f"  and {hidden:,} more lines"]
    return [f"E   {line}" for line in lines]


def _use_result(function: Function, result: object) -> None:
    if inspect.isawaitable(result):
        import asyncio  # Only here, so that a sweep starts sooner.

        result = asyncio.run(_awaited(result))
    if inspect.isasyncgen(result) or (inspect.isgenerator(result) and function.option != "view"):
        raise _Misuse("is a generator, so calling it does nothing")
    if function.option == "view" and result is not None:
        sys.stdout.flush()
        sys.stdout.buffer.write(_records(result))
    if function.option == "check" and result is not None:
        if type(result) is int:
            raise _Misuse(f"returned {result}, which could be a count or an exit status; use `assert`")
        if not result:
            raise AssertionError(f"{function} returned {result!r}")


async def _awaited(result: Awaitable[object]) -> object:
    return await result


def _records(view: object) -> bytes:
    """Formats a view's result as a `--view` command would print it. A row's first item is its key."""
    if isinstance(view, str | bytes):
        return os.fsencode(view)
    if not isinstance(view, Iterable):
        raise _Misuse(f"returned {type(view).__name__}; a view returns a mapping, rows or text")
    lines = []
    for row in view.items() if isinstance(view, Mapping) else view:
        is_a_row = isinstance(row, Iterable) and not isinstance(row, str | bytes | Mapping | set | frozenset)
        key, *values = map(_cell, row if is_a_row else [row])
        lines.append(f"{key}\t{', '.join(values)}\n")
    return "".join(lines).encode(errors="backslashreplace")


def _cell(value: object) -> str:
    text = value if isinstance(value, str) and value.strip() and value.isprintable() else repr(value)
    if not isinstance(value, str) and (opaque := _ADDRESS_ONLY.search(text)):
        raise _Misuse(f"returned {opaque[0]}, whose repr does not show its content; return plain values")
    return text.replace("\n", "\\n").replace("\r", "\\r").replace("\t", "\\t")


def _end(status: int, former_streams: list[Any]) -> NoReturn:
    """Exits as the interpreter does: it waits for threads, runs exit handlers, and closes unreferenced files."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        atexit._run_exitfuncs()
        gc.collect()
        for stream in (sys.stdout, sys.stderr, *former_streams[1:]):
            with suppress(Exception):
                stream.flush()
    except KeyboardInterrupt:
        status = -signal.SIGINT
    if status == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    os._exit(status & 0xFF)
