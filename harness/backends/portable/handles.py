"""The files that a process has open on Windows. psutil can hang on this, as it kills a thread that is slow."""

import _winapi
import ctypes
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from ctypes import c_size_t, c_uint32, c_void_p

from harness.errors import CannotJudge

assert sys.platform == "win32"

_kernel, _native = ctypes.WinDLL("kernel32"), ctypes.WinDLL("ntdll")
_EXTENDED_HANDLES, _TOO_SHORT, _ON_DISK, _PATH_MAX = 64, -0x3FFFFFFC, 1, 2**15


class _Entry(ctypes.Structure):
    _fields_ = (("object", c_void_p), ("pid", c_size_t), ("handle", c_size_t), ("rest", c_uint32 * 4))


@contextmanager
def closing_handle(handle: int) -> Iterator[int]:
    try:
        yield handle
    finally:
        _winapi.CloseHandle(handle)


def _handles_of(pid: int) -> list[int]:
    room = 2**12
    while True:

        class Table(ctypes.Structure):
            _fields_ = (("count", c_size_t), ("reserved", c_size_t), ("entries", _Entry * room))

        table = Table()
        status = _native.NtQuerySystemInformation(_EXTENDED_HANDLES, ctypes.byref(table), ctypes.sizeof(table), None)
        if status == 0:
            return [entry.handle for entry in table.entries[: table.count] if entry.pid == pid]
        if status != _TOO_SHORT:
            raise CannotJudge(f"Windows does not list the open handles: status {status:#x}")
        room *= 4


def _path_of(handle: int) -> str:
    """Returns a handle's path. A pipe is never asked, since that would block while someone is reading it."""
    name = ctypes.create_unicode_buffer(_PATH_MAX)
    if _winapi.GetFileType(handle) == _ON_DISK:
        _kernel.GetFinalPathNameByHandleW(c_void_p(handle), name, _PATH_MAX, 0)
    return name.value.removeprefix("\\\\?\\").replace(os.sep, "/")


def paths_by_handle(pid: int) -> dict[int, str]:
    found, us = {}, _winapi.GetCurrentProcess()
    with suppress(OSError), closing_handle(_winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid)) as process:
        for handle in _handles_of(pid):
            with suppress(OSError):
                copy = _winapi.DuplicateHandle(process, handle, us, 0, False, _winapi.DUPLICATE_SAME_ACCESS)
                with closing_handle(copy):
                    found[handle] = _path_of(copy)
    return {handle: path for handle, path in found.items() if path}
