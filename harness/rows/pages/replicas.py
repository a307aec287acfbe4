"""An empty table in memory, defined like a real one.

SQLite itself says there what a row reads as, whether it keeps the table's constraints, and which index entries it must
have.
"""

from collections.abc import Callable, Sequence
from functools import partial
from io import BytesIO
from typing import Any

import apsw

from harness.rows.pages.format import FileSource, Pages, Unproven, Value, require, values_of
from harness.rows.pages.trees import InOrder
from harness.rows.records import Row
from harness.rows.sql import Connection, quote
from harness.rows.tables import describe

_VIRTUAL, _STORED = 2, 3
_COLLATIONS: dict[str, Callable[[bytes], bytes]] = {
    "binary": bytes,
    "nocase": bytes.lower,
    "rtrim": lambda text: text.rstrip(b" "),
}


class Replica:
    """`definitions` has the table's and then its indexes'. Raises `apsw.Error` if they need what we lack."""

    def __init__(self, name: str, definitions: Sequence[str]) -> None:
        self._name, self._connection = name, Connection(":memory:")
        run = self._connection.run
        run("PRAGMA page_size=1024")
        for definition in definitions:
            # SQLite ignores what follows the first statement of a stored definition, and apsw would run it.
            require(
                not any(apsw.complete(definition[: at + 1]) for at, letter in enumerate(definition) if letter == ";")
            )
            run(definition)
        table = describe(self._connection, "main", name, "table")
        self._select = f"SELECT {', '.join(map(quote, table.columns))} FROM {table.source} NOT INDEXED"
        self._roots = dict(run("SELECT name, rootpage FROM sqlite_master WHERE tbl_name = ? AND rootpage", [name]))
        self.orders: dict[str, InOrder | None] = {name: None}
        """For the table and each index, the test of whether two records are in order."""
        kinds = dict(run("SELECT name, hidden FROM pragma_table_xinfo(?)", [name]))
        self._fields = [column for column, kind in kinds.items() if kind != _VIRTUAL]
        self._generated = {column for column, kind in kinds.items() if kind == _STORED}
        self._rowid = next(iter(table.key), table.rowid)
        for index, unique, origin in run('SELECT name, "unique", origin FROM pragma_index_list(?)', [name]):
            parts = run('SELECT name, "desc", lower(coll), key FROM pragma_index_xinfo(?)', [index])
            if origin == "pk":
                self._rowid = table.rowid
            if index not in self._roots:  # This is the table itself, which is WITHOUT ROWID.
                index, self._fields, parts = name, [part[0] for part in parts], [part for part in parts if part[3]]
            require(all(part[2] in _COLLATIONS for part in parts))
            self.orders[index] = partial(_in_order, parts, unique)
        require(self._rowid or self.orders[name])

    def store(self, entries: Sequence[tuple[int, bytes]]) -> tuple[list[Row], dict[str, list[bytes]]]:
        """Stores these rowids and records, and returns the resulting rows and the records of each index."""
        if not entries:
            return [], {}
        self._connection.run("BEGIN")
        try:
            for rowid, record in entries:
                self._insert(rowid, values_of(record))
            rows = self._connection.run(self._select)
            pages = Pages(FileSource(BytesIO(self._connection.serialize("main"))))
        finally:
            self._connection.run("ROLLBACK")
        stored = {name: list(pages.entries(root)) for name, root in self._roots.items()}
        self._require_same(entries, stored.pop(self._name))
        return rows, {name: [record for _, record in found] for name, found in stored.items()}

    def _insert(self, rowid: int, values: list[Value]) -> None:
        require(len(values) == len(self._fields) or (len(values) < len(self._fields) and not self._generated))
        given = {
            column: value for column, value in zip(self._fields, values, strict=False) if column not in self._generated
        }
        if self._rowid:
            given[self._rowid] = rowid
        columns, marks = ", ".join(map(quote, given)), ", ".join("?" * len(given))
        insert = f"INSERT OR ABORT INTO {quote(self._name)} ({columns}) VALUES ({marks})"
        self._connection.run(insert, list(given.values()))

    @staticmethod
    def _require_same(given: Sequence[tuple[int, bytes]], stored: list[tuple[int, bytes]]) -> None:
        """Requires that SQLite stored just these values. A row from before a column was added lacks the last ones."""
        if set(given) != set(stored):
            records = dict(stored)
            require(len(records) == len(given))
            for rowid, record in given:
                values = values_of(record)
                require(rowid in records and repr(values_of(records[rowid])[: len(values)]) == repr(values))


def _in_order(parts: Sequence[Any], unique: bool, left: bytes, right: bytes) -> bool:
    has_null = False
    for (_, descending, collation, is_key), *values in zip(parts, values_of(left), values_of(right), strict=False):
        if unique and not is_key and not has_null:
            return False
        first, second = (_sortable(value, collation) for value in values)
        if first != second:
            return (first < second) != bool(descending)
        has_null |= values[0] is None
    return False


def _sortable(value: Value, collation: str) -> tuple[int, Any]:
    if not isinstance(value, str):
        return (0, 0) if value is None else (3 if isinstance(value, bytes) else 1, value)
    if collation == "nocase" and "\0" in value:
        raise Unproven  # SQLite stops comparing there.
    return 2, _COLLATIONS[collation](value.encode())
