"""Describes what a problem harms, in words that are the same for all of its states. Baselines match on these words."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache

from harness.rows.contents import SCHEMA
from harness.state.problems import Problem
from harness.state.records import ITEMS, KEYS, LINES, MEMBERS, OPAQUE
from harness.state.references import References
from harness.state.view import VIEW
from harness.verdicts import FoundHarm, Violation

_VARYING_NAME = "a file whose name varies"
_COUNTED_BYTES_MAX = 64 << 20  # To count a table's rows, all of the file is read.
# Whether a file is empty, short or mixed depends only on where a write was cut, so these are one harm.
_WORDS = {
    "missing": "is missing",
    "damaged": "is damaged",
    "not-copied": "its data is nowhere",
    "unsound": "is corrupt",
    "torn": "holds half of a change",
    "exposed": "other users can read it",
    "incomplete": "is not as a clean run leaves it",
    "not-atomic": "the work is half done",
    "promise": "what was promised is not saved",
    "destroyed": "its data is dropped",
    "stuck": "the next run does not finish it",
    "lost-by-next-run": "the next run loses it",
    "corrupted-by-next-run": "the next run corrupts it",
}
_NOT_TABLES = {name: name for name in (KEYS, ITEMS, LINES, MEMBERS, OPAQUE)}
_NOT_TABLES |= {SCHEMA: "definitions", VIEW: "records of the view"}
_EXCEPTION = re.compile(r"(?:E +)?(?:\w+\.)*(\w*(?:Error|Exception))\b(.*)")
_OF_A_PARSER = re.compile("Decode|Pars|Scanner|Reader|Syntax|Unpickling|EOF")


def harms_in(problem: Problem, *, has_a_steady_name: bool = True) -> Iterator[FoundHarm]:
    path = problem.path if has_a_steady_name or not problem.path else _VARYING_NAME
    for table, fate, count in problem.tables:
        yield FoundHarm(path=path, table=table, words=fate, rows=count)
    if problem.tables:
        return
    if problem.is_of_a_program and not path:
        yield FoundHarm(words=": ".join(filter(None, [problem.message, _error(problem.details)])))
    else:
        yield FoundHarm(path=path, words=_WORDS.get(problem.rule, problem.message))


def _error(details: Iterable[str]) -> str:
    """Returns text that tells one failure of a program from another. A parser's message is dropped, since it varies."""
    said = [line.removeprefix("it said: ").strip() for line in details if line.startswith("it said: ")]
    if found := next(filter(None, map(_EXCEPTION.fullmatch, reversed(said))), None):
        return found[1] if _OF_A_PARSER.search(found[1]) else found[1] + found[2]
    return said[-1] if said else ""


def rows_of(harm: FoundHarm) -> str:
    return _NOT_TABLES.get(harm.table, f"rows of table {harm.table}")


def worst(harms: Iterable[FoundHarm]) -> tuple[FoundHarm, ...]:
    """Returns each harm once, with its highest count of rows."""
    by_subject = {(each.path, each.table, each.words): each for each in sorted(harms, key=lambda each: each.rows)}
    return tuple(by_subject[subject] for subject in sorted(by_subject))


def measured(violation: Violation, references: References, *, is_sampled: bool) -> Violation:
    """Adds the size of each table that loses rows. If there is a view, `references` are the view's."""

    @cache
    def sizes(path: str) -> dict[str, int]:
        if path not in references.before or references.before[path].content.size > _COUNTED_BYTES_MAX:
            return {}
        return {name: len(table.rows) for name, table in references.reader.tables(references.before, path).items()}

    harms = (
        replace(each, total=each.rows and sizes(each.path or VIEW).get(each.table, 0), is_sampled=is_sampled)
        for each in violation.harms
    )
    return replace(violation, harms=tuple(harms))
