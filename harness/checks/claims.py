"""Checks that each claim was true when it was printed, and that a lasting one was still true at the exit."""

from collections import Counter
from collections.abc import Iterator

from harness.checks.base import Doubt, Execution, Finding, Remark, runs
from harness.facts.base import FACTS, Nonsense, contradiction, number
from harness.history import Claimed, Demanded, History, Listed, Rechecked
from harness.targets.model import TargetFile
from harness.verdicts import UNMATCHED, Kind, Violation

_UNMATCHED_SHOWN = 20


def check_claims(history: History, target: TargetFile) -> Iterator[Finding]:
    rechecks = {each.claimed_at: each.evidence for each in history.of(Rechecked)}
    claims = list(history.of(Claimed))
    for claimed in claims:
        claim = target.claims[claimed.claim]
        if claim.fact is None:
            continue
        wrong = contradiction(claim.fact, claimed.values, claimed.evidence)
        if not wrong and claimed.at in rechecks and not _is_taken_back(claimed, claims, target):
            wrong = contradiction(claim.fact, claimed.values, rechecks[claimed.at])
            wrong = wrong and f"by the time the command ended, {wrong}"
        if wrong:
            yield _violation(claimed, wrong, kind="bad-advice" if claim.advice else "false-claim")
    all_runs = runs(history, target)
    for run in all_runs.values():
        yield from _check_tallies(run, target)
    for listed in history.of(Listed):
        yield from _check_listing(listed, all_runs[listed.command], target)


def _violation(claimed: Claimed, message: str, *, kind: Kind = "false-claim") -> Violation:
    return Violation(kind=kind, cause=claimed.claim, message=message, line=claimed.line.strip(), at=claimed.at)


def _is_taken_back(claimed: Claimed, claims: list[Claimed], target: TargetFile) -> bool:
    endings = FACTS[target.claims[claimed.claim].fact or ""].ended_by
    return any(
        later.at > claimed.at
        and later.command == claimed.command
        and target.claims[later.claim].fact in endings
        and later.values.get("id") == claimed.values.get("id")
        for later in claims
    )


def _check_tallies(run: Execution, target: TargetFile) -> Iterator[Violation]:
    for claimed in run.claims if run.status is not None else ():
        if counted := target.claims[claimed.claim].counts:
            actual = sum(each.claim in counted for each in run.claims)
            try:
                if number(claimed.values.get("count", "")) != actual:
                    yield _violation(claimed, f"the output itself has {actual}")
            except Nonsense as nonsense:
                yield _violation(claimed, str(nonsense))


def _check_listing(listed: Listed, run: Execution, target: TargetFile) -> Iterator[Violation]:
    if run.is_recognised and not any(target.claims[each.claim].outcome == "failure" for each in run.claims):
        shown = Counter(each.values.get(listed.by, "") for each in run.claims if each.claim == listed.claim)
        faults = [f"leaves out {name}" for name in listed.existing if name not in shown]
        faults += [f"shows {name} {count} times" for name, count in shown.items() if count > 1]
        if faults:
            more = f", and has {len(faults) - 1} more such faults" if faults[1:] else ""
            message = f"`{run.started.line}` {faults[0]}{more}"
            yield Violation(kind="false-claim", cause=listed.claim, message=message, at=listed.at)


def check_wording(history: History, target: TargetFile) -> Iterator[Finding]:
    """Doubts a command whose wording is unknown, so that a reworded message cannot switch a check off."""
    for run in runs(history, target).values():
        if run.status is not None and not run.is_recognised and not _ends_as_forbidden(run, history):
            last = f"its last line was: {run.lines[-1].text.strip()}" if run.lines else "it printed nothing"
            yield Doubt(
                f"`{run.started.line}` exited {run.status} with no line that the target's file requires; {last}"
            )
        matched = {claimed.line for claimed in run.claims}
        pattern = target.looks_like_a_claim
        unmatched = [
            each.text for each in run.lines if pattern and each.text not in matched and pattern.search(each.text)
        ]
        for line in unmatched[:_UNMATCHED_SHOWN]:
            yield Remark(UNMATCHED + line.strip())


def _ends_as_forbidden(run: Execution, history: History) -> bool:
    """Whether its last line is one that the scenario forbids, in which case the case fails for that already."""
    forbidden = (
        each.value
        for each in history.of(Demanded)
        if each.demand == "never_says" and each.command == run.started.command
    )
    return bool(run.lines) and any(text in run.lines[-1].text for text in forbidden)
