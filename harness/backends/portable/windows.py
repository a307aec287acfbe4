"""Windows, where a job object holds each launch and all that it starts, and where share modes are real."""

import _winapi
import ctypes
import errno
import hashlib
import msvcrt
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from ctypes import c_void_p as Handle
from dataclasses import dataclass
from pathlib import Path
from threading import Thread
from typing import BinaryIO

import psutil
from platformdirs import user_cache_path

from harness.backends.portable import handles
from harness.backends.portable.agent import wire
from harness.backends.portable.backend import Portable
from harness.backends.portable.events import Member, Opened, identity
from harness.backends.portable.family import Family
from harness.errors import CannotJudge

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenEventW.restype = _kernel.CreateFileW.restype = ctypes.c_ssize_t

_CREATE_SUSPENDED, _KILL_ON_JOB_CLOSE, _PROCESS_LIST, _EXTENDED_LIMITS = 4, 0x2000, 3, 9
_FAIL_IMMEDIATELY, _EXCLUSIVE, _LOCK_VIOLATION, _EVENT_MODIFY_STATE = 1, 2, 33, 2
_SHARE_READ_AND_DELETE, _MOVE_HANDLE = 5, _winapi.DUPLICATE_SAME_ACCESS | _winapi.DUPLICATE_CLOSE_SOURCE
_PROCESSES_MAX = 1024
_DYING_SECONDS = 30
# Programs do not start, or find no sockets, without these.
_SYSTEM_VARIABLES = ("SYSTEMROOT", "SYSTEMDRIVE", "WINDIR", "COMSPEC", "PATHEXT", "OS", "PROCESSOR_ARCHITECTURE")


class _Limits(ctypes.Structure):
    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", ctypes.c_uint32),
        ("working_set", ctypes.c_size_t * 2),
        ("processes", ctypes.c_uint32),
        ("affinity", ctypes.c_size_t),
        ("classes", ctypes.c_uint32 * 2),
        ("transfers", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Processes(ctypes.Structure):
    _fields_ = (("assigned", ctypes.c_uint32), ("listed", ctypes.c_uint32), ("ids", ctypes.c_size_t * _PROCESSES_MAX))


@dataclass
class _Given:
    process: Member
    path: Path
    share: int
    handle: int | None = None


def _checked(result: int) -> int:
    if result in (0, -1):
        raise ctypes.WinError(ctypes.get_last_error())
    return result


def _in(job: int) -> list[int]:
    found = _Processes()
    _checked(
        _kernel.QueryInformationJobObject(Handle(job), _PROCESS_LIST, ctypes.byref(found), ctypes.sizeof(found), None)
    )
    return list(found.ids[: found.listed])


class WindowsFamily(Family):
    def __init__(self, secret: str) -> None:
        self._jobs: dict[int, str] = {}
        self._given: list[_Given] = []

    def start(
        self, owner: str, command: Sequence[str], cwd: Path, environment: Mapping[str, str], stdio: Sequence[int]
    ) -> "subprocess.Popen[bytes]":
        job, limits = _checked(_kernel.CreateJobObjectW(None, None)), _Limits(flags=_KILL_ON_JOB_CLOSE)
        self._jobs[job] = owner
        _checked(
            _kernel.SetInformationJobObject(Handle(job), _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        )
        variables = {**environment, **_in_the_terms_of_windows(environment)}
        if not Path(command[0]).suffix and (python := Path(command[0]).with_name("python.exe")).exists():
            command = [str(python), *command]  # Windows does not read a script's first line.
        if command[0] == sys.executable and sys.prefix != sys.base_prefix:
            # An environment's python.exe only starts the real one, which is the process that we need to know.
            command = [sys._base_executable, *command[1:]]  # type: ignore[attr-defined]
            variables["__PYVENV_LAUNCHER__"] = sys.executable
        child = subprocess.Popen(
            command,
            cwd=cwd,
            env=variables,
            stdin=stdio[0],
            stdout=stdio[1],
            stderr=stdio[2],
            creationflags=_CREATE_SUSPENDED,
        )
        try:
            _checked(_kernel.AssignProcessToJobObject(Handle(job), Handle(int(child._handle))))  # type: ignore[attr-defined]
            psutil.Process(child.pid).resume()
        except BaseException:
            child.kill()
            raise
        return child

    def newcomers(self, known: Mapping[int, Member]) -> dict[int, str]:
        inside = {pid: owner for job, owner in self._jobs.items() for pid in _in(job)}
        return {pid: owner for pid, owner in inside.items() if pid not in known or known[pid].status is not None}

    def has_ended(self, process: psutil.Process) -> bool:
        try:
            handle = _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, process.pid)
        except OSError:
            return True
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _winapi.WAIT_OBJECT_0 or not self._is_ours(process.pid)
        finally:
            _winapi.CloseHandle(handle)

    def _is_ours(self, pid: int) -> bool:
        """Whether the process is still the case's, since Windows soon reuses the id of one that has ended."""
        return any(pid in _in(job) for job in self._jobs)

    def is_running(self, process: psutil.Process) -> bool:
        return False

    def files_of(self, process: psutil.Process) -> dict[int, Opened]:
        return {handle: Opened(path, os.O_RDWR) for handle, path in handles.paths_by_handle(process.pid).items()}

    def suspend(self, process: psutil.Process) -> None:
        process.suspend()

    def ask_to_stop(self, process: Member, relatives: Sequence[Member]) -> None:
        if process.is_seen:
            if event := _kernel.OpenEventW(_EVENT_MODIFY_STATE, False, f"{wire.SETTINGS}-{process.pid}"):
                _kernel.SetEvent(Handle(event))
                _winapi.CloseHandle(event)
        elif children := [each for each in relatives if each.parent is process]:
            for child in children:  # It is a script's launcher, and ends when they do.
                self.ask_to_stop(child, relatives)
        else:
            process.system.kill()

    def pipe(self, size: int) -> tuple[int, int]:
        reader, writer = _winapi.CreatePipe(None, size)
        return msvcrt.open_osfhandle(reader, os.O_RDONLY | os.O_NOINHERIT), msvcrt.open_osfhandle(
            writer, os.O_NOINHERIT
        )

    def read(self, reader: int, size: int) -> bytes:
        try:
            waiting = _winapi.PeekNamedPipe(msvcrt.get_osfhandle(reader), 0)[0]
        except BrokenPipeError:
            return b""
        if not waiting:
            raise BlockingIOError
        return os.read(reader, min(size, int(waiting)))

    def close(self) -> None:
        deadline = time.monotonic() + _DYING_SECONDS
        for job in self._jobs:
            _kernel.TerminateJobObject(Handle(job), 1)
            while _in(job) and time.monotonic() < deadline:
                time.sleep(0.005)
            _winapi.CloseHandle(job)

    def give_handle(self, process: Member, path: Path, share: int) -> None:
        self._given.append(_Given(process, path, share))
        self.restore_handles()

    def lift_handles(self) -> None:
        for given in self._given:
            # A handle that shares reading and deleting is not in the way, and its file might have moved before it is
            # reopened.
            if given.handle and given.share & _SHARE_READ_AND_DELETE != _SHARE_READ_AND_DELETE:
                with suppress(OSError), _for_handles(given.process) as process:
                    own = _winapi.GetCurrentProcess()
                    _winapi.CloseHandle(_winapi.DuplicateHandle(process, given.handle, own, 0, False, _MOVE_HANDLE))
                given.handle = None

    def restore_handles(self) -> None:
        self._given = [given for given in self._given if not self.has_ended(given.process.system)]
        for given in (given for given in self._given if not given.handle):
            try:
                access, existing = ctypes.c_uint32(_winapi.GENERIC_READ), _winapi.OPEN_EXISTING
                handle = _checked(_kernel.CreateFileW(str(given.path), access, given.share, None, existing, 0, None))
            except OSError as error:
                raise CannotJudge(
                    f"{given.process.owner} could not open {given.path.name}: {error.strerror}"
                ) from error
            # The handle must be in that process, since that is where a target will look for it.
            with suppress(OSError), _for_handles(given.process) as process:
                own = _winapi.GetCurrentProcess()
                given.handle = _winapi.DuplicateHandle(own, handle, process, 0, False, _MOVE_HANDLE)
            path = given.path.resolve().as_posix()
            given.process.files[-1] = Opened(path, os.O_RDONLY, identity(path))


def _for_handles(process: Member) -> AbstractContextManager[int]:
    return handles.closing_handle(_winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, process.pid))


