"""Reads the stack of a stopped thread from outside: with PyStack for Python, and with libdw for native code."""

import logging
import os
import re
from contextlib import suppress
from pathlib import Path

from harness.backends.events import INTERPRETER, StackFrame
from harness.backends.linux.unwinding import native_frames

_ATTEMPTS = 5
_PYTHON = re.compile(r"(lib)?python[\d.]*\w?(\.so[\d.]*)?")

# PyStack logs each variable that it cannot read. With no handler, Python would print that amid the sweep's report.
logging.getLogger("pystack").addHandler(logging.NullHandler())


def stack_of(pid: int, thread: int, with_variables: bool) -> list[StackFrame]:
    """Returns the thread's stack, without an interpreter's own C code, which its user did not write."""
    program = os.path.basename(os.readlink(f"/proc/{thread}/exe"))
    if any(_PYTHON.fullmatch(os.path.basename(path)) for path in (program, *_libraries(thread))):
        return _python_frames(pid, thread, with_variables)
    return [] if INTERPRETER.fullmatch(program) else native_frames(thread)


def _libraries(thread: int) -> list[str]:
    return re.findall(r"/.*\.so\b.*", Path(f"/proc/{thread}/maps").read_text(errors="replace"))


def _python_frames(pid: int, thread: int, with_variables: bool) -> list[StackFrame]:
    from pystack.engine import get_process_threads
    from pystack.errors import PystackError

    threads = []
    # PyStack reads the other threads too, and can fail if one of them leaves a frame just then.
    for _ in range(_ATTEMPTS):
        with suppress(PystackError, RuntimeError, ValueError):
            threads = get_process_threads(pid, stop_process=False, locals=with_variables)
            break
    frames = [frame for each in threads if each.tid == thread for frame in each.frames]
    return [
        StackFrame(
            each.code.filename,
            each.code.location.lineno,
            each.code.scope,
            is_python=True,
            end=(each.code.location.end_lineno, each.code.location.end_column),
            variables=each.arguments | each.locals,
        )
        for each in reversed(frames)
    ]
