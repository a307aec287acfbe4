"""macOS."""

import errno
import os
import struct
import sys

from hermes_core.system.posix import Posix

assert sys.platform == "darwin"

_FLOCK = struct.Struct("qqihh")  # start, length, pid, type, whence


class MacOS(Posix):
    def range_owner(self, descriptor: int) -> int | None:
        import fcntl

        answer = fcntl.fcntl(descriptor, fcntl.F_GETLK, _FLOCK.pack(0, 0, 0, fcntl.F_WRLCK, os.SEEK_SET))
        _, _, pid, kind, _ = _FLOCK.unpack(answer)
        return None if kind == fcntl.F_UNLCK else max(int(pid), 0)

    def flush(self, descriptor: int) -> None:
        import fcntl

        os.fsync(descriptor)
        # `fsync` stops at the drive's cache. Some file systems offer nothing more.
        try:
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
        except OSError as error:
            if error.errno not in (errno.ENOTSUP, errno.EINVAL, errno.ENOTTY):
                raise
