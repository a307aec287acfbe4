"""Linux, as the rest of the harness sees it."""

import fcntl
import os
import signal
import struct
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import BinaryIO, TypeVar, get_args

from harness.backends.base import Ability, Backend, Capability, FolderEvents
from harness.backends.events import Op, Watcher
from harness.backends.linux import isolation, kernel, procfs
from harness.backends.linux.syscalls import FICLONE
from harness.backends.linux.tracer import Tracer

T = TypeVar("T")

_UNSHARE = ["unshare", "--map-root-user", "--net", "--pid", "--kill-child", "--mount-proc"]
_RANGE_LOCK = struct.Struct("hhqqi4x")


class Linux(Backend):
    name = "trace"
    abilities = frozenset[Ability](get_args(Ability))

    def probe(self) -> list[Capability]:
        from harness.backends.linux.probe import probe  # Only here, so that a sweep starts sooner.

        return probe()

    def isolated(self, function: Callable[[], T]) -> T:
        return isolation.isolated(function)

    isolated_worker = staticmethod(isolation.isolated_worker)

    def supervisor(self, watchers: Iterable[Watcher] = (), *, ops: Iterable[Op] = (), tick: float = 0.05) -> Tracer:
        return Tracer(watchers, ops=ops, tick=tick)

    def open_descriptors(self) -> dict[int, str]:
        return dict(procfs.descriptors(os.getpid()))

    def folder_events(self) -> FolderEvents:
        from harness.backends.linux.inotify import Inotify  # Only here, so that a sweep starts sooner.

        return Inotify()

    def offline_prefix(self) -> list[str]:
        import subprocess  # Only here, so that a sweep starts sooner.

        with suppress(FileNotFoundError):
            if subprocess.run([*_UNSHARE, "true"], env={}, capture_output=True).returncode == 0:
                return _UNSHARE
        return []

    def end_with_parent(self) -> None:
        kernel.prctl(kernel.SET_PARENT_DEATH_SIGNAL, signal.SIGTERM)

    def peak_memory(self) -> int:
        return procfs.peak_memory(os.getpid())

    def lock(self, descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))

    def has_read_lock(self, file: BinaryIO, offset: int) -> bool:
        answer = fcntl.fcntl(file, fcntl.F_GETLK, _RANGE_LOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0))
        return bool(_RANGE_LOCK.unpack(answer)[0] == fcntl.F_RDLCK)

    def copy(self, reader: int, writer: int) -> None:
        try:
            fcntl.ioctl(writer, FICLONE, reader)
        except OSError:
            while os.sendfile(writer, reader, None, 2**30):
                pass
