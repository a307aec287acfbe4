"""Checks that advice, once followed, did what it promised."""

from collections.abc import Iterator

from harness.checks.base import Execution, Finding, runs
from harness.facts.base import contradiction
from harness.history import Claimed, Expected, Followed, History
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_advice(history: History, target: TargetFile) -> Iterator[Finding]:
    all_runs = runs(history, target)
    claims = {claimed.at: claimed for claimed in history.of(Claimed)}
    for followed in history.of(Followed):
        run, claimed = all_runs[followed.command], claims[followed.claimed_at]
        promises = [each for each in history.of(Expected) if each.promised_at == claimed.at]
        expected = [each for each in promises if not _is_passed_on(each, run, history)]
        broken = [wrong for each in expected if (wrong := contradiction(each.fact, each.values, each.evidence))]
        advice = target.claims[claimed.claim].advice
        wanted = advice.prints if advice else ()
        if wanted and not any(each.claim in wanted for each in run.claims):
            broken.append(f"it printed no line that is {' or '.join(wanted)}")
        # With a promise to go by, the status is left out: a doctor exits 1 while any other issue remains.
        if run.status and not promises and not wanted:
            broken.append(f"it exited {run.status}")
        if broken and run.is_recognised:
            message = f"after `{run.started.line}` was run as advised, {broken[0]}"
            yield Violation(
                kind="bad-advice",
                cause=claimed.claim,
                message=message,
                line=claimed.line.strip(),
                at=claimed.at,
                details=run.last_words,
            )


def _is_passed_on(promise: Expected, run: Execution, history: History) -> bool:
    """Whether the advised command gave advice of its own with the same promise, which is then checked there instead."""
    its_lines = {claimed.at for claimed in run.claims}
    return any(each.promised_at in its_lines and each.fact == promise.fact for each in history.of(Expected))
