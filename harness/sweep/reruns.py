"""The errno sweep: one rerun for each call on the home and each error that the call can return."""

import errno
import time

from harness.errors import CannotJudge
from harness.sweep.disk.failing import Point, PointFailer, PointLister, sample_points
from harness.sweep.disk.replay import tree_after_failed_syncs
from harness.sweep.findings import Example
from harness.sweep.judge import Judge
from harness.sweep.judgement import Problem
from harness.sweep.options import Options
from harness.sweep.tally import SweepTally
from harness.sweep.wording import counted, listed
from harness.sweep.workspace import Outcome, Workspace

_HANGS_MAX = 3  # Each costs a whole timeout.
_SLOWDOWN_MAX, _PATIENCE_SECONDS = 20, 30  # A rerun may rightly wait and retry.


def sweep_errors(options: Options, workspace: Workspace, judge: Judge, tally: SweepTally) -> None:
    workspace.show(workspace.before)
    lister, started = PointLister(workspace.home), time.monotonic()
    if (outcome := workspace.run(options.command, options.timeout, lister)).status != 0:
        raise CannotJudge(f"a second clean run {outcome.ending()}")
    seconds = min(options.timeout, _PATIENCE_SECONDS + _SLOWDOWN_MAX * (time.monotonic() - started))
    points = sample_points(lister.points, options.limit_for("errno"), options.seed)
    if not points:
        tally.reasons.append("the command made no call on the home, so there is none to fail")
    if len(points) < len(lister.points):
        tally.notes.append(f"sampled {len(points):,} of {len(lister.points):,} errors, by seed {options.seed}")
    fired, missed, hangs = set(), [], 0
    for number, point in enumerate(points, 1):
        workspace.show(workspace.before)
        failer = PointFailer(workspace.home, point)
        recording = options.ignoring() if point.op == "sync" else None
        outcome = workspace.run(options.command, seconds, failer, recording=recording)
        if not failer.fired:
            missed.append(point)
            continue
        fired.add((point.op, point.file, point.error))
        for problem in _problems(outcome, workspace, judge):
            example = _example(failer.fired, number, outcome, problem)
            tally.findings.add(len(tally.states), judge.judgement.steady_name(example.path), example)
        tally.states.append((number, errno.errorcode[point.error]))
        hangs += outcome.status is None or outcome.left_running
        if hangs == _HANGS_MAX:
            raise CannotJudge(f"stopped after {hangs} reruns that did not end, at fault {number} of {len(points)}")
    # A pipeline, say, splits its data into a different number of calls in each run.
    if never := [str(point) for point in missed if (point.op, point.file, point.error) not in fired]:
        tally.reasons.append(f"{counted(len(never), 'fault')} never fired: {listed(never)}")
    elif missed:
        tally.notes.append(f"{counted(len(missed), 'rerun')} made fewer calls of a kind, and ended before the fault")


def _problems(outcome: Outcome, workspace: Workspace, judge: Judge) -> list[Problem]:
    if outcome.status is None:
        return [Problem("hang", "", "the command did not end")]
    if not outcome.recorder:
        return judge.problems(workspace.read(), complete=outcome.status == 0, rerun=True)
    recording = outcome.recorder.finish()
    if recording.unaccounted:
        raise CannotJudge(recording.unaccounted[0])
    return judge.problems(tree_after_failed_syncs(recording), complete=outcome.status == 0, rerun=True)


def _example(point: Point, number: int, outcome: Outcome, problem: Problem) -> Example:
    if problem.rule == "hang":
        cause = "hangs-after-error"
    elif outcome.status != 0:
        cause = "error-leaves-damage"
    elif point.op in ("stat", "list", "open", "read") and problem.rule != "incomplete":
        cause = "unreadable-taken-for-empty"
    else:
        cause = "sync-error-ignored" if point.op == "sync" else "error-ignored"
    which = f"{point.op} number {point.nth} on {point.file or 'a new name'}"
    calls = [f"{'':>5}  {point.op} {point.path} fails with {errno.errorcode[point.error]} ({which})"]
    calls += [f"{'':>5}  it said: {line}" for line in outcome.last_lines()[-2:]]
    return Example(
        cause=cause,
        path=problem.path,
        problem=problem,
        when=f"after {point}" + (", yet the command exited 0" if outcome.status == 0 else ""),
        calls=[*calls, f"{'':>5}  the command {outcome.ending()}"],
        position=number,
        complexity=problem.rule == "incomplete",
        kind="exit-status" if problem.rule == "incomplete" else None,
    )
