"""Turns names and descriptors into the paths that the supervisor knows: absolute, resolved, and spelt with `/`."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

if sys.platform == "win32":
    import ctypes
    import msvcrt

    _DISK = 1
    _kernel = ctypes.WinDLL("kernel32")
    _final_path, _file_type = _kernel.GetFinalPathNameByHandleW, _kernel.GetFileType
    SHELL = os.path.join(os.environ.get("SYSTEMROOT", ""), "System32", "cmd.exe")

    def handle_of(descriptor: int) -> int:
        """Returns the handle by which the system knows an open file."""
        try:
            return msvcrt.get_osfhandle(descriptor)
        except OSError:
            return -1

    def of_handle(handle: int) -> str:
        name = ctypes.create_unicode_buffer(4096)
        # Only a file is asked for its name, since asking a pipe blocks while someone is reading it.
        if _file_type(ctypes.c_void_p(handle)) == _DISK:
            _final_path(ctypes.c_void_p(handle), name, len(name), 0)
        return _spelt(name.value)

    def _spelt(path: str) -> str:
        return path.replace("\\", "/").replace("//?/UNC/", "//").replace("//?/", "")

else:
    import fcntl

    SHELL = "/bin/sh"

    def handle_of(descriptor: int) -> int:
        return descriptor

    def of_handle(handle: int) -> str:
        try:
            if sys.platform == "darwin":
                return os.fsdecode(fcntl.fcntl(handle, fcntl.F_GETPATH, bytes(1024)).rstrip(b"\0"))
            return os.readlink(f"/proc/self/fd/{handle}")
        except (OSError, ValueError):
            return ""

    def _spelt(path: str) -> str:
        return path


def of_descriptor(descriptor: int) -> str:
    return of_handle(handle_of(descriptor))


def of_name(name: Any, folder: int | None = None, *, follow: bool = True) -> str:
    if isinstance(name, int):
        return of_descriptor(name)
    path = os.fsdecode(name)
    if folder not in (None, -1):
        path = os.path.join(of_descriptor(folder or 0), path)
    parent, last = os.path.split(path.rstrip("/" + os.sep))
    if follow or last in ("", ".", ".."):
        return _spelt(os.path.realpath(path))
    return _spelt(os.path.join(os.path.realpath(parent), last))
