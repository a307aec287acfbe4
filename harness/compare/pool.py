"""Runs searches side by side on a few workers.

A search is a generator. It yields a job, which is a call on a worker's `TrialBench`, and gets the job's result back.
"""

import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, TypeVar

from harness.backends import backend
from harness.backends.base import Supervisor
from harness.compare.bench import TrialBench
from harness.compare.place import case_folder, own_case_folder
from harness.compare.runner import TICK
from harness.errors import CannotJudge, UsageError
from harness.workers import Send, forked_workers

T = TypeVar("T")
Job = Callable[[TrialBench], Any]
"""It must pickle, as a `methodcaller` does."""
Search = Generator[Job, Any, T]
MakeBench = Callable[[Supervisor, Path], TrialBench]


class Pool:
    def __init__(self, pipes: list[Connection], messages: Iterator[tuple[int, Any]]) -> None:
        self._pipes, self._messages = pipes, messages
        self.size = len(pipes)

    def run(self, searches: Iterable[Search[object]], deadline: float, is_done: Callable[[], object] = bool) -> bool:
        """False if the time ran out. A search is drawn only when a worker is free for it.

        Once `is_done`, it does not wait for the workers, and the pool is of no more use.
        """
        waiting, idle, running = iter(searches), list(range(self.size)), dict[int, Search[object]]()

        def advance(worker: int, search: Search[object], result: object) -> None:
            with suppress(StopIteration):
                job = search.send(result)
                if time.monotonic() < deadline and not is_done():
                    self._pipes[worker].send(job)
                    running[worker] = search
                    return
            idle.append(worker)

        while True:
            while idle and time.monotonic() < deadline and not is_done() and (search := next(waiting, None)):
                advance(idle.pop(), search, None)
            if not running or is_done():
                return time.monotonic() < deadline
            worker, result = next(self._messages)
            if isinstance(result, Exception):
                raise result
            advance(worker, running.pop(worker), result)


@contextmanager
def worker_pool(count: int, scratch: Path, make_bench: MakeBench) -> Iterator[Pool]:
    """Without namespaces, only one worker can have the case's folder."""
    case_folder().mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        try:
            backend().isolated_worker(lambda: None, case_folder(), scratch)
            isolate = backend().isolated_worker
        except CannotJudge:
            stack.enter_context(own_case_folder())
            count, isolate = 1, lambda work, folder, own: backend().isolated(work)
        pipes = [Pipe(duplex=False) for _ in range(count)]

        def work(number: int, send: Send) -> None:
            own, private = (Path(tempfile.mkdtemp(dir=scratch)) for _ in range(2))

            def serve() -> None:
                with backend().supervisor(tick=TICK) as tracer:
                    bench = make_bench(tracer, private)
                    while True:
                        send((number, pipes[number][0].recv()(bench)))

            try:
                isolate(serve, case_folder(), own)
            except (CannotJudge, UsageError) as error:
                send((number, error))

        for end in (end for pipe in pipes for end in pipe):
            stack.enter_context(end)
        messages = stack.enter_context(forked_workers(partial(work, number) for number in range(count)))
        yield Pool([writer for _, writer in pipes], messages)
