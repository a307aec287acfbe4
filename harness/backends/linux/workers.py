"""Forks that each have a folder of their own under one and the same path, and their own processes and network."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NoReturn

from harness.backends.linux import isolation, kernel

_BIND = 0x1000


@contextmanager
def fork_apart(work: Callable[[], None], folder: Path, own: Path) -> Iterator[None]:
    if not isolation.namespaces()[0]:
        yield
        return
    sys.stdout.flush()
    # Until the fork can handle the signal, it would die of it and leave its children behind.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGTERM,))
    try:
        child = os.fork() or _stand_by(work, folder, own)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        os.kill(child, signal.SIGTERM)
        os.waitpid(child, 0)


def _stand_by(work: Callable[[], None], folder: Path, own: Path) -> NoReturn:
    def in_its_own_folder() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        kernel.checked(kernel.libc.mount(os.fsencode(own), os.fsencode(folder), None, _BIND, None))
        work()

    try:
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGTERM,))
        isolation.isolated(in_its_own_folder)
    finally:
        os._exit(0)
