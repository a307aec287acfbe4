"""Tells which names in some folders have changed, whoever changed them."""

import os
import struct
import weakref
from collections.abc import Iterator

from harness.backends.base import FolderEvents
from harness.backends.linux import kernel

_MODIFY, _ATTRIBUTES, _CLOSE_WRITE, _MOVED, _CREATE, _DELETE, _SELF_GONE = 0x2, 0x4, 0x8, 0xC0, 0x100, 0x200, 0xC00
_OVERFLOW, _ONLY_FOLDERS, _NO_FOLLOW = 0x4000, 0x1000000, 0x2000000
_NAMING = _MOVED | _CREATE | _DELETE | _SELF_GONE
# A store through a mapping raises no event, but the end of the mapping closes the file.
_WANTED = _NAMING | _MODIFY | _ATTRIBUTES | _CLOSE_WRITE | _ONLY_FOLDERS | _NO_FOLLOW
_EVENT = struct.Struct("iIII")


class Inotify(FolderEvents):
    def __init__(self) -> None:
        self._descriptor = kernel.checked(kernel.libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC))
        weakref.finalize(self, os.close, self._descriptor).atexit = False
        self._labels: dict[int, str] = {}

    def add(self, folder: str, label: str) -> None:
        self._labels[kernel.checked(kernel.libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _WANTED))] = (
            label
        )

    def take(self) -> Iterator[tuple[str, bool]]:
        while True:
            try:
                data, offset = os.read(self._descriptor, 1 << 16), 0
            except BlockingIOError:
                return
            while offset < len(data):
                watch, mask, _, length = _EVENT.unpack_from(data, offset)
                offset += _EVENT.size + length
                name = os.fsdecode(data[offset - length : offset].rstrip(b"\0"))
                if mask & _OVERFLOW:
                    yield "", True
                else:
                    yield "/".join(filter(None, (self._labels[watch], name))), bool(mask & _NAMING)
