"""One rerun for each call on the home and each way in which the call can fail."""

import time
from functools import partial
from typing import NamedTuple

from harness.backends.events import Call, Decision, Shorten
from harness.errors import CannotJudge
from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.state.wording import counted, listed
from harness.sweep.disk.failing import Point, PointFailer, PointLister, sample_points
from harness.sweep.disk.replay import tree_after_failed_syncs
from harness.sweep.explain.cures import cure_for_error
from harness.sweep.explain.findings import Example
from harness.sweep.explain.listing import on_disk
from harness.sweep.faults.base import FaultedState, SweepFault, SweepSetting
from harness.sweep.promises import EXIT, Promise
from harness.sweep.session import Outcome
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import Performance, Workspace

_HANGS_MAX = 3  # Each costs a whole timeout.
_SLOWDOWN_MAX, _PATIENCE_SECONDS = 20, 30  # A rerun may rightly wait and retry.


class _Trial(NamedTuple):
    number: int
    point: Point


class _Rerun(NamedTuple):
    point: Point
    """With the path that this run used."""
    run: Performance


class _Stopper(PointFailer):
    """As if the program gave up as soon as the call had failed."""

    workspace: Workspace

    def before(self, call: Call) -> Decision:
        decision = super().before(call)
        if decision:
            self.workspace.kill_all()
        return None if isinstance(decision, Shorten) else decision


