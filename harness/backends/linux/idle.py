"""Tells when threads are waiting, so that nothing more will happen until the harness acts."""

import signal
from collections.abc import Mapping

from harness.backends.events import Process
from harness.backends.linux import kernel, procfs

# By the number of a call, the argument that is its timeout: those of poll and epoll, and of select, ppoll, futex,
# sigtimedwait and epoll_pwait2.
_MILLISECONDS = {7: 2, 232: 3, 281: 3} if kernel.MACHINE == "x86_64" else {22: 3}
_TIMESPECS = (
    {23: 4, 270: 4, 271: 2, 202: 3, 128: 2, 441: 3}
    if kernel.MACHINE == "x86_64"
    else {72: 4, 73: 2, 98: 3, 137: 2, 441: 3}
)


def all_wait(threads: Mapping[int, Process]) -> bool:
    """Whether all threads are waiting.

    One can wake another between two looks, so it takes two rounds in which none ran.
    """

    def waits(tid: int, state: str) -> bool:
        if state == "Z":  # A first thread that has exited stays a zombie for as long as another lives.
            return tid == threads[tid].pid and procfs.living_thread(tid) != tid
        return state == "S" or (state == "t" and threads[tid].stopped)

    rounds: list[list[tuple[str, int]]] = []
    for _ in range(2):
        looks = [procfs.activity(tid) for tid in threads]
        if not all(waits(tid, state) for tid, (state, _) in zip(threads, looks, strict=True)):
            return False
        if not rounds and any(procfs.is_runnable(tid) for tid in threads if not threads[tid].stopped):
            return False
        rounds.append(looks)
    return rounds[0] == rounds[1]


def has_a_timeout(thread: int) -> bool:
    number, *arguments = procfs.blocking_call(thread) or [-1]
    if number in _MILLISECONDS:
        return not arguments[_MILLISECONDS[number]] >> 31 & 1
    return number in _TIMESPECS and bool(arguments[_TIMESPECS[number]])


def may_get_an_alarm(pid: int) -> bool:
    return procfs.has_timers(pid) or procfs.has_signal(pid, "SigCgt", signal.SIGALRM)
