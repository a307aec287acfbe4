"""Linux and macOS, where a process is the case's if its environment says so, or its parent or session is."""

import fcntl
import os
import struct
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

import psutil

from harness.backends.portable import reaper
from harness.backends.portable.agent import wire
from harness.backends.portable.backend import Portable
from harness.backends.portable.events import Member
from harness.backends.portable.family import Family

_STILL = (psutil.STATUS_STOPPED, psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD, psutil.STATUS_TRACING_STOP)
_SUSPEND_SECONDS = 5


@cache
def _reaper(harness: int) -> "subprocess.Popen[bytes]":
    """Starts one reaper for each harness process.

    It has its own session, so it outlives a kill of that process's group.
    """
    command = [sys.executable, "-P", reaper.__file__]
    streams = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(command, stdin=subprocess.PIPE, bufsize=0, cwd="/", start_new_session=True, **streams)  # type: ignore[call-overload, no-any-return]


class PosixFamily(Family):
    def __init__(self, secret: str) -> None:
        self._mark = f"{wire.SETTINGS}={secret}"
        self._strangers = set(psutil.pids())
        self._sessions: dict[int, str] = {}
        self._tell_reaper(self._mark)

    def _tell_reaper(self, mark: str) -> None:
        if pipe := _reaper(os.getpid()).stdin:
            pipe.write(f"{mark}\n".encode())

    def start(
        self, owner: str, command: Sequence[str], cwd: Path, environment: Mapping[str, str], stdio: Sequence[int]
    ) -> "subprocess.Popen[bytes]":
        self._strangers.add(_reaper(os.getpid()).pid)
        child = subprocess.Popen(
            command, cwd=cwd, env=environment, stdin=stdio[0], stdout=stdio[1], stderr=stdio[2], start_new_session=True
        )
        self._sessions[child.pid] = owner
        return child

    def newcomers(self, known: Mapping[int, Member]) -> dict[int, str]:
        pids = set(psutil.pids())
        self._strangers &= pids
        found = {}
        for pid in pids - self._strangers - {pid for pid, member in known.items() if member.status is None}:
            with suppress(psutil.Error, OSError):
                process = psutil.Process(pid)
                if self.has_ended(process):
                    continue
                settings = reaper.setting(process, self._mark)
                parent = known.get(process.ppid())
                inherited = parent.owner if parent and parent.status is None else self._sessions.get(os.getsid(pid))
                if owner := settings.split("|")[3] if settings else inherited:
                    found[pid] = owner
                elif process.cmdline():  # In the middle of an exec, a process shows no environment either.
                    self._strangers.add(pid)
        return found

    def has_ended(self, process: psutil.Process) -> bool:
        with suppress(psutil.Error):
            # A process whose first thread has left is a zombie too, and keeps its files until the last has.
            return not process.is_running() or (process.status() == psutil.STATUS_ZOMBIE and process.num_threads() < 2)
        return True

    def is_running(self, process: psutil.Process) -> bool:
        return sys.platform == "linux" and process.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)

    def suspend(self, process: psutil.Process) -> None:
        process.suspend()
        deadline = time.monotonic() + _SUSPEND_SECONDS
        while process.status() not in _STILL and time.monotonic() < deadline and not self._waits_for_child(process):
            time.sleep(0.0002)

    def _waits_for_child(self, process: psutil.Process) -> bool:
        """Whether it is the parent of a vfork, which can neither stop nor run until its child has loaded a program."""
        return process.status() == psutil.STATUS_DISK_SLEEP and any(
            child.status() in _STILL for child in process.children()
        )

    def ask_to_stop(self, process: Member, relatives: Sequence[Member]) -> None:
        process.system.terminate()

    def pipe(self, size: int) -> tuple[int, int]:
        reader, writer = os.pipe()
        os.set_blocking(reader, False)
        return reader, writer

    def read(self, reader: int, size: int) -> bytes:
        return os.read(reader, size)

    def close(self) -> None:
        reaper.kill_marked(self._mark, self._strangers)
        self._tell_reaper("")


class PortablePosix(Portable):
    abilities = Portable.abilities | {"replace open files", "make links"}
    family = PosixFamily

    def lock(self, descriptor: int, *, shared: bool = False, wait: bool = True) -> None:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | (0 if wait else fcntl.LOCK_NB))

    def has_read_lock(self, file: BinaryIO, offset: int) -> bool:
        if sys.platform == "darwin":
            layout, asked, kind = "qqihh", (offset, 1, 0, fcntl.F_WRLCK, os.SEEK_SET), 3
        else:
            layout, asked, kind = "hhqqi4x", (fcntl.F_WRLCK, os.SEEK_SET, offset, 1, 0), 0
        answer = struct.unpack(layout, fcntl.fcntl(file, fcntl.F_GETLK, struct.pack(layout, *asked)))
        return bool(answer[kind] == fcntl.F_RDLCK)
