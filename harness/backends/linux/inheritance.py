"""Makes a fork that loads no program as safe to watch as one that does.

Its objects still refer to the descriptors and the mappings of the process that it came from.
"""

import ctypes
import mmap
import os
import shutil
import stat
import struct
from contextlib import suppress

from harness.backends.base import Inheritance
from harness.backends.events import DELETED
from harness.backends.linux import kernel, procfs
from harness.backends.linux.syscalls import SYSCALLS

_CLOCKS = ("clock_gettime", "gettimeofday", "time")


def take_over(inheritance: Inheritance, *, shows_clock_calls: bool) -> None:
    """Makes the inherited descriptors harmless, and closes all others.

    Each keeps its number, so that no new file gets it.
    """
    pid, inside = os.getpid(), f"{inheritance.protected}/"
    for number, path in list(procfs.descriptors(pid)):
        if number > 2 and number in inheritance.descriptors:
            stand_in = _stand_in(number, path, inside)
            os.dup2(stand_in, number, inheritable=False)
            os.close(stand_in)
        elif number > 2:
            with suppress(OSError):  # The descriptor that listed them is closed already.
                os.close(number)
    for start, end, _, path in procfs.shared_mappings(pid):
        if path.startswith(inside):
            kernel.checked(kernel.libc.mprotect(ctypes.c_void_p(start), ctypes.c_size_t(end - start), mmap.PROT_READ))
    if shows_clock_calls:
        _slow_the_clocks()


def _stand_in(number: int, path: str, protected: str) -> int:
    """Returns a replacement descriptor. A file can still be read through it, but no write reaches another process."""
    link = f"/proc/self/fd/{number}"
    if path.startswith(protected):
        return os.open(link, os.O_PATH)
    (position, flags), mode = procfs.position_and_flags(os.getpid(), number), os.stat(link).st_mode
    if stat.S_ISDIR(mode):
        return os.open(link, os.O_RDONLY)
    if not stat.S_ISREG(mode) or flags & os.O_ACCMODE == os.O_WRONLY or path.startswith("/proc/"):
        return os.open(os.devnull, os.O_RDWR)
    if path.endswith(DELETED) and flags & os.O_ACCMODE:  # A temporary file, such as pytest captures output in.
        stand_in = os.memfd_create("inherited")
        shutil.copyfile(link, f"/proc/self/fd/{stand_in}")
    else:
        stand_in = os.open(link, os.O_RDONLY)
    os.lseek(stand_in, position, os.SEEK_SET)
    return stand_in


def _slow_the_clocks() -> None:
    """Patches this process's vDSO clocks to make the system call, since libc has found the vDSO already."""
    try:
        vdso = ctypes.CDLL("linux-vdso.so.1", os.RTLD_NOLOAD)
    except OSError:
        return  # It was hidden from this process, or the kernel has none.
    with open("/proc/self/mem", "r+b", buffering=0) as memory:
        for number, call in SYSCALLS.items():
            if call.name not in _CLOCKS:
                continue
            if kernel.MACHINE == "x86_64":  # mov eax, number; syscall; ret
                name, code = f"__vdso_{call.name}", struct.pack("<BI3s", 0xB8, number, b"\x0f\x05\xc3")
            else:  # bti c; mov x8, number; svc 0; ret
                words = 0xD503245F, 0xD2800008 | number << 5, 0xD4000001, 0xD65F03C0
                name, code = f"__kernel_{call.name}", struct.pack("<4I", *words)
            memory.seek(ctypes.cast(vdso[name], ctypes.c_void_p).value or 0)
            memory.write(code)
