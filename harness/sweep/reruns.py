"""The errno sweep: one rerun for each call on the home and each way in which the call can fail."""

import time
from collections.abc import Callable
from contextlib import closing
from functools import partial

from harness.backends.events import Call, Decision, Shorten
from harness.errors import CannotJudge
from harness.state.tree import Tree
from harness.state.wording import counted, listed
from harness.sweep.cures import cure_for_error
from harness.sweep.disk.failing import Point, PointFailer, PointLister, sample_points
from harness.sweep.disk.replay import tree_after_failed_syncs
from harness.sweep.findings import Example
from harness.sweep.judge import Judge
from harness.sweep.listing import on_disk
from harness.sweep.pool import WorkerPool
from harness.sweep.problems import Problem
from harness.sweep.promises import EXIT, Promise
from harness.sweep.session import Outcome
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import Performance, Workspace
from harness.verdicts import Violation

_HANGS_MAX = 3  # Each costs a whole timeout.
_SLOWDOWN_MAX, _PATIENCE_SECONDS = 20, 30  # A rerun may rightly wait and retry.


class _Stopper(PointFailer):
    """As if the program gave up as soon as the call had failed."""

    workspace: Workspace

    def before(self, call: Call) -> Decision:
        decision = super().before(call)
        if decision:
            self.workspace.kill_all()
        return None if isinstance(decision, Shorten) else decision


class ErrorSweep:
    def __init__(self, workspace: Workspace, judge: Judge, pool: WorkerPool) -> None:
        self._workspace, self._judge, self._pool, self._options = workspace, judge, pool, workspace.options
        workspace.show(workspace.before)
        lister, started = PointLister(workspace.home, workspace.spares), time.monotonic()
        lister.strikes = workspace.strikes
        self._clean = workspace.perform(lister)
        workspace.require_clean(self._clean.outcome)
        self._seconds = min(self._options.timeout, _PATIENCE_SECONDS + _SLOWDOWN_MAX * (time.monotonic() - started))
        self._all = lister.points

    def run(
        self, tally: SweepTally, takes: Callable[[int], bool], also: Callable[[Point, Tree], list[Violation]]
    ) -> None:
        """`takes` picks this shard's faults by number. `also` is a caller's own look at what each rerun has left."""
        points, seed = (
            sample_points(self._all, self._options.limit_for("errno"), self._options.seed),
            self._options.seed,
        )
        if not points:
            tally.reasons.append("the command made no call on the home, so there is none to fail")
        if len(points) < len(self._all):
            tally.sample = f"sampled {len(points):,} of {len(self._all):,} errors, by seed {seed}"

        def attempt(numbered: tuple[int, Point]) -> tuple[Point, Performance, list[Violation], list[Problem]] | None:
            struck, run, tree = self._rerun(numbered[1], PointFailer)
            return struck and (struck, run._replace(recording=None), also(struck, tree), self._problems(run, tree))

        fired, missed, hangs = set(), [], 0
        own = [(number, point) for number, point in enumerate(points, 1) if tally.keeps(takes(number))]
        with closing(self._pool.each(own, attempt)) as attempts:
            for (number, point), attempted in attempts:
                if not attempted:
                    missed.append(point)
                    continue
                struck, run, others, found = attempted
                fired.add((point.op, point.file, point.error))
                examples = [self._example(struck, number, run, each) for each in tally.certain(found)]
                tally.add(number, point.variant, [*examples, *others])
                hangs += run.outcome.status is None or run.outcome.left_running
                if hangs == _HANGS_MAX:
                    place = f"fault {number} of {len(points)}"
                    raise CannotJudge(f"stopped after {hangs} reruns that did not end, at {place}")
        # A pipeline, say, splits its data into a different number of calls in each run.
        missed = [point for point in missed if not self._workspace.is_unsteady(point.path)]
        if never := [str(point) for point in missed if (point.op, point.file, point.error) not in fired]:
            tally.reasons.append(f"{counted(len(never), 'fault')} never fired: {listed(never)}")
        elif missed:
            tally.notes.append(
                f"{counted(len(missed), 'rerun')} made fewer calls of a kind, and ended before the fault"
            )

    def _rerun(self, point: Point, kind: type[PointFailer]) -> tuple[Point | None, Performance, Tree]:
        workspace = self._workspace
        workspace.show(workspace.before)
        failer = kind(workspace.home, point, workspace.spares)
        failer.strikes = workspace.strikes
        if isinstance(failer, _Stopper):
            failer.workspace = workspace
        run = workspace.perform(failer, seconds=self._seconds, record=point.op == "sync")
        if run.recording and run.recording.unaccounted:
            raise CannotJudge(run.recording.unaccounted[0])
        return failer.fired, run, tree_after_failed_syncs(run.recording) if run.recording else workspace.read()

    def _claims(self, run: Performance) -> list[Promise]:
        return run.promises + [EXIT] * (run.outcome.status == 0 and run.server_end == self._clean.server_end)

    def _problems(self, run: Performance, tree: Tree) -> list[Problem]:
        if run.outcome.status is None:
            return [Problem("hang", "", "the command did not end")]
        return self._judge.problems(tree, self._claims(run), another_run=True)

    def _example(self, point: Point, number: int, run: Performance, problem: Problem) -> Example:
        def shows(state: Tree, promises: list[Promise]) -> bool:
            found = self._judge.problems(state, promises, another_run=True)
            return any(each.certain and each.path == problem.path for each in found)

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
        which = f"{point.op} number {point.nth} on {point.file or 'a new name'}"
        calls = [f"{point.op} {point.path} {'gives' if point.error < 0 else 'fails with'} {point.fault} ({which})"]
        calls += [*outcome.said()[-2:], f"the command {outcome.ending()}"]
        return Example(
            cause=_cause(point, outcome, problem),
            path=problem.path,
            name=self._judge.files.steady_name(problem.path),
            problem=problem,
            when=f"after {point}" + (", yet the command exited 0" if swallowed else ""),
            calls=[f"{'':>5}  {call}" for call in calls],
            position=number,
            on_disk=tuple if problem.rule == "hang" else files_left,
            complexity=problem.rule == "incomplete",
            kind="exit-status" if problem.rule == "incomplete" else None,
            cure=partial(
                cure_for_error, _cause(point, outcome, problem), problem.path, shows_if_stopped, shows_if_built_aside
            ),
        )


def _cause(point: Point, outcome: Outcome, problem: Problem) -> str:
    if problem.rule == "hang":
        return "hangs-after-error"
    if problem.rule == "rerun":
        return "cannot-run-again"
    if outcome.status != 0 and problem.rule != "promise":
        return "error-leaves-damage"
    if point.op in ("stat", "list", "open", "read") and problem.rule not in ("incomplete", "promise"):
        return "unreadable-taken-for-empty"
    return "short-write-ignored" if point.error < 0 else "sync-error-ignored" if point.op == "sync" else "error-ignored"
