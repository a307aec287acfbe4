"""Judges states on several cores, with the results that one would give, in the same order.

Each worker is a fork. It goes through the same states as its parent, and judges those that it is the first to claim.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge, UsageError
from harness.sweep.judge import Judge, Knowledge
from harness.sweep.workspace import Workspace

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

T = TypeVar("T")
R = TypeVar("R")

_ALONE_SECONDS = 0.1  # A shorter sweep is over before workers would have paid for themselves.
_CLAIM_SECONDS = 0.02
_WORTH_SHARING = 2  # How many times as long as deriving a state its judgement must take.
_COPIES_EACH = 3


class _Result(NamedTuple):
    value: Any
    error: Exception | None
    knowledge: Knowledge


class WorkerPool:
    def __init__(self, workspace: Workspace, judge: Judge, workers: int) -> None:
        self._scratch, self._judge, self._workers = workspace.scratch, judge, workers
        if workers > 1:
            size = sum(node.content.stored_bytes for node in workspace.before.values())
            self._workers = min(workers, shutil.disk_usage(self._scratch).free // (_COPIES_EACH * size + 1))

    def each(self, items: Iterable[T], work: Callable[[T], R]) -> Generator[tuple[T, R], None, None]:
        """Each item with its result, which must pickle. Close it to stop early, and before running anything else."""
        waiting, deriving, worked, count = iter(items), 0.0, 0.0, 0
        while True:
            started = time.monotonic()
            if not (taken := list(islice(waiting, 1))):
                return
            (item,), derived = taken, time.monotonic()
            deriving += derived - started
            if self._workers > 1 and worked >= max(_ALONE_SECONDS, deriving * _WORTH_SHARING):
                claim = max(int(_CLAIM_SECONDS * count / worked), 1) if worked else 1
                waiting = yield from self._shared(chain(taken, waiting), work, claim)
                continue
            result = work(item)
            worked, count = worked + time.monotonic() - derived, count + 1
            yield item, result

    def _shared(
        self, waiting: Iterator[T], work: Callable[[T], R], claim: int
    ) -> Generator[tuple[T, R], None, Iterator[T]]:
        """Returns what is left, once a state has taught the judge something: later ones must be judged knowing it."""
        with ExitStack() as stack:
            results = self._start(stack, partial(self._serve, waiting, work, claim))
            for item in waiting:
                if (result := next(results, None)) is None:
                    self._workers = 1  # They could not start here, or one was killed.
                    return chain([item], waiting)
                if result.error:
                    raise result.error
                if has_learned := result.knowledge.clean_runs > self._judge.knowledge.clean_runs:
                    stack.close()
                self._judge.catch_up(result.knowledge)
                yield item, result.value
                if has_learned:
                    break
        return waiting

    def _start(self, stack: ExitStack, serve: Callable[[tuple[int, int], "Connection"], None]) -> Iterator[_Result]:
        from multiprocessing.connection import Pipe

        turn, pipes = os.pipe(), []
        for end in turn:
            stack.callback(os.close, end)
        os.write(turn[1], bytes(8))
        for _ in range(self._workers):
            stack.callback(remove_tree, own := Path(tempfile.mkdtemp(dir=self._scratch)))
            reader, writer = Pipe(duplex=False)
            pipes.append(stack.enter_context(reader))
            with writer, suppress(BlockingIOError):
                stack.enter_context(backend().fork_apart(partial(serve, turn, writer), self._scratch, own))
        return _in_order(pipes)

    def _serve(
        self, waiting: Iterator[T], work: Callable[[T], R], claim: int, turn: tuple[int, int], pipe: "Connection"
    ) -> None:
        """`turn` is a pipe that holds the first unclaimed number, for one reader at a time."""
        first, known = -claim, self._judge.knowledge.clean_runs
        for number, item in enumerate(waiting):
            if number >= first + claim:
                first = int.from_bytes(os.read(turn[0], 8))
                os.write(turn[1], (first + claim).to_bytes(8))
            if number >= first:
                try:
                    result = _Result(work(item), None, self._judge.knowledge)
                except (CannotJudge, UsageError, OSError) as error:
                    result = _Result(None, error, self._judge.knowledge)
                pipe.send((number, result))
                if result.error or result.knowledge.clean_runs > known:
                    break
        pipe.send(None)


def _in_order(pipes: list["Connection"]) -> Iterator[_Result]:
    """It ends early if a worker does."""
    from multiprocessing.connection import wait

    arrived: dict[int, _Result] = {}
    number = 0
    with suppress(EOFError, OSError):
        while pipes:
            ready = wait(pipes)
            for pipe in [pipe for pipe in pipes if pipe in ready]:
                arrived.update([message]) if (message := pipe.recv()) else pipes.remove(pipe)
            while number in arrived:
                yield arrived.pop(number)
                number += 1
