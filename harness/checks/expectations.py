"""Checks what the scenario itself expects."""

import re
from collections.abc import Iterator

from harness.checks.base import Execution, Finding, runs
from harness.facts.base import contradiction
from harness.history import Demanded, Expected, History, Refused
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_expectations(history: History, target: TargetFile) -> Iterator[Finding]:
    all_runs = runs(history, target)
    for demanded in history.of(Demanded):
        about = [run for name, run in all_runs.items() if demanded.command in (None, name)]
        yield from _check_demand(demanded, about, target)
    for expected in history.of(Expected):
        if expected.promised_at is not None or _is_excused(expected, all_runs.get(expected.command)):
            continue
        if wrong := contradiction(expected.fact, expected.values, expected.evidence):
            yield Violation(
                kind="expectation",
                cause=expected.fact,
                message=f"expected {expected.fact}{_where(expected)}, but {wrong}",
                at=expected.at,
            )
    for refused in history.of(Refused):
        message = f"{refused.count} of the writes by {refused.actor} had to land, and did not"
        yield Violation(kind="expectation", cause="write-lands", message=message, at=refused.at)


def _where(expected: Expected) -> str:
    return f" in profile {expected.values['profile']}" if "profile" in expected.values else ""


def _is_excused(expected: Expected, run: Execution | None) -> bool:
    """Whether the statement's `or_exits: failure`, or its `or_says` pattern, is met instead of the fact."""
    if run is None:
        return False
    if expected.values.get("or_exits") == "failure" and run.status:
        return True
    pattern = expected.values.get("or_says")
    return pattern is not None and any(re.search(pattern, line.text) for line in run.lines)


def _check_demand(demanded: Demanded, about: list[Execution], target: TargetFile) -> Iterator[Violation]:
    demand, value = demanded.demand, demanded.value
    if demand == "exits":
        run = about[-1] if about else None
        if run and run.status is not None and not (run.status != 0 if value == "failure" else run.status == int(value)):
            message = f"`{run.started.line}` exited {run.status}, and the scenario expects {value}"
            yield Violation(kind="expectation", cause="exits", message=message, at=demanded.at, details=run.last_words)
        return
    if demand == "fails_if_says":
        for run in about:
            if run.status == 0 and (first := run.first_line_like(value)):
                message, said = f"`{run.started.line}` exited 0", first.text.strip()
                yield Violation(kind="exit-status", cause=run.started.verb, message=message, line=said, at=first.at)
        return
    if demand.endswith("says"):
        found = [(each.at, each.text) for run in about for each in run.lines if value in each.text]
    else:
        found = [
            (each.at, each.line) for run in about for each in run.claims if target.claims[each.claim].fact == value
        ]
    found = [(at, line) for at, line in found if at < demanded.at]
    what = f"says “{value}”" if demand.endswith("says") else f"claims {value}"
    if demand.startswith("never") and found:
        at, line = found[0]
        yield Violation(
            kind="expectation",
            cause=f"{demand} {value}",
            message=f"the scenario forbids a line that {what}",
            line=line.strip(),
            at=at,
        )
    elif not demand.startswith("never") and not found:
        yield Violation(
            kind="expectation", cause=f"{demand} {value}", message=f"no line on the terminal {what}", at=demanded.at
        )
