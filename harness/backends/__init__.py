"""Starts, watches, holds and fails processes. Nothing outside this package knows which system it is on."""

import os
import signal
import sys
from functools import cache

from harness.backends.base import Backend
from harness.errors import UsageError

NAMES = ("trace", "portable")
VARIABLE = "HERMES_HARNESS_BACKEND"
"""Names the back end. Workers and actors inherit it."""
FORKS = "HERMES_HARNESS_FORKS"
"""If it is `off`, every run of a sweep starts afresh."""
STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]
"""How this system asks the harness itself to end, apart from Ctrl-C."""


def backend() -> Backend:
    return _load(os.environ.get(VARIABLE) or ("trace" if sys.platform == "linux" else "portable"))


def arguments() -> list[str]:
    """Returns the arguments with which a command line chooses the back end that is in use."""
    return ["--backend", name] if (name := os.environ.get(VARIABLE)) else []


@cache
def _load(name: str) -> Backend:
    """Imports a back end on first use, since each can be imported only on its own systems."""
    if name not in NAMES:
        raise UsageError(f"{VARIABLE} is {name!r}; the back ends are {' and '.join(NAMES)}")
    if name == "trace":
        if sys.platform != "linux":
            raise UsageError("the back end `trace` needs Linux")
        from harness.backends.linux.backend import Linux

        return Linux()
    if sys.platform == "win32":
        from harness.backends.portable.windows import Windows

        return Windows()
    from harness.backends.portable.posix import PortablePosix

    return PortablePosix()
