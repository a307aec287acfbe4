"""Tells when every traced thread is waiting, so that nothing more will happen until the harness acts."""

from harness.tracer import procfs
from harness.tracer.tracer import Tracer


def at_rest(tracer: Tracer, owner: str | None = None) -> bool:
    """One thread can wake another between two looks, so it takes two rounds in which none has run."""
    processes = {tid: tracer.process_of(tid) for tid in tracer.free_threads()}
    threads = [tid for tid, process in processes.items() if process and owner in (None, process.owner)]
    paused = {tid for tid, process in processes.items() if process and process.stopped}

    def waits(tid: int, state: str) -> bool:
        if state == "Z":  # A first thread that has left stays so for as long as another lives.
            return tid in tracer.processes and procfs.living_thread(tid) != tid
        return state == "S" or (state == "t" and tid in paused)

    rounds = []
    for _ in range(2):
        looks = [procfs.activity(tid) for tid in threads]
        if not all(waits(tid, state) for tid, (state, _) in zip(threads, looks, strict=True)):
            return False
        rounds.append(looks)
    return rounds[0] == rounds[1]
