"""Each command ends, and its exit status agrees with what it printed."""

from collections.abc import Iterator

from harness.checks.base import Finding, runs
from harness.history import History
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_endings(history: History, target: TargetFile) -> Iterator[Finding]:
    for run in runs(history, target).values():
        if run.finished and run.finished.how == "timed-out":
            message = f"`{run.started.line}` had not ended when its time ran out"
            yield Violation(
                kind="hang", cause=run.started.verb, message=message, at=run.finished.at, details=run.last_words
            )
        if run.status is None or target.verbs[run.started.verb].exit == "any":
            continue
        said = {target.claims[claimed.claim].outcome: claimed for claimed in run.claims}
        claimed = said.get("failure") or said.get("success")
        if claimed and (run.status == 0) == ("failure" in said):
            message = f"`{run.started.line}` exited {run.status}"
            yield Violation(
                kind="exit-status", cause=run.started.verb, message=message, line=claimed.line.strip(), at=claimed.at
            )
