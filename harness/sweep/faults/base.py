"""A fault yields states, each with how it came about. The sweep judges and groups them in the same way for all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Hashable, Iterable, Sequence
from contextlib import closing
from typing import ClassVar, Generic, NamedTuple, TypeVar

from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.sweep.disk.recording import Recording
from harness.sweep.disk.states import CrashState
from harness.sweep.examiner import Examiner
from harness.sweep.explain.findings import Example
from harness.sweep.pool import WorkerPool
from harness.sweep.promises import Promise
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import Performance, Workspace
from harness.verdicts import Violation

Trial = TypeVar("Trial")
"""One way in which the fault can strike."""
Story = TypeVar("Story")
"""What happened in a trial. It comes back from a worker, so it must pickle."""


class Setting(NamedTuple):
    workspace: Workspace
    clean: Performance
    recording: Recording
    examiner: Examiner
    pool: WorkerPool


class State(NamedTuple):
    tree: Tree
    promises: Sequence[Promise]
    how: str
    """Such as "after EIO at write notes.txt"."""
    crash: CrashState | None = None
    """Set if it was derived from the recording. Otherwise it is what another run left."""
    key: Hashable = None
    """States with one key, other than None, are judged once."""
    runs_next: bool = True
    """False past the budget for next runs."""
    lost_a_sync: bool = False


OwnChecks = Callable[[State], list[Violation]]
"""A caller's own look at each state, such as a scenario's checks."""


class Fault(ABC, Generic[Trial, Story]):
    follows_the_recording: ClassVar[bool] = False
    """Whether its positions are those of the recorded calls, which are then the case's timeline."""

    def __init__(self, setting: Setting) -> None:
        self.setting, self.options, self.examiner = setting, setting.workspace.options, setting.examiner

    @abstractmethod
    def trials(self, tally: SweepTally) -> Iterable[Trial]:
        """In order. A sample, or a reason why there are none, goes in the tally."""

    @abstractmethod
    def place(self, trial: Trial) -> tuple[int, str]:
        """Its position and its variant in the map of states."""

    @abstractmethod
    def strike(self, trial: Trial) -> tuple[State, Story] | None:
        """None if the fault never fired."""

    @abstractmethod
    def explain(self, trial: Trial, story: Story, problems: list[Problem]) -> list[Example]:
        """It is called for good states too, in their order."""

    def problems(self, state: State, story: Story) -> list[Problem]:
        return self.examiner.problems(
            state.tree, state.promises, another_run=not state.crash, key=state.key, runs_next=state.runs_next
        )

    def conclude(self, tally: SweepTally, missed: list[Trial]) -> None:
        tally.reasons += [f"{len(missed):,} faults never fired"] if missed else []

    def judged(
        self, trials: Iterable[Trial], own_checks: OwnChecks = lambda state: []
    ) -> Generator[tuple[Trial, tuple[Story, list[Violation], list[Problem]] | None], None, None]:
        def attempt(trial: Trial) -> tuple[Story, list[Violation], list[Problem]] | None:
            if not (struck := self.strike(trial)):
                return None
            state, story = struck
            return story, own_checks(state), self.problems(state, story)

        with closing(self.setting.pool.each(trials, attempt)) as attempts:
            yield from attempts

    def sweep(self, tally: SweepTally, takes: Callable[[int], bool], own_checks: OwnChecks) -> None:
        """`takes` picks this shard's positions."""
        own, missed = (trial for trial in self.trials(tally) if tally.keeps(takes(self.place(trial)[0]))), []
        with closing(self.judged(own, own_checks)) as attempts:
            for trial, attempt in attempts:
                if attempt is None:
                    missed.append(trial)
                    continue
                story, violations, problems = attempt
                tally.add(*self.place(trial), [*self.explain(trial, story, tally.certain(problems)), *violations])
                self.may_go_on(trial, story)
        self.conclude(tally, missed)

    def may_go_on(self, trial: Trial, story: Story) -> None:
        """Raises CannotJudge to end the sweep early."""
        return
