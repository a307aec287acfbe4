"""Checks that each command ends, and that its exit status agrees with what it printed."""

import re
from collections.abc import Iterator

from harness.checks.base import Doubt, Execution, Finding, runs
from harness.history import Demanded, History
from harness.targets.model import TargetFile
from harness.targets.unlisted import ERROR_LINE
from harness.verdicts import Violation

# These are the usage errors of argparse, Click, Cobra, clap and git.
_NOT_UNDERSTOOD = re.compile(
    r"(?i)invalid choice|arguments are required|missing argument|is not a \w+ command"
    r"|(unrecognized|unknown|unexpected|no such) (extra )?(argument|option|flag|command|subcommand)"
)


def check_endings(history: History, target: TargetFile) -> Iterator[Finding]:
    for run in runs(history, target).values():
        if run.finished and run.finished.how == "timed-out":
            message = f"`{run.started.line}` had not ended when its time ran out"
            yield Violation(
                kind="hang", cause=run.started.verb, message=message, at=run.finished.at, details=run.last_words
            )
        if run.status is None or target.verbs[run.started.verb].exit == "any":
            continue
        claims = run.claims
        if run.is_unlisted:
            demands = [each for each in history.of(Demanded) if each.command == run.started.command]
            yield from _check_understood(run, demands)
            is_stated = any(
                each.demand == "exits" or (each.demand == "fails_if_says" and run.first_line_like(each.value))
                for each in demands
            )
            claims = [each for each in claims if each.claim == ERROR_LINE and not is_stated]
        said = {target.claims[claimed.claim].outcome: claimed for claimed in claims}
        claimed = said.get("failure") or said.get("success")
        if claimed and (run.status == 0) == ("failure" in said):
            message = f"`{run.started.line}` exited {run.status}"
            yield Violation(
                kind="exit-status", cause=run.started.verb, message=message, line=claimed.line.strip(), at=claimed.at
            )


def _check_understood(run: Execution, demands: list[Demanded]) -> Iterator[Doubt]:
    """Doubts a usage error, since a mistyped command must not satisfy a scenario that expects a failure."""
    complaint = next((each.text for each in run.lines if _NOT_UNDERSTOOD.search(each.text)), None)
    is_meant = any(each.demand == "says" and each.value in (complaint or "") for each in demands)
    if complaint and run.status and not is_meant:
        yield Doubt(f"the program did not understand `{run.started.line}`: {complaint.strip()[:300]}")
