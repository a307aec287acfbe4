"""The system calls that the tracer knows: their numbers, their op, and what each argument means."""

from dataclasses import dataclass

from harness.backends.events import Op
from harness.backends.linux.kernel import MACHINE

FICLONE, FICLONERANGE = 0x40049409, 0x4020940D
F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW = 5, 6, 7, 36, 37, 38


@dataclass(frozen=True, slots=True)
class Syscall:
    """`layout` has a word for each argument.

    `path` follows a final link and `name` does not; `at` is the folder of the next one. A second path is `other`.
    `fd` is the file acted on and `from` the one read, and `address` lies in a mapped file. `-` is ignored, and the
    rest are fields of `Call`.
    """

    name: str
    x86_64: int
    aarch64: int | None
    op: Op
    layout: str
    only: tuple[int, tuple[int, ...]] | None = None
    """The call is stopped only if this argument has one of these values."""
    unless_zero: tuple[int, int] | None = None
    """The call is stopped only if this argument has one of these bits."""
    for_dates: tuple[int, tuple[int, ...]] | None = None
    """This replaces `only` if the watchers need no clock but the time of day."""

    @property
    def number(self) -> int | None:
        return self.x86_64 if MACHINE == "x86_64" else self.aarch64


_LOCK_COMMANDS = (F_GETLK, F_SETLK, F_SETLKW, F_OFD_GETLK, F_OFD_SETLK, F_OFD_SETLKW)
_MAP_SHARED, _PROT_WRITE, _MS_SYNC, _WNOHANG = 1, 2, 4, 1

