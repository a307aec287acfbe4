"""Checks that a command mentions on the terminal what it did or left behind."""

import re
from collections.abc import Iterator

from harness.checks.base import Finding, runs
from harness.facts.base import HAPPENINGS
from harness.history import Happened, History, Printed
from harness.targets.model import TargetFile
from harness.verdicts import Violation

_DENIAL = re.compile(r"(?i)(\b(not|no|never|nothing|without|would|if|skip\w*)|n't)( +\w+){0,3} +$")


def check_silence(history: History, target: TargetFile) -> Iterator[Finding]:
    all_runs = runs(history, target)
    for happened in history.of(Happened):
        run = all_runs[happened.command]
        told = any(
            target.claims[claimed.claim].tells_of == happened.what and claimed.profile == happened.profile
            for claimed in run.claims
        )
        named = any(_tells_of(line.text, happened, target) for line in run.lines)
        if run.is_recognised and not told and not named:
            in_log = any(
                each.command == happened.command and happened.name in each.text and each not in run.lines
                for each in history.of(Printed)
            )
            deed = HAPPENINGS[happened.what].words.format(name=happened.name)
            yield Violation(
                kind="silence",
                cause=happened.what,
                message=f"`{run.started.line}` {deed} (profile {happened.profile}), and the terminal does not say so",
                at=happened.at,
                details=("It is named only in a log file, or for another profile.",) if in_log else (),
            )


def _tells_of(line: str, happened: Happened, target: TargetFile) -> bool:
    """Whether the line names the thing and says what happened to it, in any words, for this profile."""
    if target.profile_named_in(line) not in (None, happened.profile):
        return False
    rest, count = re.subn(rf"(?<![\w-]){re.escape(happened.name)}(?![\w-])", " ", line)
    deeds = re.finditer(HAPPENINGS[happened.what].told_by, rest, re.IGNORECASE) if count else ()
    return any(not _DENIAL.search(rest[: deed.start()][-60:]) for deed in deeds)
