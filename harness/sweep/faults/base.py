"""A fault yields states, each with how it came about. The sweep judges and groups them in the same way for all."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence, Sized
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import ClassVar, Generic, NamedTuple, TypeVar

from harness.backends.events import Watcher
from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.sweep.budget import Budget, TrialPacer
from harness.sweep.disk.recording import Recording
from harness.sweep.disk.states import CrashState
from harness.sweep.examiner import Examiner
from harness.sweep.explain.evidence import Evidence
from harness.sweep.explain.findings import Example
from harness.sweep.pool import WorkerPool
from harness.sweep.promises import Promise
from harness.sweep.side_runs import run_in_fork
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import CommandRun, Workspace
from harness.verdicts import Violation

Trial = TypeVar("Trial")
"""One way in which the fault can be injected."""
Story = TypeVar("Story")
"""What happened in a trial. It comes back from a worker, so it must pickle."""


class SweepSetting(NamedTuple):
    workspace: Workspace
    clean: CommandRun
    recording: Recording
    examiner: Examiner
    pool: WorkerPool
    budget: Budget


class FaultedState(NamedTuple):
    tree: Tree
    promises: Sequence[Promise]
    how: str
    """How the state came about, such as "after EIO at write notes.txt"."""
    crash: CrashState | None = None
    """It is set if the state was derived from the recording, and is None if a rerun left it."""
    key: Hashable = None
    """States with one key, other than None, are judged once."""
    runs_next: bool = True
    """It is false once the budget for next runs is used up."""
    lost_a_sync: bool = False
    began_damaged: bool = False


class OwnVerdict(NamedTuple):
    violations: Sequence[Violation] = ()
    excuses: Callable[[Problem], bool] = lambda problem: False
    """Whether the caller accepts a removal, as when a line that was printed only in this state explains it."""


OwnChecks = Callable[[FaultedState], OwnVerdict]
"""The caller's own checks of each state, such as a scenario's."""


_SAMPLE_MIN = 10  # If `--minutes` leaves time for fewer states than this, the sweep cannot pass.


class SweepFault(ABC, Generic[Trial, Story]):
    follows_the_recording: ClassVar[bool] = False
    """Whether its positions are those of the recorded calls, which are then the case's timeline."""

    needs_next_runs: ClassVar[bool] = True
    is_done = False
    """A fault sets this when it needs no further trial."""
    extra_watchers: Sequence[Watcher] = ()
    """Further watchers for the run that `inject` makes."""

    def __init__(self, setting: SweepSetting, name: str) -> None:
        self.name = name
        self.setting, self.options, self.examiner = setting, setting.workspace.options, setting.examiner
        self._passed_over, self._is_lopsided = 0, False

    @abstractmethod
    def trials(self, tally: SweepTally) -> Iterable[Trial]:
        """Returns the trials in order.

        It notes any sampling in the tally, or why there are none. A generator must also set `tally.planned`.
        """

    @abstractmethod
    def place(self, trial: Trial) -> tuple[int, str]:
        """Returns the trial's column and row in the report's map of states."""

    @abstractmethod
    def inject(self, trial: Trial) -> tuple[FaultedState, Story] | None:
        """Runs the trial and returns the state that it leaves, or None if the fault never fired."""

    @abstractmethod
    def explain(self, trial: Trial, story: Story, problems: list[Problem]) -> list[Example]:
        """Turns a trial's problems into examples. It is called for every trial in order, even one with no problem."""

    def kind_of(self, trial: Trial) -> Hashable:
        """Returns a key that groups trials, so that each group gets some when there is no time for all."""
        return self.place(trial)[1]

    def problems(self, state: FaultedState, story: Story) -> list[Problem]:
        return self.examiner.problems(
            state.tree, state.promises, another_run=not state.crash, key=state.key, runs_next=state.runs_next
        )

    def conclude(self, tally: SweepTally, missed: list[Trial]) -> None:
        tally.reasons += [f"{len(missed):,} faults never fired"] if missed else []

    def evidence(self, state: FaultedState, story: Story) -> Evidence:
        """Returns the state and the output of the trial itself."""
        return Evidence({"home": state.tree}, {"with no fault, the command": self.setting.clean.outcome})

    def reproduce(self, trial: Trial, problem: Problem, *extra_watchers: Watcher) -> tuple[FaultedState, Story] | None:
        """Runs the trial again, and returns None unless the problem recurs. Call it only under `run_in_fork`."""
        self.extra_watchers = extra_watchers
        injected = self.inject(trial)
        # Paths are compared by their steady names, since a name may be new in each run.
        name = self.examiner.steady_name
        if injected and not injected[0].crash:
            found = ((each.rule, name(each.path)) for each in self.problems(*injected) if not each.doubt)
            return injected if (problem.rule, name(problem.path)) in found else None
        return injected

    def keep(self, trial: Trial, problem: Problem, folder: Path) -> bool | None:
        def write() -> bool:
            if not (injected := self.reproduce(trial, problem)):
                return False
            state, (trees, outputs) = injected[0], self.evidence(*injected)
            if problem.rule != "hang" or state.crash:  # Each hang costs a whole timeout.
                outputs = {
                    **outputs,
                    **self.examiner.outputs(state.tree, state.promises, runs_next=self.needs_next_runs),
                }
            return Evidence(trees, outputs).write(folder, self.setting.workspace.home)

        return run_in_fork(self.setting.workspace, write)

    def _attempt(self, trial: Trial, own_checks: OwnChecks) -> tuple[Story, list[Violation], list[Problem]] | None:
        if not (injected := self.inject(trial)):
            return None
        state, story = injected
        own = own_checks(state)
        problems = [each for each in self.problems(state, story) if not (each.is_removal and own.excuses(each))]
        return story, list(own.violations), problems

    def judged(
        self, trials: Iterable[Trial], own_checks: OwnChecks = lambda state: OwnVerdict()
    ) -> Generator[tuple[Trial, tuple[Story, list[Violation], list[Problem]] | None], None, None]:
        """Judges every trial, in order to test a cure. Raises CannotJudge if the budget runs out first."""
        with closing(self.setting.pool.each(trials, lambda trial: self._attempt(trial, own_checks))) as attempts:
            for attempt in attempts:
                self.setting.budget.require_time()
                yield attempt

    def sweep(self, tally: SweepTally, takes: Callable[[int], bool], own_checks: OwnChecks) -> None:
        """Runs and judges all trials. `takes` picks the positions that belong to this shard."""
        self.sweep_some(tally, takes, own_checks)
        self.note_the_budget(tally)

    def sweep_some(self, tally: SweepTally, takes: Callable[[int], bool], own_checks: OwnChecks) -> None:
        """Runs and judges the trials that `trials` returns now. A race calls this once for each round."""
        trials, budget, missed = self.trials(tally), self.setting.budget, []
        if isinstance(trials, Sized):
            tally.planned = len(trials)
        own = (each for each in enumerate(trials) if tally.keeps(takes(self.place(each[1])[0])))
        pace: TrialPacer | None = None

        def attempt(numbered: tuple[int, Trial]) -> tuple[bool, tuple[Story, list[Violation], list[Problem]] | None]:
            """Returns whether there was time for the trial, and what it showed."""
            nonlocal pace
            (number, trial), started = numbered, time.monotonic()
            pace, kind = pace or TrialPacer(budget), self.kind_of(trial)
            if not pace.takes(number, tally.planned, kind):
                return False, None
            outcome = self._attempt(trial, own_checks)
            pace.took(kind, time.monotonic() - started)
            return True, outcome

        passed_over = 0
        with closing(self.setting.pool.each(own, attempt)) as attempts:
            for (number, trial), (was_tried, outcome) in attempts:
                if not was_tried and not budget.seconds_left:
                    passed_over += max(tally.planned - number, 1)
                    break
                if not was_tried:
                    passed_over += 1
                elif outcome is None:
                    missed.append(trial)
                else:
                    story, violations, problems = outcome
                    examples = self.explain(trial, story, tally.certain(problems))
                    for example in examples:
                        example.keep = partial(self.keep, trial, example.problem)
                    tally.add(*self.place(trial), [*examples, *violations])
                    self.may_go_on(trial, story)
                tally.reach(number + 1)
                if self.is_done:
                    break
        # A race's later rounds only add to the sample, so the first one that is cut decides whether it is fair.
        if passed_over and not self._passed_over:
            self._is_lopsided = tally.reached < tally.planned / 2
        self._passed_over += passed_over
        self.conclude(tally, missed)

    def note_the_budget(self, tally: SweepTally) -> None:
        if not self._passed_over:
            return
        judged, minutes = len(tally.states), self.setting.budget.minutes
        words = f"--minutes {minutes:g} left time for {judged:,} of {judged + self._passed_over:,} states"
        if judged < _SAMPLE_MIN or self._is_lopsided:
            why = "they are too few" if judged < _SAMPLE_MIN else "they all come from the first half"
            tally.reasons.append(f"{words}, which is no fair sample, since {why}; give it more time")
        else:
            tally.sample = f"{tally.sample}; {words}" if tally.sample else f"sampled: {words}"

    def may_go_on(self, trial: Trial, story: Story) -> None:
        """Raises CannotJudge to end the sweep early."""
        return
