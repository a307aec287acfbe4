"""Doubts a case whose command fails for an unrelated reason, and so never reaches the work that is under test.

The reason is unrelated if it fails in the same words in a control: a case that runs only that step, in a healthy home.
"""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from harness.checks.base import Execution, runs
from harness.checks.judge import Judgement
from harness.history import Demanded, Expected, Followed, History
from harness.scenario.model import Script
from harness.scenario.steps import Harm, Link, Run, Sweep, verb_of
from harness.targets.model import TargetFile

_ARGUMENTS = ("values", "options", "input", "environment")


class Failure(NamedTuple):
    status: int
    words: tuple[str, ...]
    """What it printed, without figures and paths, which differ from run to run."""


Control = Callable[[dict[str, Any]], Failure | None]
"""Plays a script, and says how its last command failed."""


def last_failure(history: History, target: TargetFile) -> Failure | None:
    return next((_failure(run, target) for run in reversed(runs(history, target).values())), None)


def with_doubts_about_giving_up(
    judgement: Judgement, history: History, target: TargetFile, document: dict[str, Any], control: Control
) -> Judgement:
    if not (reasons := list(dict.fromkeys(_reasons(history, target, document, control)))):
        return judgement
    # What the scenario expects of the work was never put to the test. What it expects of the failure was.
    kept = [
        each
        for each in judgement.violations
        if each.kind != "expectation" or not each.at or each.cause.partition(" ")[0] in ("exits", "never_says")
    ]
    return replace(judgement, violations=kept, reasons=[*judgement.reasons, *reasons])


def _reasons(history: History, target: TargetFile, document: dict[str, Any], control: Control) -> Iterator[str]:
    script, advised = Script.model_validate(document), {each.command for each in history.of(Followed)}
    for name, run in runs(history, target).items():
        if name in advised or not run.is_recognised or not (failure := _failure(run, target)):
            continue
        if run.is_unlisted and run.status == 0:  # That is a finding already.
            continue
        for step in script.walk():
            if not isinstance(step, Run | Sweep) or verb_of(step) != run.started.verb:
                continue
            arguments = step.model_dump(mode="json", include=set(_ARGUMENTS), by_alias=True, exclude_defaults=True)
            # A scenario may be about the very failure that the command's arguments, or the healthy home, bring about.
            is_plain = all(isinstance(each, Run) for each in script.walk()) and not script.given
            if (arguments or run.is_unlisted or is_plain) and _is_foreseen(run, failure, history):
                continue
            if _refuses_a_value(_complaint(run, target), step):
                continue
            if control(_control_script(document, script, {"run": run.started.verb, **arguments})) == failure:
                said = f"said “{line}”" if (line := _complaint(run, target)) else "said nothing"
                yield (
                    f"`{run.started.line}` gave up before the work under test: it {said} and exited {run.status}, "
                    "as it does when it runs alone in a healthy home"
                    + ("; if it should, add `expect: {exits: failure}`" if arguments or run.is_unlisted else "")
                )


def _failure(run: Execution, target: TargetFile) -> Failure | None:
    """None if it succeeded, or printed one of the results that its verb requires."""
    verb = target.verbs[run.started.verb]
    failures = {each.claim for each in run.claims if target.claims[each.claim].outcome == "failure"}
    has_a_result = any(each.claim in verb.requires and each.claim not in failures for each in run.claims)
    if run.status is None or verb.serves or has_a_result or not (run.status or failures):
        return None
    words = _complaint(run, target).split()
    return Failure(run.status, tuple(word for word in words if not re.search(r"[\d/\\]", word)))


def _complaint(run: Execution, target: TargetFile) -> str:
    failures = [each.line for each in run.claims if target.claims[each.claim].outcome == "failure"]
    return (failures or [each.text for each in run.lines] or [""])[-1].strip()


def _refuses_a_value(complaint: str, step: Run | Sweep) -> bool:
    """Then it did come to the step's own request."""
    return any(re.search(rf"(?<!\w){re.escape(value)}(?!\w)", complaint) for value in step.values.values() if value)


def _is_foreseen(run: Execution, failure: Failure, history: History) -> bool:
    command = run.started.command
    demands = [(each.demand, each.value) for each in history.of(Demanded) if each.command == command]
    if failure.status and ("exits", "0") in demands:
        return False
    may_fail = any(each.command == command and "or_exits" in each.values for each in history.of(Expected))
    return may_fail or any(
        demand == "exits" or (demand == "fails_if_says" and run.first_line_like(value)) for demand, value in demands
    )


def _control_script(document: dict[str, Any], script: Script, step: dict[str, Any]) -> dict[str, Any]:
    """Of the world, it keeps only the checkout, from which the program runs. Steps that prepare may need all of it."""
    given = document.get("given", {})
    prepare = zip(document.get("prepare", ()), script.prepare, strict=False)
    if healthy := [written for written, each in prepare if not _harms_the_home(each)]:
        return {"given": given, "prepare": healthy, "steps": [step]}
    return {"given": {key: value for key, value in given.items() if key.lower() == "origin"}, "steps": [step]}


def _harms_the_home(step: object) -> bool:
    return isinstance(step, Harm) or (isinstance(step, Link) and step.dangling)
