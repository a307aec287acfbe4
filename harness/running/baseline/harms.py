"""Describes the extent of a violation, in terms that are the same in every run."""

import re
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from harness.report.wording import Clause, clauses, folded
from harness.sweep.harms import rows_of
from harness.verdicts import FoundHarm, Violation

Limit = int | Literal["some", "all"]

# Which page the damage shows on, and so SQLite's words for it, depends on the content.
_DAMAGE = re.compile(r"\b(?:not-a-database|table-damaged|index-damaged)(?:: .*)?", re.DOTALL)
_LIST = re.compile(r"(lost or changed|gained) (.*)|\w+ gained \d+ row.*", re.DOTALL)
_AND_MORE = re.compile(r", (?:with|and has) (\d+) more(?: such faults)?$|^(\d+)(?= more files are wrong$)")
_OPENING = re.compile(r"by the time the command ended, |expected \S+(?: in (profile \S+))?, but ")
_MODES = re.compile(r"(mode (?:went from|is) )([0-7]+)( to |, and the home's is )([0-7]+)")
_LETTERS_MAX = 200


@dataclass(frozen=True)
class Extent:
    text: str
    amount: int = 1
    total: int = 0
    """For rows, how many the table had."""
    is_steady: bool = True
    """False for an amount that may differ between two runs with one seed."""
    occasion: tuple[str, ...] = ()
    """Where the harm was seen. Amounts are added up only across different occasions."""

    @property
    def is_all(self) -> bool:
        return 0 < self.total <= self.amount

    @property
    def limit(self) -> Limit:
        return "all" if self.is_all else self.amount if self.is_steady else "some"


def cause_name(violation: Violation) -> str:
    """Returns the cause without a file's name, which a sweep adds only if few files show the cause."""
    return violation.cause.partition(":")[0] if violation.harms else violation.cause


def harms_of(violation: Violation) -> list[Extent]:
    return list(map(extent_of, violation.harms)) or _harms_in_message(violation)


def extent_of(harm: FoundHarm) -> Extent:
    path, words = folded(harm.path), f"{rows_of(harm)} {harm.words}" if harm.table else folded(harm.words)
    text = "".join(each if each.isprintable() and each != "*" else "?" for each in _joined(path, words))
    is_counted = bool(harm.rows) or path != harm.path  # Names that differ only in their figures are counted too.
    is_steady = not (harm.is_sampled and is_counted)
    return Extent(text[:_LETTERS_MAX].strip(), harm.rows or 1, harm.total, is_steady, (harm.path,))


def _harms_in_message(violation: Violation) -> list[Extent]:
    """Returns a harm for each file, table, key and false statement that the message names."""
    message = violation.message.removeprefix(f"{violation.path}: ") if violation.path else violation.message
    message = message.removesuffix(", and the terminal does not say so")
    # Which command caused a loss is only a guess, so a loss is identified by its file alone.
    subject = folded(violation.path) or ("" if message.startswith("`") else violation.command)
    if opening := _OPENING.match(message):
        subject, message = ", ".join(filter(None, (subject, opening[1]))), message[opening.end() :]
    message = _MODES.sub(lambda found: found[1] + _letters(found[2]) + found[3] + _letters(found[4]), message)
    parts = list(clauses(message))
    if violation.kind != "data-loss" and not any(part.count for part in parts):
        parts = list(clauses(_DAMAGE.sub("damaged", message)))
    found = list(_harms(parts, violation)) or [Extent(violation.cause)]
    if violation.kind == "data-loss" and violation.path and not violation.copy_survives:
        found.append(Extent("no whole copy survives"))
    # One line that one command printed twice is wrong once, even if the true figures moved in between.
    occasion = violation.command, violation.path, violation.line or violation.message
    return [replace(each, text=_joined(subject, each.text)[:_LETTERS_MAX].strip(), occasion=occasion) for each in found]


def _joined(subject: str, words: str) -> str:
    return f"{subject}: {words}" if subject else words


def _letters(mode: str) -> str:
    """Spells a mode in letters, since digits would be folded away as a figure that varies."""
    return stat.filemode(int(mode, 8) & 0o7777)[1:]


def _harms(parts: list[Clause], violation: Violation) -> Iterator[Extent]:
    within = ""
    if violation.path and parts and parts[0].count and "table-damaged" in parts[0].text:
        yield Extent("rows are lost to the damage")  # Which rows are lost is a matter of chance.
        return
    for part in parts:
        text, count = part.text, part.count
        if count and count.table:
            # Only a file's first count says which file it is. Why the rows cannot be read is no further harm.
            within = folded(named[0]) + " " if (named := re.search(r"in its .*?,|^\S+(?= is not )", text)) else within
            fate = "differ" if count.is_changed else "are missing"
            yield Extent(f"{within}{count.table} rows {fate}", count.lost, count.total, bool(violation.path))
        elif count:
            yield Extent("acknowledged writes are lost", violation.amount)
        elif violation.cause == "torn-write":
            yield Extent("half of a transaction is there")
            return
        elif violation.cause == "comments":
            yield Extent("comments are lost", violation.amount)
            return
        elif violation.path and (listed := _LIST.fullmatch(text)):
            yield from _items(listed, violation)
        else:
            more = _AND_MORE.search(text)
            words = _AND_MORE.sub("N", text) if more and more[2] else _AND_MORE.sub("", text)
            yield Extent(folded(_DAMAGE.sub("damaged", words)), int(more[1] or more[2]) + bool(more[1]) if more else 1)
    if violation.cause == "schema" and violation.amount > len(parts):
        yield Extent("more parts of the schema changed", violation.amount - len(parts))


def _items(listed: re.Match[str], violation: Violation) -> Iterator[Extent]:
    if not listed[1]:
        for table, count in re.findall(r"(\w+) gained (\d+) row", listed[0]):
            yield Extent(f"{table} gained rows", int(count), is_steady=False)
        return
    keys = listed[2].removesuffix(", …").split(", ")
    yield from (Extent(f"{listed[1]} {folded(key)}") for key in keys)
    if violation.amount > len(keys):
        yield Extent(f"{listed[1]} more keys", violation.amount - len(keys))
