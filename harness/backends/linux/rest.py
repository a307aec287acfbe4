"""Tells when threads are waiting, so that nothing more will happen until the harness acts."""

from collections.abc import Mapping

from harness.backends.events import Process
from harness.backends.linux import procfs


def all_wait(threads: Mapping[int, Process]) -> bool:
    """One thread can wake another between two looks, so it takes two rounds in which none has run."""

    def waits(tid: int, state: str) -> bool:
        if state == "Z":  # A first thread that has left stays so for as long as another lives.
            return tid == threads[tid].pid and procfs.living_thread(tid) != tid
        return state == "S" or (state == "t" and threads[tid].stopped)

    rounds = []
    for _ in range(2):
        looks = [procfs.activity(tid) for tid in threads]
        if not all(waits(tid, state) for tid, (state, _) in zip(threads, looks, strict=True)):
            return False
        rounds.append(looks)
    return rounds[0] == rounds[1]
