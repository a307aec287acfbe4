"""A database's rows, read as they are needed, so that memory does not grow with its size."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from harness.rows.contents import SCHEMA, RecordStore, stream_rows
from harness.rows.records import NO_RECORDS, Columns, Records, Row, RowChange
from harness.state.connections import connect_to
from harness.state.content import Content


class _StreamedRows(Sequence[Row]):
    def __init__(self, image: Content, shape: RecordStore, table: str, columns: Columns) -> None:
        self._image, self._health, self._table, self._columns = image, shape.health, table, columns

    def __iter__(self) -> Iterator[Row]:
        with connect_to(self._image) as connection:
            yield from stream_rows(connection, self._health, self._table, self._columns)

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __getitem__(self, index: Any) -> Any:
        return [*self.__iter__()][index]


def with_rows(shape: RecordStore, image: Content) -> RecordStore:
    tables = {
        name: table
        if name == SCHEMA
        else Records(table.columns, table.key, _StreamedRows(image, shape, name, table.columns))
        for name, table in shape.tables.items()
    }
    return replace(shape, tables=tables)


def row_changes(old: RecordStore, new: RecordStore) -> list[RowChange]:
    return [
        (name, row, count)
        for name in {**old.tables, **new.tables}
        for row, count in _surplus(*(side.tables.get(name, NO_RECORDS).rows for side in (old, new))).items()
    ]


def _surplus(old: Iterable[Row], new: Iterable[Row]) -> dict[Row, int]:
    """Returns the net change in each row's count. Both are read in step, so that shared rows need little memory."""
    counts: dict[Row, int] = {}
    for gone, come in zip_longest(old, new):
        if gone != come:
            for row, step in ((gone, -1), (come, 1)):
                if row is not None and (count := counts.pop(row, 0) + step):
                    counts[row] = count
    return counts
