"""Lets a watcher serve the time, and learn how long a sleep is."""

import struct
import time

from harness.backends.events import Call
from harness.backends.linux import kernel
from harness.backends.linux.decode import signed

SECOND = 10**9

_END, _IGNORED, _VDSO = 0, 1, 33
_WORD = 8
_TIME_OF_DAY_CLOCKS = (time.CLOCK_REALTIME, 5, 11)  # The other two are CLOCK_REALTIME_COARSE and CLOCK_TAI.
_ABSOLUTE = 1
_FUTEX_COMMAND, _FUTEX_WAIT_UNTIL, _FUTEX_TIME_OF_DAY = 0x7F, 9, 0x100


def hide_fast_path(pid: int) -> None:
    """Hides the vDSO from a program, so that it reads clocks through system calls at which we can stop.

    Call it as a program is loaded. Its stack then holds the argument count, arguments, environment and auxiliary
    vector.
    """

    def word(address: int) -> int:
        return kernel.read_struct(pid, address, "Q")[0]

    address = kernel.stack_pointer(pid)
    address += _WORD * (word(address) + 2)
    while word(address):
        address += _WORD
    address += _WORD
    while (hint := word(address)) != _END:
        if hint == _VDSO:
            kernel.write_memory(pid, address, struct.pack("Q", _IGNORED))
        address += 2 * _WORD


def asks_time_of_day(call: Call) -> bool:
    if call.name in ("clock_gettime", "clock_nanosleep"):
        return signed(call.arguments[0]) in _TIME_OF_DAY_CLOCKS
    return bool(call.arguments[1] & _FUTEX_TIME_OF_DAY) if call.name == "futex" else call.op == "clock"


def deadline_of(call: Call) -> int | None:
    """Returns the moment at which a `timed-wait` gives up, or None if it has a relative timeout or does not wait."""
    if call.arguments[1] & _FUTEX_COMMAND != _FUTEX_WAIT_UNTIL:
        return None
    seconds, nanoseconds = kernel.read_struct(call.thread, call.arguments[3], "qq")
    return seconds * SECOND + nanoseconds


def tell_time(call: Call, nanoseconds: int) -> int:
    """Stores the time where a `clock` call wants it, and gives that call's result."""
    seconds, rest = divmod(nanoseconds, SECOND)
    if call.name == "clock_gettime":
        address, data = call.arguments[1], struct.pack("qq", seconds, rest)
    elif call.name == "gettimeofday":
        address, data = call.arguments[0], struct.pack("qq", seconds, rest // 1000)
    else:
        address, data = call.arguments[0], struct.pack("q", seconds)
    if address:
        kernel.write_memory(call.thread, address, data)
    return seconds if call.name == "time" else 0


def wakes_at(call: Call, now: int) -> int | None:
    """Returns when a `sleep` call ends, on the clock that reads `now`, or None if only a signal ends it."""
    address = call.arguments[{"nanosleep": 0, "clock_nanosleep": 2}.get(call.name, 4)]
    if not address:
        return None
    seconds, fraction = kernel.read_struct(call.thread, address, "qq")
    length = seconds * SECOND + fraction * (1000 if call.name == "select" else 1)
    return length if call.name == "clock_nanosleep" and call.arguments[1] & _ABSOLUTE else now + length
