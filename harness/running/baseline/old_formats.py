"""Reads the entries of baseline formats 1 and 2. Rewriting a baseline replaces them, case by case, with today's."""

import re
from collections.abc import Iterable
from dataclasses import replace

from harness.report.wording import folded
from harness.running.baseline.file import Entry, KnownHarms, Mention
from harness.running.baseline.harms import Extent, Limit, extent_of, harms_of
from harness.sweep.harms import rows_of
from harness.verdicts import FoundHarm, Violation


def past_format_1(entry: Entry, violation: Violation, taken: set[Violation]) -> str | None:
    """Says how the violation exceeds a format 1 entry, or adds it to `taken` and returns None.

    That format counts a line once, whichever commands print it.
    """
    if entry.copy_survives and not violation.copy_survives:
        return "it lists this loss with a copy that survives"
    if entry.amount and violation.amount > entry.amount:
        return f"it lists a loss of {entry.amount:,}, and this is one of {violation.amount:,}"
    if len(taken | {same := replace(violation, at=None, known="")}) > entry.times:
        return (
            f"it lists this {'once' if entry.times == 1 else f'{entry.times} times'} for the case, and there are more"
        )
    taken.add(same)
    return None


def limit_in_format_2(known_harms: KnownHarms, limit: Limit, harm: Extent, seed: int) -> Limit:
    """Returns the limit as format 2 meant it. That format has no `some`, so it allows slack where a count may vary."""
    may_vary = not harm.is_steady or (harm.total and seed not in known_harms.seeds)
    if known_harms.seeds and isinstance(limit, int) and may_vary and not harm.is_all:
        return 2 * limit + harm.total // 4
    return limit


def sweep_harms_in_format_2(violation: Violation, listings: Iterable[Mention]) -> list[Extent]:
    """Maps a sweep's harms to the sentences that format 2 listed.

    A sentence stands for the file and table that it names.
    """
    listed = [(each.entry.cause, words) for each in listings if each.known_harms for words in each.known_harms.harms]
    found = []
    for harm in violation.harms:
        has_the_file = (words for cause, words in listed if cause == violation.cause or _names_file(words, harm))
        words = next((each for each in has_the_file if _names_rows(each, harm)), None)
        found.append(Extent(words) if words else extent_of(harm))
    return found or harms_of(violation)


def _names_file(words: str, harm: FoundHarm) -> bool:
    return bool(harm.path) and f" {folded(harm.path)} " in f" {words} "


def _names_rows(words: str, harm: FoundHarm) -> bool:
    if "*" in words or not harm.table or not rows_of(harm).startswith("rows of table "):
        return True
    is_named = re.search(rf"\b(?:table|index) {re.escape(folded(harm.table))}(?!\w)", words)
    return bool(is_named) and not (harm.rows > 1 and " N row " in words)
