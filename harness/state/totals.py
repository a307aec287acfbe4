"""Checks the sums that every reference run keeps in balance.

One run of a transfer and two runs agree on no account's balance, so only the total shows that half of a transfer was
lost.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import permutations
from typing import NamedTuple

from harness.state.problems import Problem
from harness.state.records import KEYS
from harness.state.references import References
from harness.state.tree import Tree


class _Total(NamedTuple):
    path: str
    table: str
    column: str
    """It is empty when the total is the table's number of rows."""

    def __str__(self) -> str:
        return f"the {f'sum of {self.column}' if self.column else 'number of rows'} in {self.table}"


class _Gains(NamedTuple):
    """How one state's totals differ from those before the command."""

    totals: dict[_Total, float]
    updated: set[_Total]
    """The totals to which some record that still exists now contributes another number."""
    shrunk: set[_Total]
    """The totals of tables that have lost a record."""


class TotalRules:
    def __init__(self, references: References, seconds: Sequence[Tree]) -> None:
        self._references = references
        self._runs = [self._gains(tree) for tree in (*references.afters, *seconds)]

    def problems(self, tree: Tree) -> Iterator[Problem]:
        gains = self._gains(tree).totals if self._transfers or self._tallies else {}
        for totals in self._transfers:
            if not _is_zero(off := sum(gains[total] for total in totals)):
                details = (f"every clean run keeps this total, and here it is off by {off:+g}",)
                what = "the numbers" if totals[0].table == KEYS else totals[0].column
                yield Problem("damaged", totals[0].path, f"another total of {what} in {totals[0].path}", details)
        for tally, counted in self._tallies:
            if not _is_zero(off := gains[tally] - gains[counted]) and self._were_equal(tally, counted):
                details = (f"they are equal before and after every clean run, and here they differ by {abs(off):g}",)
                yield Problem("damaged", tally.path, f"{tally} of {tally.path} out of step with {counted}", details)

    @cached_property
    def _transfers(self) -> list[list[_Total]]:
        """Groups of columns with one name, in which the runs only move amounts from one record to another."""
        first, columns = self._runs[0], defaultdict(list)
        for total in first.totals:
            if total.column and total not in first.shrunk:
                columns[KEYS if total.table == KEYS else total.column].append(total)
        return [
            totals
            for totals in columns.values()
            if first.updated.intersection(totals)
            and all(_is_zero(sum(run.totals[total] for total in totals)) for run in self._runs)
        ]

    @cached_property
    def _tallies(self) -> list[tuple[_Total, _Total]]:
        """Pairs of totals in one database that every run changes alike, such as a counter and the rows it counts."""
        first, second = self._runs[0], self._runs[-1]
        moving = [total for total, gain in first.totals.items() if gain and gain != second.totals.get(total)]
        return [
            (tally, other)
            for tally, other in permutations(moving, 2)
            if tally in first.updated and tally.path == other.path and tally.table not in (other.table, KEYS)
            if all(_is_zero(run.totals[tally] - run.totals[other]) for run in self._runs)
        ]

    def _were_equal(self, *totals: _Total) -> bool:
        """Whether the totals were equal before the command.

        If not, one may count attempts, and may rightly run ahead.
        """
        references, values = self._references, []
        for path, name, column in totals:
            if not (table := references.reader.tables(references.before, path).get(name)):
                return False
            numbers = (each for (each,) in table.only((column,)) if isinstance(each, int | float))
            values.append(sum(numbers) if column else len(table.rows))
        return bool(values[0]) and _is_zero(values[0] - values[1])

    def _gains(self, tree: Tree) -> _Gains:
        references, gains = self._references, _Gains(defaultdict(float), set(), set())
        for path in references.changed(tree):
            for name, (removed, added) in references.reader.differences(tree, path).items():
                gains.totals[_Total(path, name, "")] = len(added.rows) - len(removed.rows)
                labels = added.only(added.key)
                for column in (column for column in added.columns if added.key and column not in added.key):
                    total, numbers = _Total(path, name, column), []
                    for side in (removed, added):
                        values = zip(side.only(added.key), side.only((column,)), strict=False)
                        numbers.append({label: each for label, (each,) in values if isinstance(each, int | float)})
                    old, new = numbers
                    if old or new:
                        gains.totals[total] = sum(new.values()) - sum(old.values())
                    if any(new.get(label, each) != each for label, each in old.items()):
                        gains.updated.add(total)
                    if old.keys() - set(labels):
                        gains.shrunk.add(total)
        return gains


def _is_zero(total: float) -> bool:
    return abs(total) < 1e-6  # Sums of fractions are rounded.
