"""Forked workers that send messages to their parent. A sweep judges states in them, and `explore` searches in them."""

import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NoReturn, Self

from harness.backends import backend
from harness.errors import CannotJudge

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

Send = Callable[[Any], None]
"""Hands the parent a message, which must pickle."""


class WorkerDied(CannotJudge):
    """A worker could not start, or ended before its job did."""


class SharedCounter:
    """A number that forks share. It lies in a pipe, so whoever has read it holds it until it is written back."""

    def __enter__(self) -> Self:
        self._reader, self._writer = os.pipe()
        os.write(self._writer, bytes(8))
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._reader)
        os.close(self._writer)

    def add(self, amount: int) -> int:
        """Returns the number as it was before."""
        number = int.from_bytes(os.read(self._reader, 8))
        os.write(self._writer, (number + amount).to_bytes(8))
        return number


@contextmanager
def forked_workers(jobs: Iterable[Callable[[Send], None]]) -> Iterator[Iterator[Any]]:
    """Runs each job in a fork, and gives their messages as they arrive. Leaving interrupts the jobs that still run."""
    from multiprocessing.connection import Pipe  # Only here, so that a short sweep starts sooner.

    with ExitStack() as stack:
        pipes = []
        for job in jobs:
            reader, writer = Pipe(duplex=False)
            pipes.append(stack.enter_context(reader))
            # If the system has no process to spare, the closed pipe tells the reader so.
            with writer, suppress(BlockingIOError):
                _start(job, writer, stack)
        yield _messages(pipes)


def _start(job: Callable[[Send], None], pipe: "Connection", stack: ExitStack) -> None:
    sys.stdout.flush()
    # Until the fork has its own handlers, a signal would send it back up the caller's stack.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        stack.callback(_stop, os.fork() or _work(job, pipe))
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _stop(worker: int) -> None:
    os.kill(worker, signal.SIGTERM)
    os.waitpid(worker, 0)


def _work(job: Callable[[Send], None], pipe: "Connection") -> NoReturn:
    try:
        backend().end_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent passes it on, once.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, (signal.SIGINT, signal.SIGTERM))
        job(lambda message: pipe.send([message]))
        pipe.send([])
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)


def _messages(pipes: list["Connection"]) -> Iterator[Any]:
    """Each message comes in a list of its own, and an empty list says that the job is done."""
    from multiprocessing.connection import wait

    while pipes:
        ready = wait(pipes)
        for pipe in [pipe for pipe in pipes if pipe in ready]:
            try:
                received = pipe.recv()
            except (EOFError, OSError):
                raise WorkerDied("a worker died before it had finished") from None
            yield from received
            if not received:
                pipes.remove(pipe)
