"""Checks a printed count of added or removed records against the state.

A line such as "imported 3" does not say what it counts, so that is learnt from a clean run.
"""

import re
from collections import Counter
from collections.abc import Sequence
from posixpath import dirname
from typing import Literal, NamedTuple

from harness.rows.contents import SCHEMA
from harness.rows.records import Records
from harness.state.problems import Problem
from harness.state.records import ITEMS, KEYS, OPAQUE, WHOLE
from harness.state.references import References
from harness.state.tree import Tree
from harness.state.wording import listed

Side = Literal["added", "removed"]


class PrintedCount(NamedTuple):
    side: Side
    number: int
    line: str


class _Unit(NamedTuple):
    """Something that a line may be counting, such as the rows of one table or the files in one folder."""

    what: str
    where: str
    table: str = ""


class PromisedCounts:
    """`printed` has the counts that the first clean run printed. They are either summed, or a running total."""

    def __init__(self, references: References, printed: Sequence[PrintedCount]) -> None:
        self._references, self._printed = references, printed
        self._meanings: dict[Side, tuple[bool, list[_Unit]]] = {}

    def problems(self, tree: Tree, promised: Sequence[PrintedCount], *, is_the_end: bool) -> list[Problem]:
        """Returns the counts that are false in this state.

        If a count matches nothing in a clean run, it is judged only once the last count has been printed.
        """
        found = []
        for side in dict.fromkeys(count.side for count in promised):
            counts = [count for count in promised if count.side == side]
            is_running, units = self._meaning(side)
            number = counts[-1].number if is_running else sum(count.number for count in counts)
            amounts = self._amounts(tree, side, counts)
            if units:
                is_true = not number or any(amounts[unit] >= number for unit in units)
            else:
                is_true = not is_the_end or number in (amounts.values() or [0])
            if not is_true:
                shown = [f"{amounts[unit]:,} of the {unit.what} {unit.where}" for unit in units or amounts]
                message = f"{listed(shown) or 'nothing'} {side}, though the command printed “{counts[-1].line}”"
                details = [f"The lines so far count {number:,}."] if len(counts) > 1 else []
                if not units:
                    details.append("not even a clean run does it")
                found.append(Problem("promise", "", message, tuple(details)))
        return found

    def _meaning(self, side: Side) -> tuple[bool, list[_Unit]]:
        if side not in self._meanings:
            counts = [count for count in self._printed if count.side == side]
            amounts, numbers = self._amounts(self._references.after, side, counts), [c.number for c in counts] or [0]
            summed, running = ([u for u, n in amounts.items() if n == total] for total in (sum(numbers), numbers[-1]))
            is_running = not summed and numbers == sorted(numbers)
            self._meanings[side] = is_running, running if is_running else summed
        return self._meanings[side]

    def _amounts(self, tree: Tree, side: Side, counts: Sequence[PrintedCount]) -> Counter[_Unit]:
        """Counts what was added or removed, in every unit. If a line names a table, only that table is counted."""
        references, amounts = self._references, Counter[_Unit]()
        words = {word.rstrip("s") for count in counts for word in re.findall(r"\w+", count.line.lower())}
        named = set[str]()
        for path in filter(references.holds_data, references.changed(tree)):
            if not references.is_file(path) or path in references.logs:
                continue
            if path not in (references.before if side == "added" else tree):
                amounts.update([_Unit("files", f"in {dirname(path) or 'the home'}"), _Unit("files", "in all")])
            is_store = any(references.reader.has_tables(each, path) for each in (tree, references.before))
            for table, (removed, added) in references.reader.differences(tree, path).items():
                if table in (SCHEMA, WHOLE, OPAQUE):
                    continue
                ours, theirs = (added, removed) if side == "added" else (removed, added)
                if is_store:
                    named |= {table} if table.lower().rstrip("s") in words else set()
                    number = _new_records(ours, theirs)
                    amounts.update({_Unit("rows", f"of table {table}", table): number, _Unit("rows", "in all"): number})
                else:
                    amounts.update(self._in_a_file(tree, path, table, ours, theirs, side))
        return +Counter({unit: number for unit, number in amounts.items() if not named or unit.table in named})

    def _in_a_file(
        self, tree: Tree, path: str, table: str, ours: Records, theirs: Records, side: Side
    ) -> Counter[_Unit]:
        where = f"in {path if self._references.is_known(path) else 'new files'}"
        if table == ITEMS:
            lists = Counter(ours.only(("key",)))
            lists.subtract(theirs.only(("key",)))
            return Counter({_Unit(f"items of {key!r}".replace("b'", "'", 1), where): n for (key,), n in lists.items()})
        if table != KEYS:
            return Counter({_Unit(table, where): _new_records(ours, theirs)})
        # An entry with several fields is one record, and entries may lie at any depth, so each depth is counted.
        other = self._references.reader.tables(self._references.before if side == "added" else tree, path)
        known = _branches(other[KEYS]) if KEYS in other else set()
        return Counter(_Unit(f"keys at depth {len(branch)}", where) for branch in _branches(ours) - known)


def _branches(keys: Records) -> set[tuple[bytes, ...]]:
    paths = [tuple(key.split(b".")) for key, _ in keys.rows if isinstance(key, bytes)]
    return {parts[:depth] for parts in paths for depth in range(1, len(parts) + 1)}


def _new_records(ours: Records, theirs: Records) -> int:
    """Counts the records that are in `ours` alone. A record that has only been updated is not counted."""
    if ours.key and ours.key == theirs.key:
        return len(set(ours.only(ours.key)).difference(theirs.only(ours.key)))
    return max(len(ours.rows) - len(theirs.rows), 0)
