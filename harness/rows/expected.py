"""What one table may hold at any moment of a command, and what it must hold once the work is complete."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property, reduce
from itertools import repeat
from operator import and_, or_

from harness.rows.records import Change, Columns, Records, Row, changes
from harness.rows.variants import Variants

_DIGITS = re.compile(r"\d+")
_SMALL, _LARGE = 1, 1 << 20  # Among times or random numbers, a 0 or a -1 is a placeholder.


class ExpectedRecords:
    """`afters` has the table as each clean run left it. A value that differs between them may differ again."""

    def __init__(self, before: Records, afters: Sequence[Records]) -> None:
        self._before, self._afters, self._after = before, afters, afters[0]
        self._columns = afters[0].columns
        # A row is still the same row when the command adds or drops a column.
        self._shared = before.shared(self._after)

    @cached_property
    def _key(self) -> Columns:
        """With no primary key, a first column whose values are distinct names the records."""
        sides = (self._before, *self._afters)
        for key in (self._after.key, self._before.key):
            if key and (set(key) <= set(self._shared) or not self._shared):
                return key
        first = self._shared[:1]
        return first if all(len(set(side.only(first))) == len(side.rows) for side in sides) else ()

    @cached_property
    def _in_both(self) -> dict[Columns, Counter[Row]]:
        """The rows that are there before and after: whole, by key, and but for a varying value."""
        steady = tuple(column for column in self._shared if column in self._steady_columns) if self._varying[0] else ()
        return {
            columns: reduce(and_, (after.counted(columns) for after in self._afters), self._before.counted(columns))
            for columns in (self._key, self._shared, steady)
            if columns
        }

    def lost(self, table: Records) -> list[Change]:
        """The records that are there before and after, and not in `table`."""
        for columns, both in self._in_both.items():
            if missing := both and _surplus(both, table.counted(columns)):
                return self._changes(columns, missing, table)
        return []

    def strangers(self, table: Records) -> list[Change]:
        """The records of `table` that have neither their old value nor their new one."""
        if table.columns == self._columns == (self._before.columns or self._columns):
            rows = _surplus(table.counted(self._columns), self._either)
        else:
            old_columns, new_columns = table.shared(self._before), table.shared(self._after)
            sides = (old_columns, self._before.counted(old_columns)), (new_columns, self._new(new_columns))
            rows = [row for row in table.rows if not _take(row, table.columns, *sides)]
        if rows and self._varying[0]:
            rows = self._unlike_varying(table, rows)
        return self._changes(table.columns, rows, self._after)

    def undone(self, table: Records) -> tuple[list[Change], list[Change]]:
        """The records of a clean run that are absent, then those that it removes and that are present."""
        rest = table.counted(self._columns)
        absent = list((self._steady - rest).elements()) or self._pair((rest - self._steady).elements())[0]
        present = (table.counted(self._shared) & self._before.counted(self._shared)) - self._new(self._shared)
        return self._changes(self._columns, absent, table), self._changes(self._shared, present.elements(), self._after)

    def may_hide_a_loss(self, table: Records) -> bool:
        """Whether rows that look replaced are absent. Clean runs may yet show that only a timestamp was."""
        return not self._key and len(table.rows) < min(len(self._before.rows), len(self._after.rows))

    def may_be_the_clock(self, table: Records) -> bool:
        """Whether a clean run in a later second could show that a strange value is a time."""
        odd = set(table.only(self._columns)) - set(self._before.only(self._columns)) - set(self._after.rows)
        return any(len(run) > 3 for row in odd for run in _DIGITS.findall(repr(row)))

    def is_as_before(self, table: Records) -> bool:
        columns = self._before.columns
        return table.columns == columns and table.counted(columns) == self._before.counted(columns)

    def _changes(self, columns: Columns, rows: Iterable[Row], other: Records) -> list[Change]:
        found = Records(columns, self._key if set(self._key) <= set(columns) else (), list(rows))
        return list(changes(found, other)) if found.rows else []

    def _new(self, columns: Columns) -> Counter[Row]:
        return reduce(or_, (after.counted(columns) for after in self._afters))

    @cached_property
    def _either(self) -> Counter[Row]:
        return self._before.counted(self._columns) | self._new(self._columns)

    @cached_property
    def _steady(self) -> Counter[Row]:
        return reduce(and_, (after.counted(self._columns) for after in self._afters))

    @cached_property
    def _varying(self) -> list[list[Row]]:
        return [list((after.counted(self._columns) - self._steady).elements()) for after in self._afters]

    @cached_property
    def _steady_columns(self) -> dict[str, int]:
        def values(rows: list[Row], index: int) -> Counter[object]:
            return Counter(row[index] for row in rows)

        return {
            column: index
            for index, column in enumerate(self._columns)
            if all(values(rows, index).keys() == values(self._varying[0], index).keys() for rows in self._varying)
        }

    def _grouped(self, rows: Iterable[Row]) -> dict[Row, list[Row]]:
        groups: dict[Row, list[Row]] = {}
        for row in rows:
            groups.setdefault(tuple(row[index] for index in self._steady_columns.values()), []).append(row)
        return groups

    @cached_property
    def _patterns(self) -> dict[Row, list[tuple[Row, list["_Cell"]]]]:
        """The varying rows of the clean runs, paired by their steady columns and then in order."""
        runs = [self._grouped(each) for each in self._varying]
        return {
            key: [
                (versions[0], [_Cell(values) for values in zip(*versions, strict=True)])
                for versions in zip(*(run.get(key, []) for run in runs), strict=False)
            ]
            for key in runs[0]
        }

    def _pair(self, rows: Iterable[Row]) -> tuple[list[Row], list[Row]]:
        """The varying rows that none of `rows` is like, and those of `rows` that are left over."""
        found, absent = self._grouped(rows), []
        for key, patterns in self._patterns.items():
            candidates = found.get(key, [])
            for example, cells in patterns:
                match = next((row for row in candidates if all(map(_Cell.matches, cells, row))), None)
                absent.append(example) if match is None else candidates.remove(match)
        return absent, [row for group in found.values() for row in group]

    def _unlike_varying(self, table: Records, rows: list[Row]) -> list[Row]:
        if table.columns == self._columns:
            rows = self._pair(rows)[1]
        steady = tuple(column for column in self._steady_columns if column in table.columns)
        varying = Records(self._columns, (), self._varying[0])
        # Such a row may also be as it was but for a value that varies, or be short of a column that is added later.
        keys = set(varying.only(self._key))
        old = zip(self._before.only(steady), self._before.only(self._key) or repeat(()), strict=False)
        known = {part for part, key in old if not self._key or key in keys}
        known.update(varying.only(steady) if table.columns != self._columns else ())
        # The runs may pair the same values differently, as threads do that race for ids.
        is_shuffled = sum(map(len, self._patterns.values())) < len(varying.rows)
        seen = {column: {row[index] for row in varying.rows} for column, index in self._steady_columns.items()}
        old_values = {column: set(self._before.only((column,))) for column in self._shapes}

        def is_explained(row: Row) -> bool:
            cells = dict(zip(table.columns, row, strict=True))
            return (
                tuple(cells[column] for column in steady) in known
                or (is_shuffled and all(cells[column] in seen[column] for column in steady))
            ) and all(
                shape.fits(cells[column]) or (cells[column],) in old_values[column]
                for column, shape in self._shapes.items()
                if column in cells
            )

        return [row for row in rows if not is_explained(row)]

    @cached_property
    def _shapes(self) -> dict[str, "_Cell"]:
        return {
            column: _Cell([row[index] for rows in self._varying for row in rows])
            for index, column in enumerate(self._columns)
            if column not in self._steady_columns
        }


def _surplus(rows: Counter[Row], others: Counter[Row]) -> list[Row]:
    """The usual answer, none, needs no loop in Python."""
    return [] if rows.items() <= others.items() else list((rows - others).elements())


def _take(row: Row, columns: Columns, *sides: tuple[Columns, Counter[Row]]) -> bool:
    """Uses up one copy of the row from the first side that has one."""
    for shared, counts in sides:
        part = tuple(row[columns.index(column)] for column in shared)
        if counts[part] > 0:
            counts[part] -= 1
            return True
    return False


class _Cell:
    """The values that clean runs leave in one place."""

    def __init__(self, values: Sequence[object]) -> None:
        self._values = values

    @cached_property
    def _variants(self) -> Variants:
        return Variants([value for value in self._values if isinstance(value, bytes)])

    def matches(self, value: object) -> bool:
        if value in self._values:
            return True
        if len(set(self._values)) > 1 and all(isinstance(each, bytes) for each in self._values):
            return isinstance(value, bytes) and self._variants.matches(value)
        return len(set(self._values)) > 1 and self.fits(value)

    def fits(self, value: object) -> bool:
        """Whether it could be another such value, and is no blank or placeholder."""
        if isinstance(value, bytes):
            return any(isinstance(each, bytes) and len(value) >= len(each) / 2 for each in self._values)
        if isinstance(value, int | float):
            numbers = [abs(each) for each in self._values if isinstance(each, int | float)]
            return bool(numbers) and (min(numbers) < _LARGE or abs(value) > _SMALL)
        return None in self._values
