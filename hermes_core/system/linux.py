"""Linux, where `/proc` shows processes and their files."""

import os
import select
import signal
import struct
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from hermes_core.system.base import POLL_SECONDS, Holder, Wait
from hermes_core.system.posix import Posix

assert sys.platform == "linux"

_FLOCK = struct.Struct("hhqqi4x")  # type, whence, start, length, pid
_SYS_PIDFD_OPEN = 434  # The same on x86-64 and arm64.
_IN_CLOSE_WRITE, _IN_MOVED_TO = 0x08, 0x80
_DELETED = " (deleted)"
_OUT_OF_SIGHT = (FileNotFoundError, ProcessLookupError, PermissionError)


class Linux(Posix):
    sees_deleted_files = True

    def range_owner(self, descriptor: int) -> int | None:
        import fcntl

        answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, _FLOCK.pack(fcntl.F_WRLCK, os.SEEK_SET, 0, 0, 0))
        kind, _, _, _, pid = _FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else max(int(pid), 0)

    def holders(self, paths: Collection[Path]) -> set[Holder]:
        watched = {str(path) for path in paths}
        device = next(iter(paths)).parent.stat().st_dev
        pids = [int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
        return {holder for pid in pids for holder in _holdings(pid, watched, device)}

    def exists(self, pid: int) -> bool:
        return os.path.lexists(f"/proc/{pid}")

    def start_time(self, pid: int) -> int | None:
        try:
            # The name, in brackets, may itself hold spaces and brackets.
            state, *fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
        except (OSError, ValueError):
            return None
        return None if state == b"Z" else int(fields[18])

    def command_line(self, pid: int) -> list[str]:
        return [os.fsdecode(word) for word in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0")[:-1]]

    def working_folder(self, pid: int) -> str:
        return os.readlink(f"/proc/{pid}/cwd")

    def terminate(self, pid: int, seconds: float) -> bool:
        try:
            handle = _open_process(pid)
        except ProcessLookupError:
            return True
        try:
            self.ask_to_stop(pid)
            return bool(select.select([handle], [], [], seconds)[0])
        except ProcessLookupError:
            return True
        finally:
            os.close(handle)

    def waiter(self, folder: Path) -> Wait:
        import ctypes

        signals, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake)
        libc = ctypes.CDLL(None)
        arrivals = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # A user has only so many inotify instances; without one, `wait` polls.
        notified = libc.inotify_add_watch(arrivals, bytes(folder), _IN_CLOSE_WRITE | _IN_MOVED_TO) >= 0

        def wait(seconds: float | None) -> None:
            if seconds is None and not notified:
                seconds = POLL_SECONDS
            for source in select.select([signals, arrivals] if notified else [signals], [], [], seconds)[0]:
                os.read(source, 1 << 16)

        return wait


def _entries(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except _OUT_OF_SIGHT:
        return []


def _holdings(pid: int, watched: set[str], device: int) -> Iterator[Holder]:
    # Once a process's first thread has left, only the others show its files.
    threads = (_entries(f"{thread}/fd") for thread in _entries(f"/proc/{pid}/task"))
    links = next(filter(None, threads), [])
    for link in links:
        try:
            target = os.readlink(link)
            # A container may have a different file at the same path.
            if target.removesuffix(_DELETED) in watched and os.stat(link).st_dev == device:
                yield Holder(pid, target.endswith(_DELETED))
        except _OUT_OF_SIGHT:
            continue


def _open_process(pid: int) -> int:
    """Returns a descriptor that turns readable when the process ends. Some builds of Python lack `os.pidfd_open`."""
    import ctypes

    handle: int = ctypes.CDLL(None, use_errno=True).syscall(_SYS_PIDFD_OPEN, pid, 0)
    if handle < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return handle
