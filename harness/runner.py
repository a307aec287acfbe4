"""Takes one case from its script to its result: world, engine, history, checks."""

import itertools
import json
import shutil
import time
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from harness.backends import backend
from harness.blame import blame, roles
from harness.checks.giving_up import Failure, last_failure, with_doubts_about_giving_up
from harness.checks.judge import Judgement, judge
from harness.engine.faults.base import Fault
from harness.engine.needs import why_not_applicable, with_unlisted_commands
from harness.engine.play import HISTORY_FILE, play
from harness.engine.setting import VIRTUAL_EPOCH, CaseSettings
from harness.errors import CannotJudge, UsageError
from harness.history import History, Measured, Printed, Swept, Wrote
from harness.history_cache import store_history
from harness.plans import Job
from harness.scenario import steps
from harness.scenario.model import Script
from harness.scratch import scratch_folder
from harness.targets.choice import Choice, resolve
from harness.targets.target import Target
from harness.timeline import describe_setup, timeline
from harness.verdicts import CaseResult, Violation
from harness.world.model import WORLDS, Given
from harness.world.texts import sample_texts

# With less room than this, a failure may be the machine's doing.
_FREE_BYTES_MIN = 8 * 2**20
_FULL_DISK = ("No space left on device", "database or disk is full")


def run_job(
    job: Job, *, forgiving: bool = False, keep_history: bool = False, inspect: Callable[[History], None] | None = None
) -> CaseResult:
    """Runs one case. Its history is kept if it does not pass.

    With `forgiving`, a fault that never fires is only noted, and no control is played.
    """
    began, case = time.monotonic(), job.case
    result = job.unknown()
    try:
        target = with_unlisted_commands(case.script, resolve(job.choice))
        if lacking := why_not_applicable(case.script, target, backend()):
            result.verdict, result.reasons = "not-applicable", [lacking]
            return result
        given = WORLDS[target.file.world].model_validate(case.script.given)
        with scratch_folder() as scratch:
            history = _play(case.script, job.seed, given, target, scratch, forgiving)
            judgement = judge(history, target.file)
            if not forgiving:
                control = partial(_control, job.choice, job.seed)
                judgement = with_doubts_about_giving_up(judgement, history, target.file, case.document, control)
            _conclude(result, judgement, history, given, keep_history)
            if _met_a_full_disk(history, case.script) or (
                result.verdict != "pass" and shutil.disk_usage(scratch).free < _FREE_BYTES_MIN
            ):
                raise CannotJudge(f"the disk that holds {scratch.parent} is full; free some space and run again")
            if inspect:
                inspect(history)
            if keep_history or result.verdict != "pass":
                with history.path.open("rb") as lines:
                    result.history = store_history(lines)
    except (CannotJudge, UsageError, OSError) as error:
        result.verdict, result.violations, result.reasons = "unknown", [], [str(error)]
    result.seconds = round(time.monotonic() - began, 3)
    return result


def _control(choice: Choice, seed: int, document: dict[str, Any]) -> Failure | None:
    return _played_control(choice, seed, json.dumps(document))


@cache
def _played_control(choice: Choice, seed: int, document: str) -> Failure | None:
    """Plays a control. Many cases have the same one, so each process caches the result."""
    script = Script.model_validate(json.loads(document))
    target = with_unlisted_commands(script, resolve(choice))
    given = WORLDS[target.file.world].model_validate(script.given)
    with scratch_folder() as scratch:
        return last_failure(_play(script, seed, given, target, scratch, True), target.file)


def _met_a_full_disk(history: History, script: Script) -> bool:
    """Whether the machine's disk was full, going by the program's complaint, since it may have freed the room since."""
    for step in script.walk():
        if isinstance(step, steps.Sweep) or (isinstance(step, Fault) and step.feigns_a_full_disk()):
            return False
    texts = itertools.chain((each.text for each in history.of(Printed)), (each.error for each in history.of(Wrote)))
    return any(words in text for text in texts for words in _FULL_DISK)


def _play(script: Script, seed: int, given: Given, target: Target, scratch: Path, forgiving: bool) -> History:
    folder, private = scratch / "case", scratch / "private"
    folder.mkdir()
    private.mkdir()
    now = VIRTUAL_EPOCH if script.schedule else time.time()
    setting = CaseSettings(
        given=given,
        world=given.build(folder, seed=seed, program=target.program, now=now),
        target=target,
        schedule=script.schedule,
        private=private,
        seed=seed,
        epoch=now // 1,
        texts=sample_texts(seed, 50),
        forgiving=forgiving,
    )
    backend().isolated(partial(play, script, setting))
    return History.load(private / HISTORY_FILE)


def _conclude(result: CaseResult, judgement: Judgement, history: History, given: Given, is_kept: bool) -> None:
    result.verdict, result.violations = judgement.verdict, [blame(each, history) for each in judgement.violations]
    result.reasons, result.notes = judgement.reasons, judgement.notes
    states: list[list[object]] = []
    for swept in history.of(Swept):
        places = [result.violations.index(Violation.from_json(each)) for each in swept.violations]
        states += [[position, variant, -1 if index < 0 else places[index]] for position, variant, index in swept.states]
        result.states, result.data["states"] = len(states), states
        result.data |= {"sample": swept.sample} if swept.sample else {}
    for measured in history.of(Measured):
        result.data |= measured.data
    if result.verdict != "pass" or is_kept:
        result.setup = describe_setup(given, history)
        result.timeline = timeline(
            history, {violation.at for violation in result.violations}, roles(result.violations, history)
        )
