"""Runs explorers side by side, and gathers what they covered."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from harness.backends import backend
from harness.errors import CannotJudge
from harness.search.explorer import Coverage, Explorer, Subject
from harness.targets.choice import Choice
from harness.verdicts import CaseResult, Verdict
from harness.workers import Send, SharedCounter, forked_workers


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
    """Searches until time is up, or until the first failure has been shrunk. `on_run` gets each run's verdict."""
    if "set clocks" not in backend().abilities:
        raise CannotJudge("a search needs the tracer")
    deadline = time.monotonic() + seconds

    def search(number: int, failures: SharedCounter, send: Send) -> None:
        explorer = Explorer(
            subjects=subjects,
            choice=choice,
            seed=seed,
            deadline=deadline,
            claim_failure=lambda: failures.add(1) == 0,
            is_over=lambda: failures.add(0) > 0,
            is_known=is_known,
            on_run=lambda result: send(result.verdict),
        )
        send(explorer.explore(number, workers))

    covered: dict[str, Coverage] = {}
    with SharedCounter() as failures:
        searches = [partial(search, number, failures) for number in range(workers if subjects else 0)]
        with forked_workers(searches) as messages:
            for message in messages:
                if not isinstance(message, dict):
                    on_run(message)
                    continue
                for name, coverage in message.items():
                    covered.setdefault(name, Coverage()).merge(coverage)
    return {name: coverage for name, coverage in covered.items() if coverage.verdicts}
