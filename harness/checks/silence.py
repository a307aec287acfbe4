"""What a command did or left must be mentioned on the terminal."""

from collections.abc import Iterator

from harness.checks.base import Finding, runs
from harness.facts.base import HAPPENINGS
from harness.history import Happened, History, Printed
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_silence(history: History, target: TargetFile) -> Iterator[Finding]:
    all_runs = runs(history, target)
    for happened in history.of(Happened):
        run = all_runs[happened.command]
        told = any(
            target.claims[claimed.claim].tells_of == happened.what and claimed.profile == happened.profile
            for claimed in run.claims
        )
        # In any words, a line that has the name will do, unless it says that it is about another profile.
        named = any(
            happened.name in line.text and target.profile_named_in(line.text) in (None, happened.profile)
            for line in run.lines
        )
        if run.is_recognised and not told and not named:
            in_log = any(
                each.command == happened.command and happened.name in each.text for each in history.of(Printed)
            )
            deed = HAPPENINGS[happened.what].words.format(name=happened.name)
            yield Violation(
                kind="silence",
                cause=happened.what,
                message=f"`{run.started.line}` {deed} (profile {happened.profile}), and the terminal does not say so",
                at=happened.at,
                details=("It is named only in a log file, or for another profile.",) if in_log else (),
            )
