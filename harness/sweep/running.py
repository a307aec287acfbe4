"""Runs a whole sweep: one recorded clean run, then a case for each kind of fault."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from harness.backends import backend
from harness.disks import Disk
from harness.errors import CannotJudge
from harness.scratch import scratch_folder
from harness.sweep.crashes import Judged, sweep_crashes
from harness.sweep.database import SIDECARS
from harness.sweep.disk.recording import Recording, describe
from harness.sweep.disk.replay import tree_at
from harness.sweep.disk.states import Crash
from harness.sweep.disk.tree import Tree
from harness.sweep.judge import Judge
from harness.sweep.options import FAULTS, TIMEOUT_SECONDS, Options, from_plan
from harness.sweep.reruns import sweep_errors
from harness.sweep.tally import SweepTally
from harness.sweep.wording import listed
from harness.sweep.workspace import Outcome, Workspace
from harness.verdicts import CaseResult, Moment, Results

_TIMELINE_MAX = 1_000


def sweep(
    home: str | os.PathLike[str],
    command: Sequence[str],
    *,
    faults: Sequence[str] = FAULTS,
    disk: Disk = "ext4",
    durable: bool = False,
    recover: str | None = None,
    check: str | None = None,
    ignore: Sequence[str] = (),
    seed: int = 0,
    limit: int | None = None,
    timeout: float = TIMEOUT_SECONDS,
) -> Results:
    """Sweeps `command` in a copy of `home`, as `hermes-harness sweep` does. Raises UsageError for a bad argument."""
    words = tuple(map(os.fspath, command))
    return run(
        Options(
            os.fspath(home), words, tuple(faults), disk, durable, recover, check, tuple(ignore), seed, limit, timeout
        )
    )


def replay(plan: Mapping[str, Any]) -> Results:
    """Records and judges afresh, from the home as it is now. So one plan shows a fault, and then its fix."""
    return run(from_plan(plan))


def run(options: Options) -> Results:
    options = options.checked()
    try:
        with scratch_folder() as scratch:
            cases = backend().isolated(partial(_cases, options, scratch))
    except (CannotJudge, OSError) as error:
        cases = [_case(options, fault, SweepTally(reasons=[_in_words(error)]), None) for fault in options.faults]
    return Results(target="command", seed=options.seed, cases=cases)


def _in_words(error: Exception) -> str:
    return f"cannot use the scratch folder: {error}" if isinstance(error, OSError) else str(error)


def prepare(options: Options, scratch: Path) -> tuple[Workspace, Recording, Outcome, Judge]:
    try:
        workspace = Workspace(options.home, scratch)
        recording, outcome = _record(options, workspace)
        # States then share their unchanged files with it, which makes them quick to compare and to show.
        workspace.before |= tree_at(recording, 0)
        judge = Judge(options, workspace, recording, tree_at(recording), partial(_clean_run, options, workspace))
    except OSError as error:
        raise CannotJudge(_in_words(error)) from error
    return workspace, recording, outcome, judge


def _cases(options: Options, scratch: Path) -> list[CaseResult]:
    started = time.monotonic()
    workspace, recording, outcome, judge = prepare(options, scratch)
    judged: Judged = {}
    cases = []
    for fault in options.faults:
        tally = SweepTally(notes=[*judge.notes, *[f"refused: {listed(outcome.refused)}"] * bool(outcome.refused)])
        if options.durable and "power" not in options.faults:
            tally.notes.append("--durable had no effect, since it is about power cuts and --faults has none")
        if outcome.left_running:
            tally.reasons.append("a background process was still running, and was killed; its later work is unknown")
        try:
            if fault != "errno":
                sweep_crashes(cast(Crash, fault), options, recording, judge, judged, tally)
            elif not outcome.left_running:
                sweep_errors(options, workspace, judge, tally)
        except (CannotJudge, OSError) as error:
            tally.reasons.append(_in_words(error))
        if not judge.ever_recovered:
            tally.reasons.append("--recover failed on every state, the healthy ones too")
        cases.append(_case(options, fault, tally, None if fault == "errno" else recording))
        cases[-1].seconds, started = time.monotonic() - started, time.monotonic()
    return cases


def _record(options: Options, workspace: Workspace) -> tuple[Recording, Outcome]:
    workspace.show(workspace.before)
    workspace.require_program(options.command[0])
    ignore = options.ignoring()
    # A database is opened with its journal, even if a glob covers that.
    outcome = workspace.run(
        options.command, options.timeout, recording=lambda path: ignore(path) and not path.endswith(SIDECARS)
    )
    _require_clean(outcome, options, workspace)
    assert outcome.recorder
    if options.durable:
        outcome.recorder.mark("the command exits 0")
    recording = outcome.recorder.finish()
    if recording.unaccounted:
        raise CannotJudge("; ".join(recording.unaccounted))
    # A recovery or a check may read the ignored files, so then their states count too.
    return replace(recording, exempt=frozenset()) if options.recover or options.check else recording, outcome


def _clean_run(options: Options, workspace: Workspace) -> Tree:
    workspace.show(workspace.before)
    _require_clean(workspace.run(options.command, options.timeout), options, workspace)
    return workspace.read()


def _require_clean(outcome: Outcome, options: Options, workspace: Workspace) -> None:
    for refusal in outcome.refused:
        path = Path(refusal.partition(" ")[2])
        if any(map(path.is_relative_to, workspace.reached_from_home)):
            raise CannotJudge(
                f"the command tried to change {path}, which is outside the copy, and was refused;"
                " it must reach its files through the working directory or $HERMES_HOME, and not by a link out"
            )
    if outcome.status != 0:
        ending = f"did not end within {options.timeout:g} s (--timeout)" if outcome.status is None else outcome.ending()
        lines = [f"with no fault at all, the command {ending}"]
        lines += [f"it said: {line}" for line in outcome.last_lines()]
        raise CannotJudge("\n".join(lines + [f"refused: {listed(outcome.refused)}"] * bool(outcome.refused)))


def _case(options: Options, fault: str, tally: SweepTally, recording: Recording | None) -> CaseResult:
    violations, shown = tally.findings.violations(len(tally.states))
    steps = recording.steps[:_TIMELINE_MAX] if recording else []
    return CaseResult(
        id=f"sweep-{fault}",
        scenario="sweep",
        verdict="fail" if violations else "unknown" if tally.reasons or not tally.states else "pass",
        violations=violations,
        reasons=tally.reasons,
        notes=tally.notes,
        cell={"fault": fault} | ({"disk": options.disk} if fault == "power" else {}),
        setup=[f"Ran {shlex.join(options.command)} in a copy of {options.home}."],
        timeline=[Moment(at, "command", "file", describe(step)) for at, step in enumerate(steps, 1)],
        repeat=options.only(fault).command_line(),
        states=len(tally.states),
        data={"states": [[*state, shown.get(index, -1)] for index, state in enumerate(tally.states)]},
    )
