"""One updater at a time. The lock has no age limit: it lasts exactly as long as its owner."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from hermes_core import files
from hermes_core.errors import Failure
from hermes_core.system import locks, native, processes

MARKER = ".hermes-update-in-progress"
_SIGNATURE = b"hermes-core-lock-1"


@contextmanager
def held(root: Path) -> Iterator[None]:
    with ExitStack() as stack:
        try:
            marker = stack.enter_context(locks.holding(root / MARKER, seconds=0, kind=locks.attributed))
        except locks.Taken as taken:
            raise already_running(taken.pid) from None
        if pid := _hermes_updater(os.read(marker, 256)):
            raise already_running(pid)
        stack.callback(_remove, root / MARKER)
        os.ftruncate(marker, 0)
        native.write_at_start(marker, b"%d\n%d\n%s\n" % (os.getpid(), time.time(), _SIGNATURE))
        yield


def already_running(pid: int) -> Failure:
    return Failure(f"Another Hermes update is already running{f' (PID: {pid})' if pid else ''}")


def _hermes_updater(marker: bytes) -> int | None:
    """Returns the pid in the marker that Hermes's own updater writes without locking it."""
    words = marker.split()
    if not words or not words[0].isdigit() or _SIGNATURE in words:
        return None
    pid = int(words[0])
    return pid if pid != os.getpid() and processes.start_time(pid) is not None else None


def _remove(path: Path) -> None:
    with suppress(OSError):  # Left behind, it is unlocked and stops nobody.
        files.remove(path)
