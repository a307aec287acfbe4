"""Windows, where an open file cannot be replaced, locks are mandatory, and no signal asks a process to end."""

import _winapi
import ctypes
import errno
import msvcrt
import os
import shutil
import signal
import stat
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from ctypes import c_void_p as Handle
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

from hermes_core.system import windows_handles
from hermes_core.system.base import Holder, System, Wait

assert sys.platform == "win32"

_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateFileW.restype = _kernel.CreateEventW.restype = _kernel.OpenEventW.restype = ctypes.c_ssize_t
_kernel.FindFirstChangeNotificationW.restype = ctypes.c_ssize_t

_READ, _WRITE, _SHARE_ALL, _OPEN_EXISTING, _OPEN_ALWAYS = 0x80000000, 0x40000000, 7, 3, 4
_SHARING_VIOLATION, _LOCK_VIOLATION = 32, 33
_FAIL_IMMEDIATELY, _EXCLUSIVE = 1, 2
_EVENT_MODIFY_STATE, _NAMES_AND_WRITES, _ESCAPE_CODES = 2, 0x11, 4
_HERMES_LOCK_BYTE = 1 << 20  # Far past the content, which a lock would make unreadable.
_SQLITE_LOCK_BYTES = ((1 << 30, 512), (120, 9))  # Of a database, and of its -shm.
_CTRL_C_SECONDS = 1  # Ctrl-C does not end a wait.


class Windows(System):
    binary = os.O_BINARY
    stop_signals = (signal.SIGTERM, signal.SIGINT, signal.SIGBREAK)
    detached = {"creationflags": _winapi.CREATE_NO_WINDOW | _winapi.CREATE_NEW_PROCESS_GROUP}  # noqa: RUF012
    passes_descriptors = False
    venv_python = "Scripts/python.exe"

    def default_home(self) -> Path:
        return Path(os.environ.get("LOCALAPPDATA", "").strip() or Path.home() / "AppData/Local", "hermes")

    def site_folders(self, venv: Path, names_in: Callable[[Path], list[str]]) -> list[Path]:
        return [venv / "Lib/site-packages"]

    def is_plain_name(self, name: str) -> bool:
        special = any(letter in '<>:"\\|?*' or letter < " " for letter in name) or name.endswith((" ", "."))
        return not special and not PureWindowsPath(name).is_reserved()

    def shell_line(self, words: list[str]) -> str:
        from subprocess import list2cmdline

        return list2cmdline(words)

    def write_terminal(self, descriptor: int, data: bytes) -> int:
        if not os.isatty(descriptor):
            return os.write(descriptor, data)
        # On a console this gives a file that converts to UTF-16, whatever the code page is.
        with open(descriptor, "wb", buffering=0, closefd=False) as console:
            return console.write(data)

    def is_interactive(self, descriptor: int) -> bool:
        return os.isatty(descriptor) and _enable_escape_codes(descriptor)

    def open_lock_file(self, path: Path) -> int:
        return msvcrt.open_osfhandle(_open(path, _READ | _WRITE, _SHARE_ALL, _OPEN_ALWAYS), os.O_NOINHERIT)

    def lock_whole_file(self, descriptor: int, *, shared: bool = False) -> bool:
        return _lock(descriptor, _HERMES_LOCK_BYTE, 1, 0 if shared else _EXCLUSIVE)

    def lock_attributed(self, descriptor: int) -> bool:
        return self.lock_whole_file(descriptor)

    def range_owner(self, descriptor: int) -> int | None:
        """Tests each range by taking it for an instant, since Windows cannot be asked. SQLite waits that out."""
        is_database = os.read(descriptor, 6) == b"SQLite"
        # In a database the second range is data, and a lock on it would fail other processes' reads.
        for start, length in _SQLITE_LOCK_BYTES[: 1 if is_database else 2]:
            if not _lock(descriptor, start, length, _EXCLUSIVE):
                return 0
            _kernel.UnlockFile(Handle(msvcrt.get_osfhandle(descriptor)), start, 0, length, 0)
        return None

    def holders(self, paths: Collection[Path]) -> set[Holder]:
        # Sharing tells of every holder, whoever owns it. Putting a name to one is slow, and may not work.
        held = [path for path in paths if _is_open_elsewhere(path)]
        found = {Holder(pid, False) for pid in (windows_handles.holders_of(held) if held else ())}
        if not found and any(map(_is_open_elsewhere, held)):
            raise OSError(errno.EBUSY, "another process has it open, and Windows does not say which")
        return found

    def write_at_start(self, descriptor: int, data: bytes) -> None:
        os.lseek(descriptor, 0, os.SEEK_SET)
        os.write(descriptor, data)

    def flush(self, descriptor: int) -> None:
        os.fsync(descriptor)

    def open_to_flush(self, path: Path) -> int | None:
        mode = path.stat().st_mode
        if stat.S_ISDIR(mode):
            return None
        # Only a file that is open for writing can be synced.
        if mode & stat.S_IWRITE:
            return os.open(path, os.O_RDWR | os.O_BINARY)
        path.chmod(mode | stat.S_IWRITE)
        try:
            return os.open(path, os.O_RDWR | os.O_BINARY)
        finally:
            path.chmod(mode)

    def keep_owner(self, draft: Path, old: os.stat_result) -> None:
        """Does nothing, since the draft inherits its folder's access list, as all of a home's files do."""

    def remove_tree(self, folder: Path) -> None:
        def remove_read_only(remove: Callable[[str], object], path: str, _: Any) -> None:
            os.chmod(path, stat.S_IWRITE)  # Git makes its objects read-only.
            remove(path)

        shutil.rmtree(folder, onerror=remove_read_only)

    def ask_to_stop(self, pid: int) -> None:
        """Hermes's own gateway has no such event: it watches for the file that announces a planned stop."""
        import psutil

        if event := _kernel.OpenEventW(_EVENT_MODIFY_STATE, False, _stop_event(pid)):
            _kernel.SetEvent(Handle(event))
            _winapi.CloseHandle(event)
        with suppress(psutil.Error):
            psutil.Process(pid).resume()  # A suspended process cannot act on the request.

    def retry_clock(self) -> float:
        """SQLite itself retries a refused open here, for 1.4 seconds each time."""
        return time.monotonic()

    def waiter(self, folder: Path) -> Wait:
        stop = _kernel.CreateEventW(None, False, False, _stop_event(os.getpid()))
        change = _kernel.FindFirstChangeNotificationW(str(folder), False, _NAMES_AND_WRITES)
        if not stop or change == -1:
            raise ctypes.WinError(ctypes.get_last_error())

        def wait(seconds: float | None) -> None:
            woken_by = _winapi.WaitForMultipleObjects([stop, change], False, int(1000 * (seconds or _CTRL_C_SECONDS)))
            if woken_by == 0:
                signal.raise_signal(signal.SIGTERM)
            elif woken_by == 1:
                _kernel.FindNextChangeNotification(Handle(change))

        return wait

    def runs_for(self, pid: int, spawned: int) -> bool:
        """A script's .exe and a virtual environment's python.exe each start the real program as a child."""
        import psutil

        with suppress(psutil.Error):
            return pid == spawned or pid in {child.pid for child in psutil.Process(spawned).children(recursive=True)}
        return False