_ALL = (
    Syscall("open", 2, None, "open", "path flags"),
    Syscall("openat", 257, 56, "open", "at path flags"),
    Syscall("openat2", 437, 437, "open", "at path"),
    Syscall("creat", 85, None, "open", "path"),
    Syscall("close", 3, 57, "close", "fd"),
    Syscall("read", 0, 63, "read", "fd - length"),
    Syscall("pread64", 17, 67, "read", "fd - length offset"),
    Syscall("readv", 19, 65, "read", "fd vector"),
    Syscall("preadv", 295, 69, "read", "fd vector - offset"),
    Syscall("preadv2", 327, 286, "read", "fd vector - offset - flags"),
    Syscall("write", 1, 64, "write", "fd - length"),
    Syscall("pwrite64", 18, 68, "write", "fd - length offset"),
    Syscall("writev", 20, 66, "write", "fd vector"),
    Syscall("pwritev", 296, 70, "write", "fd vector - offset"),
    Syscall("pwritev2", 328, 287, "write", "fd vector - offset - flags"),
    Syscall("sendfile", 40, 71, "copy", "fd from - length"),
    Syscall("splice", 275, 76, "copy", "from - fd *offset length"),
    Syscall("tee", 276, 77, "copy", "from fd length"),
    Syscall("copy_file_range", 326, 285, "copy", "from - fd *offset length"),
    Syscall("ioctl", 16, 29, "copy", "fd flags", only=(1, (FICLONE, FICLONERANGE))),
    Syscall("truncate", 76, 45, "truncate", "path length"),
    Syscall("ftruncate", 77, 46, "truncate", "fd length"),
    Syscall("fallocate", 285, 47, "allocate", "fd flags offset length"),
    Syscall("fsync", 74, 82, "sync", "fd"),
    Syscall("fdatasync", 75, 83, "sync", "fd"),
    Syscall("msync", 26, 227, "sync", "address length", unless_zero=(2, _MS_SYNC)),
    Syscall("sync", 162, 81, "sync-all", ""),
    Syscall("syncfs", 306, 267, "sync-all", "fd"),
    Syscall("mmap", 9, 222, "map", "- length flags - fd offset", unless_zero=(3, _MAP_SHARED)),
    Syscall("mprotect", 10, 226, "protect", "- length flags", unless_zero=(2, _PROT_WRITE)),
    Syscall("pkey_mprotect", 329, 288, "protect", "- length flags", unless_zero=(2, _PROT_WRITE)),
    Syscall("fcntl", 72, 25, "lock", "fd flags", only=(1, _LOCK_COMMANDS)),
    Syscall("flock", 73, 32, "lock", "fd flags"),
    Syscall("rename", 82, None, "rename", "name name"),
    Syscall("renameat", 264, 38, "rename", "at name at name"),
    Syscall("renameat2", 316, 276, "rename", "at name at name flags"),
    Syscall("link", 86, None, "link", "name name"),
    Syscall("linkat", 265, 37, "link", "at name at name flags"),
    Syscall("symlink", 88, None, "symlink", "text name"),
    Syscall("symlinkat", 266, 36, "symlink", "text at name"),
    Syscall("unlink", 87, None, "unlink", "name"),
    Syscall("unlinkat", 263, 35, "unlink", "at name flags"),
    Syscall("mkdir", 83, None, "mkdir", "name"),
    Syscall("mkdirat", 258, 34, "mkdir", "at name"),
    Syscall("rmdir", 84, None, "rmdir", "name"),
    Syscall("mknod", 133, None, "mknod", "name flags"),
    Syscall("mknodat", 259, 33, "mknod", "at name flags"),
    Syscall("chmod", 90, None, "attributes", "path"),
    Syscall("fchmod", 91, 52, "attributes", "fd"),
    Syscall("fchmodat", 268, 53, "attributes", "at path"),
    Syscall("fchmodat2", 452, 452, "attributes", "at path - flags"),
    Syscall("chown", 92, None, "attributes", "path"),
    Syscall("fchown", 93, 55, "attributes", "fd"),
    Syscall("lchown", 94, None, "attributes", "name"),
    Syscall("fchownat", 260, 54, "attributes", "at path - - flags"),
    Syscall("utime", 132, None, "attributes", "path"),
    Syscall("utimes", 235, None, "attributes", "path"),
    Syscall("futimesat", 261, None, "attributes", "at path"),
    Syscall("utimensat", 280, 88, "attributes", "at path - flags"),
    Syscall("setxattr", 188, 5, "attributes", "path"),
    Syscall("lsetxattr", 189, 6, "attributes", "name"),
    Syscall("fsetxattr", 190, 7, "attributes", "fd"),
    Syscall("setxattrat", 463, 463, "attributes", "at path flags"),
    Syscall("removexattrat", 466, 466, "attributes", "at path flags"),
    Syscall("removexattr", 197, 14, "attributes", "path"),
    Syscall("lremovexattr", 198, 15, "attributes", "name"),
    Syscall("fremovexattr", 199, 16, "attributes", "fd"),
    Syscall("stat", 4, None, "stat", "name"),
    Syscall("lstat", 6, None, "stat", "name"),
    Syscall("fstat", 5, 80, "stat", "fd"),
    Syscall("newfstatat", 262, 79, "stat", "at name"),
    Syscall("statx", 332, 291, "stat", "at name"),
    Syscall("access", 21, None, "stat", "name"),
    Syscall("faccessat", 269, 48, "stat", "at name"),
    Syscall("faccessat2", 439, 439, "stat", "at name"),
    Syscall("readlink", 89, None, "stat", "name"),
    Syscall("readlinkat", 267, 78, "stat", "at name"),
    Syscall("getdents", 78, None, "list", "fd"),
    Syscall("getdents64", 217, 61, "list", "fd"),
    Syscall("chdir", 80, 49, "inquire", "path"),
    Syscall("statfs", 137, 43, "inquire", "path"),
    Syscall("getxattr", 191, 8, "inquire", "path"),
    Syscall("lgetxattr", 192, 9, "inquire", "name"),
    Syscall("listxattr", 194, 11, "inquire", "path"),
    Syscall("llistxattr", 195, 12, "inquire", "name"),
    Syscall("getppid", 110, 173, "inquire", ""),
    Syscall("chroot", 161, 51, "mount", ""),
    Syscall("pivot_root", 155, 41, "mount", ""),
    Syscall("mount", 165, 40, "mount", ""),
    Syscall("move_mount", 429, 429, "mount", ""),
    Syscall("execve", 59, 221, "exec", "name"),
    Syscall("execveat", 322, 281, "exec", "at name"),
    Syscall("kill", 62, 129, "signal", "- flags"),
    Syscall("tkill", 200, 130, "signal", "- flags"),
    Syscall("tgkill", 234, 131, "signal", "- - flags"),
    Syscall("rt_sigqueueinfo", 129, 138, "signal", "- flags"),
    Syscall("rt_tgsigqueueinfo", 297, 240, "signal", "- - flags"),
    Syscall("pidfd_open", 434, 434, "signal", ""),
    Syscall("wait4", 61, 260, "poll-child", "", unless_zero=(2, _WNOHANG)),
    Syscall("waitid", 247, 95, "poll-child", "", unless_zero=(3, _WNOHANG)),
    Syscall("connect", 42, 203, "connect", ""),
    Syscall("sendto", 44, 206, "connect", "", unless_zero=(5, 0xFFFFFFFF)),
    Syscall("sendmsg", 46, 211, "connect", ""),
    Syscall("sendmmsg", 307, 269, "connect", ""),
    Syscall("bind", 49, 200, "bind", ""),
    Syscall("listen", 50, 201, "listen", ""),
    Syscall("nanosleep", 35, 101, "sleep", ""),
    Syscall("clock_nanosleep", 230, 115, "sleep", ""),
    Syscall("select", 23, None, "sleep", "", only=(0, (0,))),
    Syscall("pselect6", 270, 72, "sleep", "", only=(0, (0,))),
    Syscall("futex", 202, 98, "timed-wait", "", unless_zero=(3, 0xFFFFFFFF), for_dates=(1, (0x109, 0x189))),
    Syscall("clock_gettime", 228, 113, "clock", "", for_dates=(0, (0, 5, 11))),
    Syscall("gettimeofday", 96, 169, "clock", ""),
    Syscall("time", 201, None, "clock", ""),
    Syscall("getrandom", 318, 278, "random", "- length"),
)

SYSCALLS = {call.number: call for call in _ALL if call.number is not None}

# io_uring_setup and io_setup move data with no call to stop at. Programs fall back when they are missing.
UNAVAILABLE = (425, 206 if MACHINE == "x86_64" else 0)
