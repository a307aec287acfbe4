"""One worker's search. It takes the subjects in turn, with a few drawn plans for each, until time is up."""

import itertools
import json
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from hypothesis import HealthCheck, Phase, Verbosity, given, seed, settings
from hypothesis.strategies import SearchStrategy

from harness.checks.judge import CRASHED
from harness.history import FileEvent, Fired, History, WalSize
from harness.plans import Job
from harness.runner import run_job
from harness.scenario.model import Case
from harness.search.strategies import Data
from harness.targets.choice import Choice, target_file
from harness.verdicts import CaseResult

_SHRINK_SECONDS = 45
# Plans for a subject in each round: a couple, and more once it has been seen to destroy or replace something.
_PLANS_FOR_HARMLESS, _PLANS_FOR_RISKY = 2, 6
_HARMLESS_IN_A_ROUND = 4
_RISKY_CALLS = ("truncate", "rename", "unlink")


@dataclass(frozen=True)
class Subject:
    name: str
    scripts: SearchStrategy[Data]
    is_risky: bool = False


@dataclass
class Coverage:
    """What was tried for one subject."""

    verdicts: Counter[str] = field(default_factory=Counter)
    events: Counter[str] = field(default_factory=Counter)
    reasons: Counter[str] = field(default_factory=Counter)
    own_failures: Counter[str] = field(default_factory=Counter)
    """Why the harness itself failed. A drawn plan that merely makes no sense is excused, and is not counted here."""
    failure: tuple[Job, CaseResult] | None = None

    def merge(self, other: "Coverage") -> None:
        self.verdicts += other.verdicts
        self.events += other.events
        self.reasons += other.reasons
        self.own_failures += other.own_failures
        self.failure = min(filter(None, (self.failure, other.failure)), key=_size, default=None)


def _size(failure: tuple[Job, CaseResult]) -> int:
    return len(json.dumps(failure[0].case.document))


class _Stop(BaseException):
    """Ends the search. It is not an Exception, which Hypothesis would take for a failing plan."""


class _Failed(Exception):
    pass


@dataclass(kw_only=True)
class Explorer:
    subjects: Sequence[Subject]
    choice: Choice
    seed: int
    deadline: float
    """When to stop, by `time.monotonic`."""
    claim_failure: Callable[[], bool]
    """Returns True for the one worker that gets to shrink its failure."""
    is_over: Callable[[], bool]
    is_known: Callable[[CaseResult], bool]
    on_run: Callable[[CaseResult], None]
    _coverage: dict[str, Coverage] = field(default_factory=dict)
    _outcomes: dict[str, set[tuple[str, str]]] = field(default_factory=dict)
    _hunted: tuple[str, str] | None = None

    def explore(self, worker: int, workers: int) -> dict[str, Coverage]:
        with suppress(_Stop):
            for subject, draw_seed in self._turns(worker, workers):
                self._search(subject, draw_seed)
        return self._coverage

    def _turns(self, worker: int, workers: int) -> Iterator[tuple[Subject, str]]:
        """Yields subjects in rounds, each with all risky ones and a few others. Workers start apart, to cover more."""
        risky = [subject for subject in self.subjects if subject.is_risky]
        others = [subject for subject in self.subjects if not subject.is_risky]
        start = worker * len(risky) // workers
        harmless = itertools.cycle(others[worker::workers] or others)
        for number in itertools.count():
            turns = [*risky[start:], *risky[:start], *itertools.islice(harmless, _HARMLESS_IN_A_ROUND)]
            for place, subject in enumerate(turns):
                yield subject, f"{self.seed} {worker} {number} {place}"

    def _search(self, subject: Subject, draw_seed: str) -> None:
        coverage = self._coverage.setdefault(subject.name, Coverage())
        is_risky = subject.is_risky or coverage.events["destructive calls"]
        # We pass every setting, since under CI Hypothesis's defaults would draw the same plans in every run.
        options = settings(
            settings.get_profile("default"),
            max_examples=1 + (_PLANS_FOR_RISKY if is_risky else _PLANS_FOR_HARMLESS),
            phases=(Phase.generate, Phase.shrink),
            database=None,
            deadline=None,
            derandomize=False,
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
            verbosity=Verbosity.quiet,
        )

        @seed(draw_seed)
        @options
        @given(subject.scripts)
        def attempt(script: Data) -> None:
            if self._fails(subject, script, coverage):
                raise _Failed

        try:
            attempt()
        except _Failed:
            raise _Stop from None

    def _fails(self, subject: Subject, script: Data, coverage: Coverage) -> bool:
        """Runs a plan.

        While shrinking, only the same kind and cause count, so that the plan keeps its original failure.
        """
        if time.monotonic() > self.deadline or (self._hunted is None and self.is_over()):
            raise _Stop
        key = json.dumps(script, sort_keys=True)
        if key in self._outcomes:
            return self._hunted in self._outcomes[key]
        case = Case(
            id=f"explore[{subject.name}]",
            scenario="explore",
            about="",
            origin="",
            cell={},
            tier="nightly",
            document=script,
        )
        job = Job(case=case, choice=self.choice, seed=self.seed)
        result = _run(job, coverage)
        causes = [] if self.is_known(result) else [(each.kind, each.cause) for each in result.violations]
        self._outcomes[key] = set(causes)
        self.on_run(result)
        if causes and self._hunted is None:
            if not self.claim_failure():
                raise _Stop
            self._hunted, self.deadline = causes[0], min(self.deadline, time.monotonic() + _SHRINK_SECONDS)
        if self._hunted in causes:
            coverage.merge(Coverage(failure=(job, result)))
        return self._hunted in causes


def _run(job: Job, coverage: Coverage) -> CaseResult:
    events = Counter[str]()
    result = run_job(
        job, forgiving=True, inspect=partial(_count_events, events, target_file(job.choice.target).database)
    )
    was_judged = len(events) > 0  # Any history gives some counts, even if they are 0.
    coverage.events += events
    coverage.verdicts[result.verdict] += 1
    if result.verdict == "unknown":
        coverage.reasons.update(result.reasons[:1])
        coverage.own_failures.update(each for each in result.reasons if not was_judged or each.startswith(CRASHED))
    return result


def _count_events(events: Counter[str], database: str, history: History) -> None:
    files = list(history.of(FileEvent))
    events["switches"] += sum(each.text.startswith("gives way") for each in files)
    events["faults that fired"] += len({each.name for each in history.of(Fired) if " " in each.name})
    on_database = sum(each.text.startswith(_RISKY_CALLS) and each.text.endswith(f" {database}") for each in files)
    events["destructive calls"] += on_database + sum(each.cause == "truncate" for each in history.of(WalSize))
