"""Runs explorers side by side, and gathers what they covered."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import multiprocess
from multiprocess.connection import wait

from harness.backends import backend
from harness.errors import CannotJudge
from harness.search.explorer import Coverage, Explorer, Subject
from harness.targets.choice import Choice
from harness.verdicts import CaseResult, Verdict


def explore(
    subjects: Sequence[Subject],
    choice: Choice,
    *,
    seed: int,
    seconds: float,
    workers: int,
    is_known: Callable[[CaseResult], bool],
    on_run: Callable[[Verdict], None],
) -> dict[str, Coverage]:
    """Ends when time is up, or once the first failure has been shrunk. `on_run` gets each run's verdict."""
    context = multiprocess.get_context("fork")
    found, deadline = context.Value("b", False), time.monotonic() + seconds

    def claim_failure() -> bool:
        with found.get_lock():
            was_first, found.value = not found.value, True
        return bool(was_first)

    def work(number: int, pipe: Any) -> None:
        backend().end_with_parent()
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # The controller passes it on, once.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        explorer = Explorer(
            subjects=subjects,
            choice=choice,
            seed=seed,
            deadline=deadline,
            claim_failure=claim_failure,
            is_over=lambda: bool(found.value),
            is_known=is_known,
            on_run=lambda result: pipe.send(result.verdict),
        )
        with suppress(KeyboardInterrupt):
            pipe.send(explorer.explore(number, workers))

    children = {}
    try:
        for number in range(workers if subjects else 0):
            reader, writer = context.Pipe(duplex=False)
            children[reader] = context.Process(target=work, args=(number, writer))
            children[reader].start()
            writer.close()
        return _gather(list(children), on_run)
    finally:
        for child in children.values():
            child.terminate()
            child.join()


def _gather(pipes: list[Any], on_run: Callable[[Verdict], None]) -> dict[str, Coverage]:
    covered: dict[str, Coverage] = {}
    while pipes:
        for pipe in wait(pipes):
            try:
                message = pipe.recv()
            except EOFError:
                raise CannotJudge("a worker died during the search") from None
            if isinstance(message, dict):
                pipes.remove(pipe)
                for name, coverage in message.items():
                    covered.setdefault(name, Coverage()).merge(coverage)
            else:
                on_run(message)
    return {name: coverage for name, coverage in covered.items() if coverage.verdicts}
