"""The functions of Windows, as SQLite, `ctypes` and `_winapi` call them."""

from __future__ import annotations

import _thread
import _winapi
import ctypes
import errno
import os
import sys
from ctypes import c_int, c_ssize_t, c_uint32, c_void_p, c_wchar_p

from . import link, paths, wire
from .files import on_handle, opening

assert sys.platform == "win32"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    Call = dict[str, Any] | None

_READS, _CHANGES = 0x90000001, 0x50010006
_DISPOSITIONS = {1: os.O_CREAT | os.O_EXCL, 2: os.O_CREAT | os.O_TRUNC, 4: os.O_CREAT, 5: os.O_TRUNC}
_FAIL_IMMEDIATELY, _EXCLUSIVE, _FROM_HERE, _SIGTERM, _GENERAL_FAILURE = 1, 2, 1, 15, 31
_ONLY_LOOKING = 0x121410  # A process's rights to be waited for, asked about and read.
_CODES = {errno.ENOENT: 2, errno.EMFILE: 4, errno.EPERM: 5, errno.ENOMEM: 8, errno.EROFS: 19, errno.EACCES: 32}
_CODES |= {errno.EAGAIN: 33, errno.ESRCH: 87, errno.ENOSPC: 112, errno.EIO: 1117, errno.EINVAL: 1224}

_kernel = ctypes.WinDLL("kernel32")
_create_event, _move = _kernel.CreateEventW, _kernel.SetFilePointerEx


def _create(name: str, access: int, _: int, __: Any, disposition: int, *___: Any) -> Call:
    if not access & (_READS | _CHANGES) and disposition not in _DISPOSITIONS:
        return None
    mode = os.O_RDONLY if not access & _CHANGES else os.O_RDWR if access & _READS else os.O_WRONLY
    return opening(paths.of_name(name), mode | _DISPOSITIONS.get(disposition, 0))


def _offset(handle: int, overlapped: int | None = None) -> int:
    if overlapped:
        return ctypes.c_int64.from_address(overlapped + 2 * ctypes.sizeof(c_void_p)).value
    position = ctypes.c_int64()
    _move(c_void_p(handle), ctypes.c_int64(0), ctypes.byref(position), _FROM_HERE)
    return position.value


def _transfer(op: str) -> tuple[Any, ...]:
    def describe(handle: int, _: int, length: int, __: int, overlapped: int | None) -> Call:
        call = on_handle(op, f"p{op}64", handle, length=length)
        return call and call | {"offset": _offset(handle, overlapped)}

    return c_int, (c_ssize_t, c_void_p, c_uint32, c_void_p, c_void_p), describe


def _lock(handle: int, kind: str, start: int, length: int, waits: bool = False) -> Call:
    return on_handle("lock", "LockFileEx", handle, lock=(kind, start, length, waits))


def _lock_ex(handle: int, flags: int, _: int, length: int, __: int, overlapped: int) -> Call:
    kind = "exclusive" if flags & _EXCLUSIVE else "shared"
    return _lock(handle, kind, _offset(handle, overlapped), length, not flags & _FAIL_IMMEDIATELY)


def _open_process(rights: int, _: int, pid: int) -> Call:
    return {"op": "signal", "pid": pid, "flags": _SIGTERM} if rights & ~_ONLY_LOOKING else None


def _event(op: str, name: str | None) -> Call:
    return {"op": op, "event": name} if name else None


def _closing(handle: int) -> Call:
    return on_handle("close", "close", handle)


