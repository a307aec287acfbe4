"""Runs a whole sweep: one recorded clean run, then a case for each kind of fault."""

import os
import shlex
import time
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from harness.backends import backend
from harness.errors import CannotJudge
from harness.scratch import scratch_folder
from harness.sweep.disk.recording import Recording, describe
from harness.sweep.options import Options, from_keywords, from_plan
from harness.sweep.recorded import RecordedRun, in_words
from harness.sweep.sharing import ALONE, Sharing
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import CopiedHome
from harness.verdicts import CaseResult, Moment, Results, Shard

_TIMELINE_MAX = 1_000


def sweep(
    home: str | os.PathLike[str],
    command: Sequence[str],
    *,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    **options: Any,
) -> Results:
    """Sweeps `command` in a copy of `home`, as `hermes-harness sweep` does. Raises UsageError for a bad argument.

    Each option of the command line is a keyword. A repeatable one takes a sequence, and `env` takes a mapping.
    """
    given = from_keywords(os.fspath(home), [os.fspath(word) for word in command], options)
    return run(given, Sharing(workers, shard))


def replay(plan: Mapping[str, Any]) -> Results:
    """Records and judges afresh, from the home as it is now. So one plan shows a fault, and then its fix."""
    return run(from_plan(plan), Sharing())


def run(options: Options, sharing: Sharing) -> Results:
    options, sharing = options.checked(), sharing.checked()
    try:
        with scratch_folder() as scratch:
            cases, shard = backend().isolated(partial(_cases, options, sharing, scratch))
    except (CannotJudge, OSError) as error:
        cases = [_case(options, fault, SweepTally(reasons=[in_words(error)]), None) for fault in options.faults]
        shard = sharing.part(options, None)
    if shard:
        for case, name in zip(cases, shard.selection[shard.index - 1 :: shard.count], strict=True):
            case.id, case.cell["shard"] = name, f"{shard.index}/{shard.count}"
    return Results(target="command", seed=options.seed, cases=cases, shard=shard)


def _cases(options: Options, sharing: Sharing, scratch: Path) -> tuple[list[CaseResult], Shard | None]:
    started, cases = time.monotonic(), []
    recorded = record_a_copy(options, scratch, sharing)
    for fault in options.faults:
        tally = recorded.sweep(fault)
        cases.append(_case(options, fault, tally, recorded.recording if tally.follows_the_recording else None))
        cases[-1].seconds, started = time.monotonic() - started, time.monotonic()
    return cases, sharing.part(options, recorded.recording)


def record_a_copy(options: Options, scratch: Path, sharing: Sharing = ALONE) -> RecordedRun:
    try:
        workspace = CopiedHome(options, scratch)
        workspace.show(workspace.before)
        workspace.require_program(options.command[0])
        return RecordedRun(workspace, sharing)
    except OSError as error:
        raise CannotJudge(in_words(error)) from error


def _case(options: Options, fault: str, tally: SweepTally, recording: Recording | None) -> CaseResult:
    steps = recording.steps[:_TIMELINE_MAX] if recording else []
    is_unknown = tally.reasons or not (tally.states or tally.elsewhere)
    return CaseResult(
        id=f"sweep-{fault}",
        scenario="sweep",
        verdict="fail" if tally.violations else "unknown" if is_unknown else "pass",
        violations=tally.violations,
        reasons=tally.reasons,
        notes=tally.notes,
        cell={"fault": fault} | ({"disk": options.disk} if fault == "power" else {}),
        setup=[f"Ran {shlex.join(options.command)} in a copy of {options.home}."],
        timeline=[Moment(at, "command", "file", describe(step)) for at, step in enumerate(steps, 1)],
        repeat=options.only(fault).command_line(),
        states=len(tally.states),
        data={"states": tally.map, "command": shlex.join(options.command)},
    )
