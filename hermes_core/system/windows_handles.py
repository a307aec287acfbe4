"""Which processes have a file open. psutil's way kills a thread that is slow to answer, and can then hang for good."""

import _winapi
import ctypes
import msvcrt
import os
import struct
import sys
from collections.abc import Collection
from contextlib import ExitStack, suppress
from pathlib import Path

assert sys.platform == "win32"

_ALL_HANDLES, _DISK = 64, 1
_ENTRY = struct.Struct("PPPIHHII")  # object, pid, handle, access, trace, kind, attributes, reserved


def _table() -> list[tuple[int, int, int]]:
    """Returns each handle of the system, with its process, its number and its kind."""
    size, query = ctypes.c_ulong(2**18), ctypes.WinDLL("ntdll").NtQuerySystemInformation
    while query(_ALL_HANDLES, table := ctypes.create_string_buffer(2 * size.value), len(table), ctypes.byref(size)):
        if size.value <= len(table):
            raise OSError("Windows does not list its handles")
    start, (count,) = struct.calcsize("PP"), struct.unpack_from("P", table)
    return [(row[1], row[2], row[5]) for row in _ENTRY.iter_unpack(table.raw[start : start + count * _ENTRY.size])]


def _identity(pid: int, handle: int) -> tuple[int, int] | None:
    with suppress(OSError), ExitStack() as stack:
        stack.callback(_winapi.CloseHandle, process := _winapi.OpenProcess(_winapi.PROCESS_DUP_HANDLE, False, pid))
        copy = _winapi.DuplicateHandle(
            process, handle, _winapi.GetCurrentProcess(), 0, False, _winapi.DUPLICATE_SAME_ACCESS
        )
        if _winapi.GetFileType(copy) != _DISK:  # Any other question would wait for a pipe's reader.
            _winapi.CloseHandle(copy)
            return None
        stack.callback(os.close, descriptor := msvcrt.open_osfhandle(copy, os.O_RDONLY | os.O_NOINHERIT))
        status = os.fstat(descriptor)
        return status.st_dev, status.st_ino
    return None


def holders_of(paths: Collection[Path]) -> set[int]:
    """Returns the other processes that hold these files, among those that this one may look into."""
    with suppress(OSError), open(__file__, "rb") as sample:
        wanted = {(status.st_dev, status.st_ino) for status in map(os.stat, filter(os.path.exists, paths))}
        table, own = _table(), (os.getpid(), msvcrt.get_osfhandle(sample.fileno()))
        files = {kind for pid, handle, kind in table if (pid, handle) == own}
        others = ((pid, handle) for pid, handle, kind in table if kind in files and pid != os.getpid())
        # This looks twice, since another process that is looking holds a copy of each handle for a moment.
        found = [each for each in others if _identity(*each) in wanted]
        return {pid for pid, handle in found if _identity(pid, handle) in wanted}
    return set()
