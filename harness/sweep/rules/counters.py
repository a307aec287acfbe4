"""Numbers that move from their old value to their new one over several commits."""

from collections.abc import Iterator, Sequence
from functools import cached_property

from harness.rows.contents import SCHEMA, RecordStore
from harness.rows.records import NO_RECORDS, Columns, Records, Row

_DIGITS_MAX = 19

Totals = dict[tuple[str, ...], int]


class Counters:
    """One that is in step with a table before and after, as a count of its rows is, must be so throughout.

    Any other number between the two values may be a counter or a mark like "busy", and only the user knows which.
    """

    def __init__(self, before: RecordStore, afters: Sequence[RecordStore]) -> None:
        self._sides = (before, *afters)

    @cached_property
    def _totals(self) -> list[Totals]:
        return [dict(_totals(side)) for side in self._sides]

    def wound(self, state: RecordStore, name: str) -> Iterator[tuple[Records, bool]]:
        """The table with its counters set back, then forward; and whether a total explains each of them."""
        table, sides = state.tables[name], [side.tables.get(name, NO_RECORDS) for side in self._sides]
        key: Columns = table.key or table.columns[:1]
        if any(side.columns != table.columns for side in sides):
            return
        keyed = [dict(zip(side.only(key), side.rows, strict=True)) for side in sides]
        totals, explained = dict(_totals(state)), True
        back, forward = list(table.rows), list(table.rows)
        for index, (label, row) in enumerate(zip(table.only(key), table.rows, strict=True)):
            versions = [side[label] for side in keyed if label in side]
            if len(versions) < len(sides) or row in versions:
                continue
            for column, (cell, *values) in enumerate(zip(row, *versions, strict=True)):
                if (in_step := self._is_in_step(cell, values, (name, table.columns[column]), totals)) is not False:
                    explained &= bool(in_step)
                    back[index] = _with(back[index], column, values[0])
                    forward[index] = _with(forward[index], column, values[1])
        for rows in (back, forward):
            yield Records(table.columns, table.key, rows), explained

    def _is_in_step(self, cell: object, values: list[object], own: tuple[str, str], totals: Totals) -> bool | None:
        """None for a number on its way that no total explains."""
        now, old, new = _number(cell), _number(values[0]), _number(values[1])
        if now is None or old is None or new is None or len(set(values[1:])) > 1 or now in (old, new):
            return False
        first, *lasts = self._totals
        expected = {
            old + sign * (totals[total] - start)
            for total, start in first.items()
            for sign in (1, -1)
            if total[:2] != own and total in totals and old != new
            if all(last.get(total) == start + sign * (new - old) for last in lasts)
        }
        if expected:
            return now in expected
        return None if min(old, new) < now < max(old, new) else False


def _totals(contents: RecordStore) -> Iterator[tuple[tuple[str, ...], int]]:
    """Each table's number of rows, and the sum and the greatest of each column's whole numbers."""
    for name, table in contents.tables.items():
        if name != SCHEMA:
            yield (name,), len(table.rows)
            for index, column in enumerate(table.columns):
                numbers = [row[index] for row in table.rows]
                whole = [each for each in numbers if isinstance(each, int)]
                yield (name, column, "sum"), sum(whole)
                yield (name, column, "max"), max(whole, default=0)


def _number(cell: object) -> int | None:
    if isinstance(cell, bytes) and cell.isdigit() and len(cell) <= _DIGITS_MAX:
        return int(cell)
    return cell if isinstance(cell, int) else None


def _with(row: Row, column: int, value: object) -> Row:
    return (*row[:column], value, *row[column + 1 :])