def _in_the_terms_of_windows(environment: Mapping[str, str]) -> dict[str, str]:
    """Adds the variables in which Windows programs look for the user's folders, and for the encoding of a pipe."""
    variables = {name: os.environ[name] for name in _SYSTEM_VARIABLES if name in os.environ}
    if home := environment.get("HOME"):
        variables |= {"USERPROFILE": home, "HOMEDRIVE": Path(home).drive, "HOMEPATH": home[len(Path(home).drive) :]}
        variables |= {"APPDATA": rf"{home}\AppData\Roaming", "LOCALAPPDATA": rf"{home}\AppData\Local"}
    if temporary := environment.get("TMPDIR"):
        variables |= {"TEMP": temporary, "TMP": temporary}
    return variables | {"PYTHONIOENCODING": "utf-8"}


def _lock(descriptor: int, offset: int, flags: int) -> None:
    overlapped = (ctypes.c_uint64 * 4)(0, 0, offset)
    if not _kernel.LockFileEx(Handle(msvcrt.get_osfhandle(descriptor)), flags, 0, 1, 0, overlapped):
        if ctypes.get_last_error() == _LOCK_VIOLATION:
            raise BlockingIOError(errno.EAGAIN, "another process has the lock")
        _checked(0)


class Windows(Portable):
    has_share_modes = True
    family = WindowsFamily

    def await_input(self, seconds: float | None) -> None:
        def read() -> None:
            with suppress(BrokenPipeError):
                _winapi.ReadFile(msvcrt.get_osfhandle(0), 1)

        reader = Thread(target=read, daemon=True)
        reader.start()
        reader.join(seconds)

    def lock(self, descriptor: int, *, shared: bool = False, wait: bool = True, offset: int = 2**62) -> None:
        """Locks one byte far past any content, since on Windows a lock keeps others from reading."""
        _lock(descriptor, offset, (0 if shared else _EXCLUSIVE) | (0 if wait else _FAIL_IMMEDIATELY))

    @contextmanager
    def locked(self, path: Path, *, shared: bool = False, wait: bool = True) -> Iterator[None]:
        """Locks one byte of a shared file for each path, since Windows cannot lock a folder."""
        folder = user_cache_path("hermes-harness", ensure_exists=True)
        digest = hashlib.sha256(os.fsencode(os.path.normcase(path.resolve()))).digest()
        with (folder / "locks").open("ab") as file:
            self.lock(file.fileno(), shared=shared, wait=wait, offset=int.from_bytes(digest[:7]))
            path.stat()
            yield

    def has_read_lock(self, file: BinaryIO, offset: int) -> bool:
        try:
            _lock(file.fileno(), offset, _EXCLUSIVE | _FAIL_IMMEDIATELY)
        except BlockingIOError:
            return True
        _kernel.UnlockFile(Handle(msvcrt.get_osfhandle(file.fileno())), offset, 0, 1, 0)
        return False
