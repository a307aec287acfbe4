"""Runs a whole sweep: one recorded clean run, then a case for each kind of fault."""

import gc
import math
import os
import shlex
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from harness.backends import backend
from harness.errors import CannotJudge
from harness.scratch import scratch_folder
from harness.sweep.budget import Budget
from harness.sweep.copied_home import CopiedHome
from harness.sweep.disk.recording import Recording, describe
from harness.sweep.explain.evidence import EvidenceWriter
from harness.sweep.functions import HomeFunction
from harness.sweep.options import Options, from_keywords, from_plan
from harness.sweep.parallelism import ONE_WORKER, Parallelism
from harness.sweep.progress import Report, Reports, showing
from harness.sweep.recorded import FailedRun, RecordedRun, describe_error
from harness.sweep.tally import SweepTally
from harness.verdicts import CaseResult, Moment, Results, Shard

_TIMELINE_MAX = 1_000
_REPORT_SECONDS = 0.25
# A large tree has many long-lived objects, so frequent collections only waste time.
_ALLOCATIONS_PER_COLLECTION = 50_000


class Interrupted(KeyboardInterrupt):
    """Carries the results so far. An unfinished case is `unknown`, unless it had already failed."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def sweep(
    home: str | os.PathLike[str],
    command: Sequence[str] | HomeFunction,
    *,
    workers: int | None = None,
    shard: tuple[int, int] | None = None,
    **options: Any,
) -> Results:
    """Sweeps `command` in a copy of `home`, as `hermes-harness sweep` does. Raises UsageError for a bad argument.

    Each option of the command line is a keyword. A repeatable one takes a sequence, and `env` takes a mapping.
    """
    given = from_keywords(os.fspath(home), command, options)
    return run(given, Parallelism(workers, shard))


def replay(plan: Mapping[str, Any], *, shows_progress: bool = False) -> Results:
    """Runs a plan afresh on the home as it is now, so the same plan shows a fault and later its fix."""
    return run(from_plan(plan), Parallelism(), shows_progress=shows_progress)


def run(
    options: Options, parallelism: Parallelism, *, shows_progress: bool = False, out: Path | None = None
) -> Results:
    """Runs the sweep. `out` is the results folder, in which a bad state is kept for each finding."""
    options, parallelism = options.checked(), parallelism.checked()
    try:
        with scratch_folder() as scratch, ExitStack() as stack:
            reports = Reports(scratch, options.faults)
            if shows_progress:
                stack.enter_context(showing(reports))
            try:
                cases, shard = backend().isolated(partial(_cases, options, parallelism, scratch, reports, out))
            except KeyboardInterrupt:
                stack.close()
                raise Interrupted(_known_so_far(options, parallelism, reports.read())) from None
    except (CannotJudge, OSError) as error:
        cases = [_case(options, fault, SweepTally(reasons=[describe_error(error)]), None) for fault in options.faults]
        shard = parallelism.part(options, None)
    if shard:
        for case, name in zip(cases, shard.selection[shard.index - 1 :: shard.count], strict=True):
            case.id, case.cell["shard"] = name, f"{shard.index}/{shard.count}"
    return Results(target="command", seed=options.seed, cases=cases, shard=shard)


def _known_so_far(options: Options, parallelism: Parallelism, reports: Mapping[str, Report]) -> Results:
    cases = [
        reports[fault].case if fault in reports else _unfinished(options, fault, SweepTally())
        for fault in options.faults
    ]
    # These cases lack the recording's digest in their ids, so they cannot be merged with other shards' cases.
    for case in cases if parallelism.shard else ():
        case.cell["shard"] = "/".join(map(str, parallelism.shard or ()))
    return Results(target="command", seed=options.seed, cases=cases, is_interrupted=True)


def _unfinished(options: Options, fault: str, tally: SweepTally) -> CaseResult:
    violations, _ = tally.findings.violations(len(tally.states), has_time=lambda: False)
    reason = f"interrupted before {fault} was finished" if tally.states else f"interrupted before {fault} was judged"
    return _case(options, fault, SweepTally(states=tally.states, violations=violations, reasons=[reason]), None)


class _Reporter:
    """Writes down how far one fault has come: at each new finding, and a few times a second."""

    def __init__(self, options: Options, fault: str, reports: Reports, budget: Budget) -> None:
        self._options, self._fault, self._reports, self._budget = options, fault, reports, budget
        self._first_state: float | None = None
        self._reported, self._findings = -math.inf, 0
        reports.write(fault, Report(_unfinished(options, fault, SweepTally())))

    def __call__(self, tally: SweepTally) -> None:
        now = time.monotonic()
        self._first_state = self._first_state or now
        to_come = max(tally.planned - tally.reached, 0)
        if to_come and now < self._reported + _REPORT_SECONDS and len(tally.findings) == self._findings:
            return
        self._reported, self._findings = now, len(tally.findings)
        seconds = min((now - self._first_state) * to_come / max(tally.reached - 1, 1), self._budget.seconds_left)
        total = len(tally.states) * (tally.reached + to_come) // tally.reached
        case = _unfinished(self._options, self._fault, tally)
        self._reports.write(self._fault, Report(case, total=total, seconds_left=seconds or None))


def _cases(
    options: Options, parallelism: Parallelism, scratch: Path, reports: Reports, out: Path | None
) -> tuple[list[CaseResult], Shard | None]:
    gc.set_threshold(_ALLOCATIONS_PER_COLLECTION)  # This is safe, since the sweep has this process to itself.
    started, cases, budget = time.monotonic(), list[CaseResult](), Budget(options.minutes)
    try:
        recorded = record_a_copy(options, scratch, parallelism, budget)
    except FailedRun as failure:
        tallies = [SweepTally(reasons=[str(failure)]) for _ in options.faults]
        evidence_writer = EvidenceWriter(out, options.faults[0]) if out else None
        tallies[0].violations += [
            evidence_writer.with_evidence(each, failure.keep) if evidence_writer else each
            for each in failure.violations
        ]
        cases = [_case(options, fault, tally, None) for fault, tally in zip(options.faults, tallies, strict=True)]
        return cases, parallelism.part(options, None)
    for fault in options.faults:
        budget.begin_share(len(options.faults) - len(cases))
        own = recorded.for_fault(fault)
        tally = own.sweep(fault, on_progress=_Reporter(options, fault, reports, budget), out=out)
        cases.append(_case(options, fault, tally, own.recording if tally.follows_the_recording else None))
        cases[-1].seconds, started = time.monotonic() - started, time.monotonic()
        reports.write(fault, Report(cases[-1], is_finished=True))
    return cases, parallelism.part(options, recorded.recording)


def record_a_copy(
    options: Options, scratch: Path, parallelism: Parallelism = ONE_WORKER, budget: Budget | None = None
) -> RecordedRun:
    try:
        workspace = CopiedHome(options, scratch)
        workspace.materialize(workspace.before)
        workspace.require_program(options.command[0])
        return RecordedRun(workspace, parallelism, budget)
    except OSError as error:
        raise CannotJudge(describe_error(error)) from error


def _case(options: Options, fault: str, tally: SweepTally, recording: Recording | None) -> CaseResult:
    steps = recording.steps[:_TIMELINE_MAX] if recording else []
    is_unknown = tally.reasons or not (tally.states or tally.elsewhere or tally.not_applicable)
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
        repeat="" if options.has_functions else options.for_case(fault, tally.order).command_line(),
        states=len(tally.states),
        data={"states": tally.map, "command": shlex.join(options.command)}
        | ({"order": tally.order} if tally.order else {}),
    )
