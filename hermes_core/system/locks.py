"""Locks that the kernel releases when their owner dies, so that none can be stale."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hermes_core import retries
from hermes_core.system import native, owners


class Taken(Exception):
    """Another process has the lock. `pid` is 0 if the system does not say which."""

    def __init__(self, pid: int = 0) -> None:
        super().__init__("another process holds the lock")
        self.pid = pid


def whole_file(descriptor: int) -> None:
    """Takes the kind of lock that Hermes uses."""
    if not native.lock_whole_file(descriptor):
        raise Taken


def attributed(descriptor: int) -> None:
    """Takes a lock whose owner other processes can identify. The owner must not open the file a second time."""
    if not native.lock_attributed(descriptor):
        raise Taken(range_owner(descriptor) or 0)


@contextmanager
def holding(path: Path, *, seconds: float, kind: Callable[[int], None] = whole_file) -> Iterator[int]:
    """Yields the locked file's descriptor, or raises Taken. The holder may remove the file."""
    descriptor = retries.retry(lambda: _acquire(path, kind), lambda error: isinstance(error, Taken), seconds)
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
        with retries.retry(lambda: path.open("rb")) as file:
            return not native.lock_whole_file(file.fileno(), shared=True)
    except FileNotFoundError:
        return False


def range_owner(descriptor: int) -> int | None:
    """Returns the pid of another process with any byte-range lock on the file, such as SQLite's."""
    return native.range_owner(descriptor)


def _acquire(path: Path, kind: Callable[[int], None]) -> int:
    while True:
        descriptor = retries.retry(lambda: native.open_lock_file(path))
        try:
            kind(descriptor)
            if os.fstat(descriptor).st_nlink:
                owners.hand_over(path)
                return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        # The last holder removed the file after we opened it, so this lock would exclude nobody.
        os.close(descriptor)
