"""Marks the violations that a baseline lists, and finds the entries that are no longer needed."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from harness.running.baseline.file import Baseline, Entry, KnownHarms, Mention
from harness.running.baseline.harms import Extent, cause_name, harms_of
from harness.running.baseline.names import has_stopped, is_a_sweep, judged_in_full, listed_as
from harness.running.baseline.old_formats import limit_in_format_2, past_format_1, sweep_harms_in_format_2
from harness.verdicts import WORSE, CaseResult, Fixed, Results, Violation

IsRetired = Callable[[str], bool]
"""Whether a case id is one that its scenario no longer has."""

_NOT_SEARCHED = "the search of orders stopped at a known finding, so a new one may lie behind it"


def is_about(listing: Mention, violation: Violation) -> bool:
    entry = listing.entry
    if listing.known_harms:
        return entry.kind == violation.kind and entry.cause in (violation.cause, cause_name(violation))
    return (entry.kind, entry.cause) == (violation.kind, violation.cause) and fits(entry.path or "*", violation.path)


def fits(pattern: str, text: str) -> bool:
    return bool(re.fullmatch(".*".join(map(re.escape, pattern.split("*"))), text, re.DOTALL))


def listings_of(baseline: Baseline, case: CaseResult) -> list[Mention]:
    return [each for name in _names(case) for each in baseline.by_case.get(name, ())]


def _names(case: CaseResult) -> Iterable[str]:
    return dict.fromkeys((listed_as(case), case.id))


def apply_baseline(baseline: Baseline, results: Results, is_retired: IsRetired = lambda _: False) -> None:
    """Marks each known violation in the results, replacing the marks of any earlier baseline."""
    found = defaultdict[str, list[Violation]](list)
    for case in results.cases:
        if case.violations:
            _mark(case, baseline, results.seed)
        for name in _names(case):
            found[name] += case.violations
    judged = judged_in_full(results.cases)
    retired = {name for name in baseline.by_case if name not in found and is_retired(name)}
    fixed = (
        Fixed(case=name, kind=listing.entry.kind, cause=listing.entry.cause)
        for name, listings in baseline.by_case.items()
        for listing in listings
        if name in retired or (name in judged and not listing.is_occasional)
        if not any(is_about(listing, each) for each in found.get(name, ()))
    )
    results.fixed = list(dict.fromkeys(fixed))


def _mark(case: CaseResult, baseline: Baseline, seed: int) -> None:
    allowance, marked, listings = _Allowance(seed), [], listings_of(baseline, case)
    is_in_format_2 = is_a_sweep(case) and listed_as(case) not in baseline.by_case
    for violation in case.violations:
        violation = replace(violation, details=tuple(line for line in violation.details if not line.startswith(WORSE)))
        own = [each for each in listings if is_about(each, violation)]
        harms = sweep_harms_in_format_2(violation, own) if is_in_format_2 else harms_of(violation)
        entry, excesses = allowance.take(violation, harms, own)
        details = (*violation.details, *(f"{WORSE}{excess}." for excess in dict.fromkeys(excesses)))
        marked.append(replace(violation, known=entry.reason if entry else "", details=details))
    case.violations, are_known = marked, all(each.known for each in marked)
    if are_known and has_stopped(case) and _NOT_SEARCHED not in case.reasons:
        case.reasons = [*case.reasons, _NOT_SEARCHED]
    # Once the failure is excused, the case's doubts decide its verdict.
    case.verdict = "fail" if not are_known else "unknown" if case.reasons else "pass"


class _Allowance:
    """Tracks how much of its listed limits one case's violations have used."""

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._taken = defaultdict[Mention, set[Violation]](set)
        self._amounts = defaultdict[tuple[Mention, str], dict[tuple[str, ...], int]](dict)

    def take(
        self, violation: Violation, harms: list[Extent], listings: Sequence[Mention]
    ) -> tuple[Entry | None, list[str]]:
        """Returns the entry that covers the violation, or else the ways in which it exceeds the nearest entries."""
        excesses: list[str] = []
        if seen := {each: each.known_harms for each in listings if each.known_harms}:
            entry, excesses = self._take_harms(harms, seen)
            if not excesses:
                return entry, []
        for listing in (each for each in listings if not each.known_harms):
            if not (excess := past_format_1(listing.entry, violation, self._taken[listing])):
                return listing.entry, []
            excesses.append(excess)
        return None, excesses

    def _take_harms(self, harms: list[Extent], seen: dict[Mention, KnownHarms]) -> tuple[Entry, list[str]]:
        limits = [(each, *item) for each, known_harms in seen.items() for item in known_harms.harms.items()]
        entries, excesses = [], []
        for harm in harms:
            fitting = [each for each in limits if fits(each[1], harm.text)]
            if not fitting:
                excesses.append(f"it does not list “{harm.text}”")
                continue
            listing, words, limit = min(fitting, key=lambda each: "*" in each[1])
            used = self._amounts[listing, words]
            used[*harm.occasion, harm.text] = harm.amount
            amount, most = sum(used.values()), limit_in_format_2(seen[listing], limit, harm, self._seed)
            if most != "all" and (harm.is_all if most == "some" else amount > most):
                here = f"all {amount:,}" if harm.is_all else f"{amount:,}"
                excesses.append(f"it lists “{harm.text}” up to {limit}, and here it is {here}")
            entries.append(listing.entry)
        return (entries or [next(iter(seen)).entry])[0], excesses
