"""Takes one case from its script to its result: world, engine, history, checks."""

import itertools
import shutil
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.backends import backend
from harness.checks.judge import Judgement, judge
from harness.engine.faults.base import Fault
from harness.engine.play import HISTORY_FILE, play
from harness.engine.setting import VIRTUAL_EPOCH, Setting
from harness.errors import CannotJudge, UsageError
from harness.history import History, Measured, Printed, Swept, Wrote
from harness.plans import Job
from harness.report.timeline import describe_setup, timeline
from harness.scenario import steps
from harness.scenario.model import Script
from harness.scratch import scratch_folder
from harness.targets.choice import resolve
from harness.targets.target import Target
from harness.verdicts import CaseResult, Violation
from harness.world.build import build_empty_world, build_world
from harness.world.texts import sample_texts

# With less room than this, a failure may be the machine's doing.
_FREE_BYTES_MIN = 8 * 2**20
_FULL_DISK = ("No space left on device", "database or disk is full")


def run_job(job: Job, *, forgiving: bool = False, inspect: Callable[[History], None] | None = None) -> CaseResult:
    """If `forgiving`, a fault that never fires is only noted. `inspect` gets the history before its file goes."""
    began, case = time.monotonic(), job.case
    result = job.unknown()
    try:
        target = resolve(job.choice)
        if lacking := why_not_applicable(case.script, target):
            result.verdict, result.reasons = "not-applicable", [lacking]
            return result
        with scratch_folder() as scratch:
            history = _play(job, target, scratch, forgiving)
            _conclude(result, judge(history, target.file), history, case.script)
            if _met_a_full_disk(history, case.script) or (
                result.verdict != "pass" and shutil.disk_usage(scratch).free < _FREE_BYTES_MIN
            ):
                raise CannotJudge(f"the disk that holds {scratch.parent} is full; free some space and run again")
            if inspect:
                inspect(history)
    except (CannotJudge, UsageError, OSError) as error:
        result.verdict, result.violations, result.reasons = "unknown", [], [str(error)]
    result.seconds = round(time.monotonic() - began, 3)
    return result


def _met_a_full_disk(history: History, script: Script) -> bool:
    """A program removes its half-written file, so the disk need not be full any more. Its complaint stays."""
    for step in script.walk():
        if isinstance(step, steps.Sweep) or (isinstance(step, Fault) and step.feigns_a_full_disk()):
            return False
    texts = itertools.chain((each.text for each in history.of(Printed)), (each.error for each in history.of(Wrote)))
    return any(words in text for text in texts for words in _FULL_DISK)


def why_not_applicable(script: Script, target: Target) -> str | None:
    needs = {*script.needs, *(["profiles"] if script.given.profiles else [])}
    for feature in sorted(needs - set(target.file.features)):
        return f"{target.file.name} lacks the feature {feature}"
    for step in script.walk():
        verb = step.run if isinstance(step, steps.Run) else step.sweep if isinstance(step, steps.Sweep) else None
        if verb and target.lacks(verb):
            return f"{target.file.name} has no verb `{verb}`"
    return None


def _play(job: Job, target: Target, scratch: Path, forgiving: bool) -> History:
    script, folder, private = job.case.script, scratch / "case", scratch / "private"
    folder.mkdir()
    private.mkdir()
    if target.file.world == "empty":
        world = build_empty_world(script.given, folder)
    else:
        program = target.program if target.file.world == "own-source" else None
        world = build_world(
            script.given, folder, seed=job.seed, program=program, now=VIRTUAL_EPOCH if script.schedule else None
        )
    texts = sample_texts(job.seed, 50)
    setting = Setting(
        script=script, world=world, target=target, private=private, seed=job.seed, texts=texts, forgiving=forgiving
    )
    backend().isolated(partial(play, setting))
    return History.load(private / HISTORY_FILE)


def _conclude(result: CaseResult, judgement: Judgement, history: History, script: Script) -> None:
    states: list[list[object]] = []
    for swept in history.of(Swept):
        first = len(judgement.violations)
        judgement.violations += map(Violation.from_json, swept.violations)
        states += [[position, variant, index + first * (index >= 0)] for position, variant, index in swept.states]
        result.states, result.data["states"] = len(states), states
        if swept.sample:
            result.data["sample"] = swept.sample
            judgement.notes.append("faults were sampled by seed; results.json says how many there are")
    for measured in history.of(Measured):
        result.data |= measured.data
    result.verdict, result.violations = judgement.verdict, judgement.violations
    result.reasons, result.notes = judgement.reasons, judgement.notes
    if result.verdict != "pass":
        result.setup = describe_setup(script.given, history)
        result.timeline = timeline(history, {violation.at for violation in result.violations})
