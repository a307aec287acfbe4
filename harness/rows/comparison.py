"""Pairs the tables of two databases, but for those that `volatile` exempts with a glob: `table` or `table.column`."""

from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

import apsw

from harness.rows.losses import compare_table
from harness.rows.pages.files import lossless_tables
from harness.rows.records import TableLoss
from harness.rows.sql import Connection, fold, immutable_uri, quote
from harness.rows.tables import StoredTable, describe, shadow_owner, table_kinds


def compare_rows(before: Path, after: Path, *, volatile: Collection[str] = (), sound: bool = False) -> list[TableLoss]:
    """Returns the rows of `before` that `after` lacks. Both must be private copies with no WAL.

    Damage raises `sqlite3.DatabaseError`. If `before` is known to be `sound`, a table is not read if the pages that
    differ show that it has lost nothing.
    """
    try:
        return find_losses(before, after, volatile=volatile, sound=sound)
    except apsw.Error as error:
        # Callers should not have to know which binding reads the files. Only damage pays for this import.
        from sqlite3 import DatabaseError

        raise DatabaseError(str(error)) from error


def find_losses(before: Path, after: Path, *, volatile: Collection[str] = (), sound: bool = False) -> list[TableLoss]:
    """Does the work of `compare_rows`. Damage raises `apsw.Error`."""
    lossless = lossless_tables(before, after) if sound else set()
    with closing(Connection(_read_only(before))) as connection:
        tables = [table for table in tables_with_rows(connection, volatile) if table.name not in lossless]
        survivors = _attach_survivors(connection, after, tables)
        losses = [compare_table(connection, table, survivors.get(fold(table.name))) for table in tables]
    return [loss for loss in losses if loss]


def _read_only(path: Path) -> str:
    return f"{immutable_uri(path)}&mode=ro"


def _can_open(connection: Connection, name: str) -> bool:
    try:
        connection.run(f"SELECT * FROM main.{quote(name)} LIMIT 1")
    except apsw.Error:
        return False
    return True


def tables_with_rows(connection: Connection, volatile: Collection[str] = ()) -> list[StoredTable]:
    """Returns the tables that hold data. For a virtual table that cannot be opened, it returns the shadow tables."""

    def exempt(name: str) -> bool:
        return any(name == pattern or fnmatchcase(fold(name), fold(pattern)) for pattern in volatile)

    kinds = table_kinds(connection, "main")
    virtual = {name for name, kind in kinds.items() if kind == "virtual"}
    # One that has no shadow tables stores nothing.
    opened = {name for name in virtual & {shadow_owner(name, kinds) for name in kinds} if _can_open(connection, name)}
    tables = []
    for name, kind in kinds.items():
        owner = shadow_owner(name, kinds)
        if exempt(name) or (kind == "virtual" and name not in opened):
            continue
        # An index may be laid out afresh with nothing lost, so shadow tables count only where it cannot be read.
        if owner and (kind == "shadow" if owner in opened else exempt(owner)):
            continue
        table = describe(connection, "main", name, kind)
        columns = tuple(column for column in table.columns if not exempt(f"{name}.{column}"))
        tables.append(replace(table, columns=columns, key=table.key if set(table.key) <= set(columns) else {}))
    return tables


def _attach_survivors(connection: Connection, after: Path, tables: list[StoredTable]) -> dict[str, StoredTable]:
    """Returns the tables of `after` that have these tables' names, made readable through `connection`."""
    wanted = {fold(table.name) for table in tables}
    with closing(Connection(_read_only(after))) as other:
        kinds = {name: kind for name, kind in table_kinds(other, "main").items() if fold(name) in wanted}
        if not kinds:
            return {}
        if other.encoding != connection.encoding:
            return {fold(name): _transcode(other, connection, name, kind) for name, kind in kinds.items()}
    connection.run("ATTACH ? AS later", [_read_only(after)])
    return {fold(name): describe(connection, "later", name, kind) for name, kind in kinds.items()}


def _transcode(source: Connection, destination: Connection, name: str, kind: str) -> StoredTable:
    """Copies a table into a temporary one, since SQLite attaches only databases with the same text encoding."""
    table = describe(source, "main", name, kind)
    columns, copy = ", ".join(map(quote, table.columns)), f"temp.{quote(name)}"
    destination.run(f"CREATE TABLE {copy} ({columns})")
    insert = f"INSERT INTO {copy} VALUES ({', '.join('?' * len(table.columns))})"
    for row in source.stream(f"SELECT {columns} FROM {table.source}"):
        destination.run(insert, row)
    return replace(table, source=copy, key={}, rowid=None)
