"""Marks the violations that a baseline lists, and finds the entries that are no longer needed."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from harness.running.baseline.file import Baseline, Entry, Mention
from harness.running.baseline.harms import Extent, Limit, harms_of
from harness.verdicts import WORSE, CaseResult, Fixed, Results, Violation

IsRetired = Callable[[str], bool]
"""Whether a case id is one that its scenario no longer has."""


def is_about(listing: Mention, violation: Violation) -> bool:
    entry = listing.entry
    same_cause = (entry.kind, entry.cause) == (violation.kind, violation.cause)
    return same_cause and (listing.sighting is not None or fits(entry.path or "*", violation.path))


def fits(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def is_conclusive(case: CaseResult) -> bool:
    """Only a case that was judged in full shows that a violation has gone."""
    return case.verdict in ("pass", "fail") and not case.reasons


def occasion(violation: Violation) -> tuple[str, ...]:
    """One line that one command printed twice is wrong once, even if the true figures moved in between."""
    return violation.command, violation.path, violation.line or violation.message


def apply_baseline(baseline: Baseline, results: Results, is_retired: IsRetired = lambda _: False) -> None:
    """Replaces the marks of any earlier baseline."""
    listed = dict(baseline.by_case)
    gone: list[tuple[str, Mention]] = []
    for case in results.cases:
        listings = listed.pop(case.id, [])
        if case.violations:
            _mark(case, listings, results.seed)
        if is_conclusive(case):
            gone += [(case.id, one) for one in listings if not any(is_about(one, each) for each in case.violations)]
    gone += [(case_id, listing) for case_id in filter(is_retired, listed) for listing in listed[case_id]]
    fixed = (Fixed(case=case_id, kind=listing.entry.kind, cause=listing.entry.cause) for case_id, listing in gone)
    results.fixed = list(dict.fromkeys(fixed))


def _mark(case: CaseResult, listings: Sequence[Mention], seed: int) -> None:
    allowance, marked = _Allowance(seed), []
    for violation in case.violations:
        entry, excesses = allowance.take(violation, [each for each in listings if is_about(each, violation)])
        details = [line for line in violation.details if not line.startswith(WORSE)]
        details += [f"{WORSE}{excess}." for excess in excesses]
        marked.append(replace(violation, known=entry.reason if entry else "", details=tuple(details)))
    case.violations = marked
    # The doubts that a failure outranked count again once the failure is excused.
    case.verdict = "fail" if not all(each.known for each in marked) else "unknown" if case.reasons else "pass"


class _Allowance:
    """What one case's violations have used of its listings."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._times = Counter[Mention]()
        self._amounts: dict[tuple[Mention, str], dict[tuple[str, ...], int]] = {}

    def take(self, violation: Violation, listings: Sequence[Mention]) -> tuple[Entry | None, list[str]]:
        """The entry that covers it, or else the ways in which it is worse than those that might have."""
        excesses: list[str] = []
        if seen := [each for each in listings if each.sighting]:
            entry, excesses = self._take_harms(violation, seen)
            if not excesses:
                return entry, []
        for listing in (each for each in listings if not each.sighting):
            if not (excess := _past_the_limits(listing.entry, violation, self._times[listing])):
                self._times[listing] += 1
                return listing.entry, []
            excesses.append(excess)
        return None, excesses

    def _take_harms(self, violation: Violation, listings: Sequence[Mention]) -> tuple[Entry, list[str]]:
        limits = [(each, *item) for each in listings if each.sighting for item in each.sighting.harms.items()]
        entries, excesses = [], []
        for harm in harms_of(violation):
            fitting = [each for each in limits if fits(each[1], harm.text)]
            if not fitting:
                excesses.append(f"it does not list “{harm.text}”")
                continue
            listing, words, limit = min(fitting, key=lambda each: "*" in each[1])
            used = self._amounts.setdefault((listing, words), {})
            used[*occasion(violation), harm.text] = harm.amount
            is_exact = listing.sighting is not None and (not harm.total or self._seed in listing.sighting.seeds)
            if _is_past(limit, amount := sum(used.values()), harm, is_exact=is_exact and harm.is_steady):
                excesses.append(f"it lists “{harm.text}” up to {limit}, and here it is {amount}")
            entries.append(listing.entry)
        return (entries or [listings[0].entry])[0], excesses


def _is_past(limit: Limit, amount: int, harm: Extent, *, is_exact: bool) -> bool:
    """Another seed gives the same sessions other numbers of rows, so there a loss must have grown plainly."""
    if limit == "all":
        return False
    return amount > (limit if is_exact or harm.limit == "all" else 2 * limit + harm.total // 4)


def _past_the_limits(entry: Entry, violation: Violation, used: int) -> str | None:
    if entry.copy_survives and not violation.copy_survives:
        return "it lists this loss with a copy that survives"
    if entry.amount and violation.amount > entry.amount:
        return f"it lists a loss of {entry.amount:,}, and this is one of {violation.amount:,}"
    if used == entry.times:
        return f"it lists this {'once' if used == 1 else f'{used} times'} for the case, and there are more"
    return None
