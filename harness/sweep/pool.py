"""Judges states on several cores, with the same results in the same order as on one.

Each worker is a fork. It goes through the same states as its parent, and judges those that it is the first to claim.
"""

import shutil
import tempfile
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge, UsageError
from harness.sweep.examiner import Examiner, ExaminerProgress
from harness.sweep.workspace import Workspace
from harness.workers import Send, SharedCounter, WorkerDied, forked_workers

T = TypeVar("T")
R = TypeVar("R")

_ALONE_SECONDS = 0.1  # A shorter sweep is over before workers would have paid for themselves.
_CLAIM_SECONDS = 0.02
_WORTH_SHARING = 2  # Workers are used only if judging a state takes this many times as long as deriving it.
_COPIES_EACH = 3


class _Result(NamedTuple):
    value: Any
    error: Exception | None
    knowledge: ExaminerProgress


class WorkerPool:
    def __init__(self, workspace: Workspace, examiner: Examiner, workers: int) -> None:
        self._scratch, self._examiner, self._workers = workspace.scratch, examiner, workers
        self._alone_seconds = max(_ALONE_SECONDS, workspace.copying_seconds * _WORTH_SHARING)
        if workers > 1:
            size = sum(node.content.stored_bytes for node in workspace.before.values())
            self._workers = min(workers, shutil.disk_usage(self._scratch).free // (_COPIES_EACH * size + 1))

    def each(self, items: Iterable[T], work: Callable[[T], R]) -> Generator[tuple[T, R], None, None]:
        """Yields each item with its result, which must pickle. Close the generator before running anything else."""
        waiting, deriving, worked, count = iter(items), 0.0, 0.0, 0
        while True:
            started = time.monotonic()
            if not (taken := list(islice(waiting, 1))):
                return
            (item,), derived = taken, time.monotonic()
            deriving += derived - started
            if self._workers > 1 and worked >= max(self._alone_seconds, deriving * _WORTH_SHARING):
                claim = max(int(_CLAIM_SECONDS * count / worked), 1) if worked else 1
                waiting = yield from self._shared(chain(taken, waiting), work, claim)
                continue
            result = work(item)
            worked, count = worked + time.monotonic() - derived, count + 1
            yield item, result

    def _shared(
        self, waiting: Iterator[T], work: Callable[[T], R], claim: int
    ) -> Generator[tuple[T, R], None, Iterator[T]]:
        """Yields results from the workers.

        If one has made a new clean run, it returns the rest, to be judged with that run.
        """
        with ExitStack() as stack:
            results = self._start(stack, partial(self._serve, waiting, work, claim))
            for item in waiting:
                if (result := next(results, None)) is None:
                    self._workers = 1  # The workers could not start here, or one was killed.
                    return chain([item], waiting)
                if result.error:
                    raise result.error
                if has_learned := result.knowledge.clean_runs > self._examiner.knowledge.clean_runs:
                    stack.close()
                self._examiner.catch_up(result.knowledge)
                yield item, result.value
                if has_learned:
                    break
        return waiting

    def _start(self, stack: ExitStack, serve: Callable[[SharedCounter, Send], None]) -> Iterator[_Result]:
        unclaimed = stack.enter_context(SharedCounter())

        def job(own_scratch: Path, send: Send) -> None:
            try:
                backend().isolated_worker(partial(serve, unclaimed, send), self._scratch, own_scratch)
            except CannotJudge:
                send(None)

        folders = [Path(tempfile.mkdtemp(dir=self._scratch)) for _ in range(self._workers)]
        for folder in folders:
            stack.callback(remove_tree, folder)
        return _in_order(stack.enter_context(forked_workers(partial(job, folder) for folder in folders)))

    def _serve(
        self, waiting: Iterator[T], work: Callable[[T], R], claim: int, unclaimed: SharedCounter, send: Send
    ) -> None:
        """Runs in a worker, which claims `claim` items at a time. `unclaimed` is the number of the first free one."""
        first, known = -claim, self._examiner.knowledge.clean_runs
        for number, item in enumerate(waiting):
            if number >= first + claim:
                first = unclaimed.add(claim)
            if number >= first:
                try:
                    result = _Result(work(item), None, self._examiner.knowledge)
                except (CannotJudge, UsageError, OSError) as error:
                    result = _Result(None, error, self._examiner.knowledge)
                send((number, result))
                if result.error or result.knowledge.clean_runs > known:
                    break


def _in_order(messages: Iterator[tuple[int, _Result] | None]) -> Iterator[_Result]:
    """Yields the results in order. It ends early if a worker dies, or sends None to say that it has failed."""
    arrived: dict[int, _Result] = {}
    number = 0
    with suppress(WorkerDied):
        for message in messages:
            if message is None:
                return
            arrived.update([message])
            while number in arrived:
                yield arrived.pop(number)
                number += 1