def _stop_event(pid: int) -> str:
    return f"Global\\hermes-core-stop-{pid}"


def _open(path: Path, access: int, sharing: int, disposition: int) -> int:
    handle: int = _kernel.CreateFileW(str(path), ctypes.c_uint32(access), sharing, None, disposition, 0, None)
    if handle == -1:
        error = ctypes.WinError(ctypes.get_last_error())
        error.filename = str(path)
        raise error
    return handle


def _is_open_elsewhere(path: Path) -> bool:
    try:
        _winapi.CloseHandle(_open(path, _READ, 0, _OPEN_EXISTING))
    except FileNotFoundError:
        return False
    except PermissionError as error:
        if error.winerror != _SHARING_VIOLATION:
            raise
        return True
    return False


def _lock(descriptor: int, start: int, length: int, kind: int) -> bool:
    overlapped = (ctypes.c_size_t * 5)(0, 0, start)
    if _kernel.LockFileEx(Handle(msvcrt.get_osfhandle(descriptor)), kind | _FAIL_IMMEDIATELY, 0, length, 0, overlapped):
        return True
    if ctypes.get_last_error() != _LOCK_VIOLATION:
        raise ctypes.WinError(ctypes.get_last_error())
    return False


@cache
def _enable_escape_codes(descriptor: int) -> bool:
    console, mode = Handle(msvcrt.get_osfhandle(descriptor)), ctypes.c_uint32()
    known = _kernel.GetConsoleMode(console, ctypes.byref(mode))
    return bool(known and _kernel.SetConsoleMode(console, mode.value | _ESCAPE_CODES))
