"""Takes a violation's text apart: what it says was harmed, and what is only this run's ids, figures and paths."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

# In this order. Each is what may differ between two runs in which the same thing went wrong.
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
_COUNTED = r"(\d+) of (\d+) (?:(.+?) rows (are missing|differ)|acknowledged writes are missing or changed)"
# Keys are users' data, so their list ends only where another clause begins.
_NEXT_CLAUSE = r"(?=; (?:\d+ of \d+ |in its |it has no |\d+ more files )|$)"
_CLAUSE = re.compile(rf"([^;]*?){_COUNTED} \((.*?)\){_NEXT_CLAUSE}|((?:[^;]|;(?! ))+)", re.DOTALL)


@dataclass(frozen=True)
class Count:
    """Rows of one table or, with no table, acknowledged writes."""

    table: str
    is_changed: bool
    lost: int
    total: int
    keys: str


@dataclass(frozen=True)
class Clause:
    text: str
    """With a count, the words that lead up to it."""
    count: Count | None = None


def folded(text: str) -> str:
    """With N for each id, time and figure, and without the folders of an absolute path."""
    for pattern, replacement in _VARYING:
        text = pattern.sub(replacement, text)
    return text.strip()


def clauses(message: str) -> Iterator[Clause]:
    for found in _CLAUSE.finditer(message):
        lead, lost, total, table, fate, keys, plain = found.groups("")
        count = None if plain else Count(table, fate == "differ", int(lost), int(total), keys)
        yield Clause((plain or lead).lstrip(), count)
