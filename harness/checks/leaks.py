"""Checks that no line shows a secret of the home."""

from collections.abc import Iterator

from harness.checks.base import Finding
from harness.history import History, Leaked, Started
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_leaks(history: History, target: TargetFile) -> Iterator[Finding]:
    commands = {started.command: started for started in history.of(Started)}
    for leak in history.of(Leaked):
        started = commands[leak.command]
        place = "on the terminal" if leak.stream == "terminal" else "in a log"
        message = f"`{started.line}` shows the secret {leak.key} of {leak.file} {place}"
        yield Violation(kind="leak", cause=started.verb, message=message, at=leak.at)