class FailedCall(SweepFault[_Trial, _Rerun]):
    def __init__(self, setting: SweepSetting) -> None:
        super().__init__(setting)
        self._workspace, self._seconds = setting.workspace, self.options.timeout
        self._fired: set[tuple[str, str, int]] = set()
        self._hangs = self._total = 0

    def trials(self, tally: SweepTally) -> list[_Trial]:
        workspace, seed = self._workspace, self.options.seed
        if self.setting.clean.outcome.left_running:
            return []
        workspace.show(workspace.before)
        workspace.release_command()
        lister, started = PointLister(workspace.home, workspace.spares), time.monotonic()
        lister.strikes = workspace.strikes
        workspace.require_clean(workspace.perform(lister, may_fork=True).outcome)
        self._seconds = min(self._seconds, _PATIENCE_SECONDS + _SLOWDOWN_MAX * (time.monotonic() - started))
        points = sample_points(lister.points, self.options.limit_for("errno"), seed)
        self._total = len(points)
        if not points:
            tally.reasons.append("the command made no call on the home, so there is none to fail")
        if len(points) < len(lister.points):
            tally.sample = f"sampled {len(points):,} of {len(lister.points):,} errors, by seed {seed}"
        return [_Trial(number, point) for number, point in enumerate(points, 1)]

    def place(self, trial: _Trial) -> tuple[int, str]:
        return trial.number, trial.point.variant

    def strike(self, trial: _Trial) -> tuple[FaultedState, _Rerun] | None:
        point, run, tree = self._rerun(trial.point, PointFailer)
        if not point:
            return None
        state = FaultedState(tree, self._claims(run), f"after {point}", lost_a_sync=point.op == "sync")
        return state, _Rerun(point, run._replace(recording=None))

    def problems(self, state: FaultedState, story: _Rerun) -> list[Problem]:
        if story.run.outcome.status is None:
            return [Problem("hang", "", "the command did not end")]
        return super().problems(state, story)

    def may_go_on(self, trial: _Trial, story: _Rerun) -> None:
        self._hangs += story.run.outcome.status is None or story.run.outcome.left_running
        if self._hangs == _HANGS_MAX:
            place = f"fault {trial.number} of {self._total}"
            raise CannotJudge(f"stopped after {self._hangs} reruns that did not end, at {place}")

    def conclude(self, tally: SweepTally, missed: list[_Trial]) -> None:
        tally.covered["the exit status"] = None
        # A pipeline, say, splits its data into a different number of calls in each run.
        points = [point for _, point in missed if not self._workspace.is_unsteady(point.path)]
        if never := [str(point) for point in points if (point.op, point.file, point.error) not in self._fired]:
            tally.reasons.append(f"{counted(len(never), 'fault')} never fired: {listed(never)}")
        elif points:
            tally.notes.append(
                f"{counted(len(points), 'rerun')} made fewer calls of a kind, and ended before the fault"
            )

    def _rerun(
        self, point: Point, kind: type[PointFailer], *, may_fork: bool = True
    ) -> tuple[Point | None, Performance, Tree]:
        workspace = self._workspace
        workspace.show(workspace.before)
        failer = kind(workspace.home, point, workspace.spares)
        failer.strikes = workspace.strikes
        if isinstance(failer, _Stopper):
            failer.workspace = workspace
        run = workspace.perform(failer, seconds=self._seconds, record=point.op == "sync", may_fork=may_fork)
        if run.was_forked and not failer.fired:
            # A fork may have found a deadline passed that the program set itself as it started.
            return self._rerun(point, kind, may_fork=False)
        if run.recording and run.recording.unaccounted:
            raise CannotJudge(run.recording.unaccounted[0])
        return failer.fired, run, tree_after_failed_syncs(run.recording) if run.recording else workspace.read()

    def _claims(self, run: Performance) -> list[Promise]:
        return run.promises + [EXIT] * (run.outcome.status == 0 and run.server_end == self.setting.clean.server_end)

    def explain(self, trial: _Trial, story: _Rerun, problems: list[Problem]) -> list[Example]:
        self._fired.add((trial.point.op, trial.point.file, trial.point.error))
        return [self._example(story.point, trial.number, story.run, problem) for problem in problems]

    def _example(self, point: Point, number: int, run: Performance, problem: Problem) -> Example:
        def shows(state: Tree, promises: list[Promise]) -> bool:
            found = self.examiner.problems(state, promises, another_run=True)
            return any(not each.doubt and each.path == problem.path for each in found)

        def shows_if_stopped() -> bool:
            struck, stopped, state = self._rerun(point, _Stopper)
            return not struck or shows(state, stopped.promises)

        def shows_if_built_aside() -> bool:
            if not problem.path or not (old := self._workspace.before.get(problem.path)):
                return True
            struck, again, tree = self._rerun(point, PointFailer)
            recurs = struck and shows(tree, self._claims(again))
            return not recurs or shows({**tree, problem.path: old}, again.promises)

        def files_left() -> tuple[str, ...]:
            struck, again, tree = self._rerun(point, PointFailer)
            recurs = struck and shows(tree, self._claims(again))
            return on_disk(problem.path, tree, self._workspace.before, {}) if recurs else ()

        outcome, swallowed = run.outcome, EXIT in self._claims(run)
        cause, is_a_database = _cause(point, outcome, problem), problem.path in self.examiner.files.references.databases
        which = f"{point.op} number {point.nth} on {point.file or 'a new name'}"
        calls = [f"{point.op} {point.path} {'gives' if point.error < 0 else 'fails with'} {point.fault} ({which})"]
        calls += [*outcome.said()[-2:], f"the command {outcome.ending()}"]
        return Example(
            cause=cause,
            path=problem.path,
            name=self.examiner.steady_name(problem.path),
            problem=problem,
            message=problem.sentence(str(point)) + (", yet the command exited 0" if swallowed else ""),
            calls=[f"{'':>5}  {call}" for call in calls],
            position=number,
            on_disk=tuple if problem.rule == "hang" else files_left,
            complexity=problem.rule == "incomplete",
            kind="exit-status" if problem.rule == "incomplete" else None,
            cure=partial(cure_for_error, cause, problem.path, is_a_database, shows_if_stopped, shows_if_built_aside),
        )


def _cause(point: Point, outcome: Outcome, problem: Problem) -> str:
    if problem.rule == "hang":
        return "hangs-after-error"
    if problem.rule in ("stuck", "lost-by-next-run"):
        return "cannot-run-again"
    if outcome.status != 0 and problem.rule != "promise":
        return "error-leaves-damage"
    if point.op in ("stat", "list", "open", "read") and problem.rule not in ("incomplete", "promise"):
        return "unreadable-taken-for-empty"
    return "short-write-ignored" if point.error < 0 else "sync-error-ignored" if point.op == "sync" else "error-ignored"


FAULT = FailedCall