class Win32Convention:
    CALLS: dict[str, tuple[Any, ...]] = {  # noqa: RUF012
        "CreateFileW": (c_ssize_t, (c_wchar_p, c_uint32, c_uint32, c_void_p, c_uint32, c_uint32, c_void_p), _create),
        "CloseHandle": (c_int, (c_ssize_t,), _closing),
        "DeleteFileW": (c_int, (c_wchar_p,), lambda name: {"op": "unlink", "path": paths.of_name(name, follow=False)}),
        "ReadFile": _transfer("read"),
        "WriteFile": _transfer("write"),
        "SetEndOfFile": (c_int, (c_ssize_t,), lambda h: on_handle("truncate", "ftruncate", h, length=_offset(h))),
        "FlushFileBuffers": (c_int, (c_ssize_t,), lambda handle: on_handle("sync", "fsync", handle)),
        "LockFileEx": (c_int, (c_ssize_t, *[c_uint32] * 4, c_void_p), _lock_ex),
        "UnlockFileEx": (
            c_int,
            (c_ssize_t, *[c_uint32] * 3, c_void_p),
            lambda handle, _, length, __, overlapped: _lock(handle, "unlock", _offset(handle, overlapped), length),
        ),
        "LockFile": (c_int, (c_ssize_t, *[c_uint32] * 4), lambda h, at, _, size, __: _lock(h, "exclusive", at, size)),
        "UnlockFile": (c_int, (c_ssize_t, *[c_uint32] * 4), lambda h, at, _, size, __: _lock(h, "unlock", at, size)),
        "OpenProcess": (c_ssize_t, (c_uint32, c_int, c_uint32), _open_process),
        # With no signals, a named event is how one program tells another to stop.
        "CreateEventW": (c_ssize_t, (c_void_p, c_int, c_int, c_wchar_p), lambda *given: _event("bind", given[-1])),
        "OpenEventW": (c_ssize_t, (c_uint32, c_int, c_wchar_p), lambda *given: _event("connect", given[-1])),
    }
    """Maps each function's name to its result type, its argument types, and a function that describes a call."""
    THROUGH_CTYPES = tuple(CALLS)

    last_error = staticmethod(ctypes.get_last_error)
    set_last_error = staticmethod(ctypes.set_last_error)

    @staticmethod
    def prototype(*types: Any) -> Any:
        return ctypes.WINFUNCTYPE(*types, use_last_error=True)

    @staticmethod
    def library_of(module: Any) -> Any:
        return ctypes.CDLL("sqlite3" if module.__name__ == "_sqlite3" else module.__file__)

    @staticmethod
    def failure(name: str) -> int:
        return -1 if name == "CreateFileW" else 0

    @staticmethod
    def success(name: str) -> int:
        return 1

    @staticmethod
    def result_of(call: dict[str, Any], value: int) -> int:
        return value if call["op"] == "open" else int(call.get("length", 0))

    @staticmethod
    def errno_of(call: dict[str, Any], code: int) -> int:
        # SQLite unlocks ranges that it may not hold, and nothing is refused by that.
        return errno.EBADF if call.get("lock", "_")[0] == "unlock" else OSError(0, "", None, code).errno or errno.EIO

    @staticmethod
    def code_of(number: int) -> int:
        return _CODES.get(number, _GENERAL_FAILURE)


def _through_winapi(describe: Any, result_of: Any = None) -> Any:
    def wrapper(real: Any, *arguments: Any) -> Any:
        call = describe(*arguments)
        return link.perform_or_raise(call, lambda: real(*arguments), result_of) if call else real(*arguments)

    return wrapper


def _pass_on_requests_to_stop(event: int) -> None:
    import _signal  # type: ignore[import-not-found]

    while _winapi.WaitForSingleObject(event, _winapi.INFINITE) == _winapi.WAIT_OBJECT_0:
        _signal.raise_signal(_SIGTERM)


def install() -> None:
    link.replace(_winapi, "CreateFile", _through_winapi(_create, int))
    link.replace(_winapi, "CloseHandle", _through_winapi(_closing))
    link.replace(_winapi, "OpenProcess", _through_winapi(_open_process))
    vars(_winapi).pop("CopyFile2", None)  # Without it `shutil` reads and writes, which can be seen.
    # Windows has no signal that asks one process to end, so the supervisor sets this event.
    event = _create_event(None, False, False, f"{wire.SETTINGS}-{os.getpid()}")
    _thread.start_new_thread(_pass_on_requests_to_stop, (event,))
