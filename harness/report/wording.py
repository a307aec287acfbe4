"""Takes a violation's text apart: what it says was harmed, and what is only this run's keys, ids and figures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from harness.verdicts import WORSE, Violation

# These match what may differ between two runs with the same fault. They are applied in this order.
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r"(?<![\w./~*-])(?:~|[A-Za-z]:)?(?:[/\\][^\s/\\`'\"(),;]+)*[/\\](?=[^\s/\\])", ""),  # A path's folders.
        (r"(?<!\w)'[^'\n]*'(?!\w)", "N"),
        (r"(?<=tmp)(?:[a-z0-9_]{8}|\.[A-Za-z0-9]{10})(?![A-Za-z0-9])|[a-z0-9_]{8}(?=\.(?:tmp|temp|part))", "N"),
        (r"(?<![A-Za-z0-9])[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", "N"),
        (r"(?<![A-Za-z0-9])(?:(?=[a-f]*\d)[0-9a-f]{6,}|[a-f]{7,})(?![A-Za-z0-9])|(?<=\d_)[a-f]{6}\b", "N"),
        (r"\d{4,}|(?<![A-Za-z0-9])\d+|(?<=\dT)\d+", "N"),
        (r"\bN ?(?:[KMGT]i?B?|bytes?|m?s|seconds?|minutes?|hours?|days?)\b", "N"),
        (r"N(?:(?:[-_:.,T ]|, |, then | and )N)+Z?(?![a-z])", "N"),
        (r"[\ud800-\udfff\x00-\x08\x0e-\x1f\x7f-\x9f\ufffe\uffff*]+", "?"),
        (r"\s+", " "),
    ]
]
CURE = "Likely cure: "
"""This begins a detail of a violation."""
_COPY = re.compile(r"(?:A whole copy survives in (.*)|No whole copy survives in the home)\.", re.DOTALL)
_TABLES_NAMED, _CLAUSES_SHOWN, _LETTERS_SHOWN = 3, 4, 300
_COUNTED = r"(\d+) of (\d+) (?:(.+?) rows (are missing|differ)|acknowledged writes are missing or changed)"
# Keys are users' data, so their list ends only where another clause begins.
_NEXT_CLAUSE = r"(?=; (?:\d+ of \d+ |in its |it has no |\d+ more files |[^;()]+ is (?:not |missing))|$)"
_CLAUSE = re.compile(rf"([^;]*?){_COUNTED} \((.*?)\){_NEXT_CLAUSE}|((?:[^;]|;(?! ))+)", re.DOTALL)


@dataclass(frozen=True)
class RowCount:
    """A count of lost rows in one table or, with no table, of lost acknowledged writes."""

    table: str
    is_changed: bool
    lost: int
    total: int
    keys: str


@dataclass(frozen=True)
class Clause:
    text: str
    """If there is a count, these are the words that lead up to it."""
    count: RowCount | None = None


def folded(text: str) -> str:
    """Replaces each id, time and figure by N, and drops the folders of absolute paths."""
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text.strip()


def clauses(message: str) -> Iterator[Clause]:
    for found in _CLAUSE.finditer(message):
        lead, lost, total, table, fate, keys, plain = found.groups("")
        count = None if plain else RowCount(table, fate == "differ", int(lost), int(total), keys)
        yield Clause((plain or lead).lstrip(), count)


@dataclass(frozen=True)
class Account:
    """A violation, split into the parts that every report shows."""

    brief: str
    """One sentence, without keys."""
    details: list[str]
    worse: list[str]
    """How it goes beyond the baseline."""
    folded: list[str]
    """What the sentence leaves out."""

    @property
    def cure(self) -> str:
        return next((line.removeprefix(CURE) for line in self.details if line.startswith(CURE)), "")


def account(violation: Violation) -> Account:
    parts = list(clauses(violation.message))
    sentences = list(_sentences(parts))
    brief, is_cut = "; ".join(sentences[:_CLAUSES_SHOWN]), False
    if len(sentences) > _CLAUSES_SHOWN:
        brief, is_cut = f"{brief}; …", True
    if len(brief) > _LETTERS_SHOWN:
        brief, is_cut = f"{brief[:_LETTERS_SHOWN]}…", True
    if violation.origin:
        brief += f", {violation.origin}"
    details = []
    for line in violation.details:
        if copy := _COPY.fullmatch(line):
            brief += f"; a whole copy survives in {copy[1]}" if copy[1] else "; no whole copy survives"
        elif not line.startswith(WORSE):
            details.append(line)
    counts = [part.count for part in parts if part.count]
    rest = [violation.message] if is_cut else [f"{_amount(each)} {_fate([each])}: {each.keys}" for each in counts]
    return Account(brief, details, [line for line in violation.details if line.startswith(WORSE)], rest)


def _sentences(parts: list[Clause]) -> Iterator[str]:
    """Yields the sentences. The counts that follow one lead make a single sentence."""
    runs: list[tuple[str, list[RowCount]]] = []
    for part in parts:
        if part.text or not runs or not runs[-1][1]:
            runs.append((part.text, []))
        runs[-1][1].extend([part.count] if part.count else [])
    for lead, counts in runs:
        missing, changed = ([each for each in counts if each.is_changed is flag] for flag in (False, True))
        yield lead + ", and ".join(f"{_amounts(each)} {_fate(each)}" for each in (missing, changed) if each)


def _amounts(counts: list[RowCount]) -> str:
    """Lists the counts. Tables with plain plural names come first, since their user most likely knows them."""
    ordered = sorted(counts, key=lambda each: not _is_a_noun(each.table))
    named = len(ordered) if len(ordered) <= _TABLES_NAMED else _TABLES_NAMED - 1
    amounts = [_amount(each) for each in ordered[:named]]
    if len(ordered) > named:
        amounts.append(f"rows of {len(ordered) - named} more tables")
    *others, last = amounts
    return f"{', '.join(others)} and {last}" if others else last


def _amount(count: RowCount) -> str:
    table = count.table
    noun = table if _is_a_noun(table) else f"rows of {table}" if table else "acknowledged writes"
    return (
        f"all {count.total:,} {noun}" if count.lost == count.total > 1 else f"{count.lost:,} of {count.total:,} {noun}"
    )


def _is_a_noun(table: str) -> bool:
    return bool(re.fullmatch(r"[a-z]{2,}[a-rtv-z]s", table))


def _fate(counts: list[RowCount]) -> str:
    is_one = sum(each.lost for each in counts) == 1
    if counts[0].is_changed:
        return "has changed" if is_one else "have changed"
    return ("is" if is_one else "are") + (" missing" if counts[0].table else " missing or changed")
