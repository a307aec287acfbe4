"""What errors and signals share: one rerun for each call on the home, and each fault that the call can take."""

import time
from abc import abstractmethod
from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from harness.backends.events import Call
from harness.errors import CannotJudge
from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.state.wording import counted, listed
from harness.sweep.disk.replay import tree_after_failed_syncs
from harness.sweep.explain.cures import cure_for_error
from harness.sweep.explain.evidence import Evidence
from harness.sweep.explain.findings import Example, Trace
from harness.sweep.explain.listing import on_disk
from harness.sweep.faults.base import FaultedState, SweepFault, SweepSetting
from harness.sweep.faults.harmful_calls import DestructiveCallWatcher, InjectedCallLine
from harness.sweep.faults.points import Point, PointInjector, PointLister, sample_points
from harness.sweep.promises import EXIT, Promise
from harness.sweep.side_runs import find_lines_in_fork
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import CommandRun

_HANGS_MAX = 3  # Each costs a whole timeout.
_SLOWDOWN_MAX, _PATIENCE_SECONDS = 20, 30  # A rerun may rightly wait and retry.


class _Trial(NamedTuple):
    number: int
    point: Point


class Rerun(NamedTuple):
    point: Point
    """The point, with the path that this run used."""
    run: CommandRun


class RerunFault(SweepFault[_Trial, Rerun]):
    injector: ClassVar[type[PointInjector]]
    noun: ClassVar[str]
    """The word for its trials in messages, such as "errors"."""

    def __init__(self, setting: SweepSetting, name: str) -> None:
        super().__init__(setting, name)
        self._workspace, self._seconds = setting.workspace, self.options.timeout
        self._fired: set[tuple[str, str, str]] = set()
        self._hangs = self._total = 0

    @abstractmethod
    def claims(self, run: CommandRun) -> list[Promise]:
        """Returns the promises that a rerun must keep."""

    @abstractmethod
    def cause(self, story: Rerun, problem: Problem) -> str: ...

    @abstractmethod
    def event(self, point: Point) -> str:
        """Describes what happens to the call, such as "fails with EIO"."""

    def ways(self, call: Call, path: str) -> tuple[str, ...]:
        return self.injector.ways(call, path)

    def loses_a_sync(self, point: Point) -> bool:
        return False

    def trials(self, tally: SweepTally) -> list[_Trial]:
        workspace, seed = self._workspace, self.options.seed
        if self.setting.clean.outcome.left_running:
            return []
        workspace.materialize(workspace.before)
        workspace.release_command()
        lister, started = PointLister(workspace, self.ways), time.monotonic()
        workspace.require_clean(workspace.run_once(lister, fork="rerun").outcome)
        self._seconds = min(self._seconds, _PATIENCE_SECONDS + _SLOWDOWN_MAX * (time.monotonic() - started))
        points = sample_points(lister.points, self.options.limit_for(self.name), seed)
        self._total = len(points)
        tally.notes += workspace.notes
        if not points:
            tally.reasons.append(f"the command made no call on the home that {self.noun} can strike")
        if len(points) < len(lister.points):
            tally.sample = f"sampled {len(points):,} of {len(lister.points):,} {self.noun}, by seed {seed}"
        return [_Trial(number, point) for number, point in enumerate(points, 1)]

    def place(self, trial: _Trial) -> tuple[int, str]:
        return trial.number, trial.point.variant

    def inject(self, trial: _Trial) -> tuple[FaultedState, Rerun] | None:
        point, run, tree = self._rerun(trial.point)
        if not point:
            return None
        state = FaultedState(tree, self.claims(run), f"after {point}", lost_a_sync=self.loses_a_sync(point))
        return state, Rerun(point, run._replace(recording=None))

    def problems(self, state: FaultedState, story: Rerun) -> list[Problem]:
        if story.run.outcome.status is None:
            return [Problem("hang", "", "the command did not end")]
        return super().problems(state, story)

    def may_go_on(self, trial: _Trial, story: Rerun) -> None:
        self._hangs += story.run.outcome.status is None or story.run.outcome.left_running
        if self._hangs == _HANGS_MAX:
            place = f"fault {trial.number} of {self._total}"
            raise CannotJudge(f"stopped after {self._hangs} reruns that did not end, at {place}")

    def conclude(self, tally: SweepTally, missed: list[_Trial]) -> None:
        points = [point for _, point in missed if not self._workspace.has_varying_calls(point.path)]
        if never := [str(point) for point in points if point.kind not in self._fired]:
            tally.reasons.append(f"{counted(len(never), 'fault')} never fired: {listed(never)}")
        elif points:
            tally.notes.append(
                f"{counted(len(points), 'rerun')} made fewer calls of a kind, and ended before the fault"
            )

    def _rerun(
        self, point: Point, *, stops: bool = False, may_fork: bool = True
    ) -> tuple[Point | None, CommandRun, Tree]:
        workspace = self._workspace
        workspace.materialize(workspace.before)
        injector = self.injector(workspace, point, stops=stops)
        run = workspace.run_once(
            *self.extra_watchers,
            injector,
            seconds=self._seconds,
            record=self.loses_a_sync(point),
            fork="rerun" if may_fork else None,
        )
        if run.was_forked and not injector.fired:
            # A fork can take another path if a deadline that was set at its start has passed, so try a fresh start.
            return self._rerun(point, stops=stops, may_fork=False)
        if 0 < injector.calls_made < point.nth:
            # A pipeline, say, splits its data into a different number of calls in each run, so take this run's last.
            return self._rerun(point._replace(nth=injector.calls_made), stops=stops, may_fork=False)
        if run.recording and run.recording.unaccounted:
            raise CannotJudge(run.recording.unaccounted[0])
        return injector.fired, run, tree_after_failed_syncs(run.recording) if run.recording else workspace.read()

    def explain(self, trial: _Trial, story: Rerun, problems: list[Problem]) -> list[Example]:
        self._fired.add(trial.point.kind)
        return [self._example(story, trial.number, problem) for problem in problems]

    def evidence(self, state: FaultedState, story: Rerun) -> Evidence:
        return Evidence({"home": state.tree}, {"the command": story.run.outcome})

    def _trace(self, trial: _Trial, problem: Problem, cause: str, calls: list[str]) -> Trace | None:
        injected_call = InjectedCallLine(self._workspace, trial.point, self.injector.ways)
        destruction = DestructiveCallWatcher(self._workspace, problem.path)
        if problem.rule == "hang":  # Reproducing a hang would cost a whole timeout.
            self.extra_watchers = [injected_call]
            self._rerun(trial.point, stops=True)
        elif not self.reproduce(trial, problem, injected_call, destruction):
            return None
        return destruction.trace(
            calls, injected_call.line, blames_the_injected_call=not cause.endswith("-leaves-damage")
        )

    def _example(self, story: Rerun, number: int, problem: Problem) -> Example:
        (point, run), before = story, self._workspace.before

        def shows(state: Tree, promises: list[Promise]) -> bool:
            found = self.examiner.problems(state, promises, another_run=True)
            return any(not each.doubt and each.path == problem.path for each in found)

        def shows_if_stopped() -> bool:
            fired, stopped, state = self._rerun(point, stops=True)
            return not fired or shows(state, stopped.promises)

        def shows_if_undone() -> bool:
            if not problem.path or not (old := before.get(problem.path)):
                return True
            fired, again, tree = self._rerun(point)
            recurs = fired and shows(tree, self.claims(again))
            return not recurs or shows({**tree, problem.path: old}, again.promises)

        def files_left() -> tuple[str, ...]:
            fired, again, tree = self._rerun(point)
            recurs = fired and shows(tree, self.claims(again))
            return on_disk(problem.path, tree, before, {}) if recurs else ()

        outcome, swallowed = run.outcome, EXIT in self.claims(run)
        cause, is_a_database = self.cause(story, problem), problem.path in self.examiner.files.references.databases
        which = f"{point.op} number {point.nth} on {point.file or 'a new name'}"
        calls = [f"{point.op} {point.path} {self.event(point)} ({which})"]
        calls = [f"{'':>5}  {call}" for call in (*calls, *outcome.quoted_output(2), f"the command {outcome.ending()}")]
        trace = partial(self._trace, _Trial(number, point), problem, cause, calls)
        files: Callable[[], tuple[str, ...]] = tuple if problem.rule == "hang" else files_left
        return Example(
            cause=cause,
            path=problem.path,
            name=self.examiner.steady_name(problem.path),
            problem=problem,
            message=problem.sentence(str(point)) + (", yet the command exited 0" if swallowed else ""),
            calls=calls,
            trace=partial(find_lines_in_fork, self._workspace, trace),
            position=number,
            on_disk=files,
            complexity=problem.rule == "incomplete",
            kind="exit-status" if problem.rule == "incomplete" else None,
            cure=partial(
                cure_for_error,
                cause,
                problem.path,
                self.setting.recording,
                is_a_database,
                shows_if_stopped,
                shows_if_undone,
            ),
        )
