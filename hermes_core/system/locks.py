"""Locks that the kernel releases when their owner dies, so that none can be stale."""

import fcntl
import os
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermes_core import patience

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid


class Taken(Exception):
    """Another process has the lock. `pid` is 0 if the system does not say which."""

    def __init__(self, pid: int = 0) -> None:
        super().__init__("another process holds the lock")
        self.pid = pid


def whole_file(descriptor: int) -> None:
    """The kind of lock that Hermes uses."""
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise Taken from None


def attributed(descriptor: int) -> None:
    """A lock whose owner a rival can name. The owner must not open the file a second time."""
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):  # POSIX allows either for a lock that is taken.
        raise Taken(range_owner(descriptor) or 0) from None


@contextmanager
def holding(path: Path, *, seconds: float, kind: Callable[[int], None] = whole_file) -> Iterator[int]:
    """Yields the locked file's descriptor, or raises Taken. The holder may remove the file."""
    descriptor = patience.retry(lambda: _acquire(path, kind), lambda error: isinstance(error, Taken), seconds)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


@contextmanager
def taking_turns(path: Path, *, seconds: float) -> Iterator[None]:
    """Holds a lock file that is there only while it is needed."""
    with holding(path, seconds=seconds):
        try:
            yield
        finally:
            with suppress(OSError):  # Left behind, it is unlocked and stops nobody.
                path.unlink()


def is_held(path: Path) -> bool:
    """Whether some process, visible or not, has a `whole_file` lock."""
    try:
        with patience.retry(lambda: path.open("rb")) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except BlockingIOError:
        return True
    return False


def range_owner(descriptor: int) -> int | None:
    """The pid of another process with any byte-range lock on the file, such as SQLite's. It takes no lock itself."""
    answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
    kind, _, _, _, pid = _FLOCK.unpack(answer)
    return None if kind == fcntl.F_UNLCK else max(int(pid), 0)


def _acquire(path: Path, kind: Callable[[int], None]) -> int:
    while True:
        descriptor = patience.retry(lambda: os.open(path, os.O_RDWR | os.O_CREAT, 0o600))
        try:
            kind(descriptor)
            if os.fstat(descriptor).st_nlink:
                return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        # The last holder removed the file after we opened it, so this lock would exclude nobody.
        os.close(descriptor)
