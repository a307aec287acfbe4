"""Keyed records, and how one set of them differs from another: a table's rows, or the lines of a view."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import NamedTuple

from harness.rows.wording import describe_key, printable

KEYS_SHOWN = 10

Row = tuple[object, ...]
Columns = tuple[str, ...]
RowChange = tuple[str, Row, int]
"""A table, a row, and how many more copies of it there are."""


@dataclass(frozen=True, eq=False)
class Records:
    """The rows of one table, with its columns and key. Text is kept as bytes."""

    columns: Columns = ()
    key: Columns = ()
    rows: Sequence[Row] = ()

    def only(self, columns: Columns) -> Sequence[Row]:
        """Returns the rows with only these columns, or none if a column is missing."""
        if columns == self.columns:
            return self.rows
        if not columns or not set(columns) <= set(self.columns):
            return ()
        picked = map(itemgetter(*map(self.columns.index, columns)), self.rows)
        return list(picked if len(columns) > 1 else zip(picked))

    def counted(self, columns: Columns) -> Counter[Row]:
        return Counter(self.only(columns))

    def shared(self, other: "Records") -> Columns:
        return tuple(column for column in self.columns if column in other.columns)


NO_RECORDS = Records()


class Change(NamedTuple):
    """A record that the other side does not have as it is."""

    name: Mapping[str, object]
    """Its key or, if it has none, its first columns."""
    columns: Columns | None = None
    """The columns whose values differ, or None if the other side has no such record."""
    copies: int = 1
    values: str = ""
    """The old and the found values of those columns, in words, where they are known."""

    def __str__(self) -> str:
        label = describe_key(self.name)
        return f"{label} ({self.values or ', '.join(map(printable, self.columns))})" if self.columns else label


@dataclass(frozen=True)
class TableLoss:
    table: str
    total: int
    """How many rows the table had."""
    missing: int
    changed: int
    missing_keys: tuple[str, ...]
    """The first few missing rows, like `id=7`. A row with no key is shown by its first columns."""
    changed_keys: tuple[str, ...]
    """The first few changed rows, like `id=7 (role was 'user' and is 'tool')`."""


def naming_columns(columns: Columns, key: Columns) -> Columns:
    return key or columns[:3]


def changes(records: Records, other: Records) -> Iterator[Change]:
    """Says whether each of these records is missing from `other` or changed there. The caller knows that it differs."""
    naming, shared = naming_columns(records.columns, records.key), records.shared(other)
    theirs = dict(zip(other.only(records.key), other.only(shared), strict=False))
    for index, name in enumerate(records.only(naming)):
        ours = dict(zip(records.columns, records.rows[index], strict=True))
        twin = zip(shared, theirs.get(name, ()), strict=False)
        differing = tuple(column for column, value in twin if ours[column] != value)
        yield Change(dict(zip(naming, map(_as_text, name), strict=True)), differing or None)


def tally(table: str, found: Iterable[Change], total: int = 0) -> TableLoss | None:
    counts = [0, 0]
    keys: tuple[list[str], list[str]] = [], []
    for change in found:
        side = change.columns is not None
        counts[side] += change.copies
        if len(keys[side]) < KEYS_SHOWN:
            keys[side].append(str(change))
    return TableLoss(table, total, counts[0], counts[1], tuple(keys[0]), tuple(keys[1])) if any(counts) else None


def text_as_bytes(row: Row) -> Row:
    return tuple([value.encode() if isinstance(value, str) else value for value in row])


def _as_text(value: object) -> object:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else value
