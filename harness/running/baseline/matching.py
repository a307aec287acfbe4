"""Marks the violations that a baseline lists, and finds the entries that are no longer needed."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.running.baseline.file import Baseline, Entry
from harness.verdicts import CaseResult, Fixed, Results, Violation

_WORSE = "Worse than the baseline allows: "

IsRetired = Callable[[str], bool]
"""Whether a case id is one that its scenario no longer has."""


def is_about(entry: Entry, violation: Violation) -> bool:
    pattern = ".*".join(map(re.escape, (entry.path or "*").split("*")))
    same_cause = (entry.kind, entry.cause) == (violation.kind, violation.cause)
    return same_cause and bool(re.fullmatch(pattern, violation.path, re.DOTALL))


def is_conclusive(case: CaseResult) -> bool:
    """Only a case that was judged in full shows that a violation has gone."""
    return case.verdict in ("pass", "fail") and not case.reasons


def apply_baseline(baseline: Baseline, results: Results, is_retired: IsRetired = lambda _: False) -> None:
    """Replaces the marks of any earlier baseline."""
    listed = baseline.by_case()
    results.fixed = []
    for case in results.cases:
        entries = listed.pop(case.id, [])
        if case.violations:
            _mark(case, entries)
        if is_conclusive(case):
            gone = [entry for entry in entries if not any(is_about(entry, each) for each in case.violations)]
            results.fixed += [Fixed(case=case.id, kind=entry.kind, cause=entry.cause) for entry in gone]
    for case_id in filter(is_retired, listed):
        results.fixed += [Fixed(case=case_id, kind=entry.kind, cause=entry.cause) for entry in listed[case_id]]


def _mark(case: CaseResult, entries: Sequence[Entry]) -> None:
    used: Counter[Entry] = Counter()
    marked = []
    for violation in case.violations:
        details = tuple(line for line in violation.details if not line.startswith(_WORSE))
        excesses = {entry: _excess(entry, violation, used[entry]) for entry in entries if is_about(entry, violation)}
        if entry := next((entry for entry, excess in excesses.items() if not excess), None):
            used[entry] += 1
        else:
            details += tuple(f"{_WORSE}{excess}." for excess in excesses.values())
        marked.append(replace(violation, known=entry.reason if entry else "", details=details))
    case.violations = marked
    # The doubts that a failure outranked count again once the failure is excused.
    case.verdict = "fail" if not all(each.known for each in marked) else "unknown" if case.reasons else "pass"


def _excess(entry: Entry, violation: Violation, used: int) -> str | None:
    if entry.copy_survives and not violation.copy_survives:
        return "it lists this loss with a copy that survives"
    if entry.amount and violation.amount > entry.amount:
        return f"it lists a loss of {entry.amount:,}, and this is one of {violation.amount:,}"
    if used == entry.times:
        return f"it lists this {'once' if used == 1 else f'{used} times'} for the case, and there are more"
    return None
