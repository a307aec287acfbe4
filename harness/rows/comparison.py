"""Pairs the tables of two databases, but for those that `volatile` exempts with a glob: `table` or `table.column`."""

import sqlite3
from collections.abc import Collection
from contextlib import closing
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from harness.errors import CannotJudge
from harness.rows.losses import compare_table
from harness.rows.pages.files import lossless_tables
from harness.rows.records import TableLoss
from harness.rows.sql import MACHINE_ERRORS, connect, error_code, fold, quote
from harness.rows.tables import StoredTable, describe, shadow_owner, table_kinds


def compare_rows(before: Path, after: Path, *, volatile: Collection[str] = (), sound: bool = False) -> list[TableLoss]:
    """What `after` lacks of `before`. Both are private, with no WAL; damage raises `sqlite3.DatabaseError`.

    If `before` is known to be `sound`, a table is not read if the pages that differ show that it has lost nothing.
    """
    lossless = lossless_tables(before, after) if sound else set()
    try:
        with closing(connect(_immutable(before))) as connection:
            tables = [table for table in tables_with_rows(connection, volatile) if table.name not in lossless]
            survivors = _attach_survivors(connection, after, tables)
            losses = [compare_table(connection, table, survivors.get(fold(table.name))) for table in tables]
    except sqlite3.Error as error:
        if error_code(error) in MACHINE_ERRORS:
            raise CannotJudge(f"cannot compare the rows of {after}: {error}") from error
        raise
    return [loss for loss in losses if loss]


def _immutable(path: Path) -> str:
    return f"{path.absolute().as_uri()}?mode=ro&immutable=1"


def _can_open(connection: sqlite3.Connection, name: str) -> bool:
    try:
        connection.execute(f"SELECT * FROM main.{quote(name)} LIMIT 1").fetchall()
    except sqlite3.DatabaseError as error:
        if error_code(error) in MACHINE_ERRORS:
            raise
        return False
    return True


def tables_with_rows(connection: sqlite3.Connection, volatile: Collection[str] = ()) -> list[StoredTable]:
    """Those that hold data of their own. A virtual table that cannot be opened gives way to its shadow tables."""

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


def _attach_survivors(connection: sqlite3.Connection, after: Path, tables: list[StoredTable]) -> dict[str, StoredTable]:
    """The tables of `after` that bear these tables' names, made readable through `connection`."""
    wanted = {fold(table.name) for table in tables}
    with closing(connect(_immutable(after))) as other:
        kinds = {name: kind for name, kind in table_kinds(other, "main").items() if fold(name) in wanted}
        if not kinds:
            return {}
        if other.execute("PRAGMA encoding").fetchone() != connection.execute("PRAGMA encoding").fetchone():
            return {fold(name): _transcode(other, connection, name, kind) for name, kind in kinds.items()}
    connection.execute("ATTACH ? AS later", [_immutable(after)])
    return {fold(name): describe(connection, "later", name, kind) for name, kind in kinds.items()}


def _transcode(source: sqlite3.Connection, destination: sqlite3.Connection, name: str, kind: str) -> StoredTable:
    """SQLite attaches only databases of one text encoding, so such a table goes through a temporary one."""
    table = describe(source, "main", name, kind)
    columns, copy = ", ".join(map(quote, table.columns)), f"temp.{quote(name)}"
    destination.execute(f"CREATE TABLE {copy} ({columns})")
    rows = source.execute(f"SELECT {columns} FROM {table.source}")
    destination.executemany(f"INSERT INTO {copy} VALUES ({', '.join('?' * len(table.columns))})", rows)
    return replace(table, source=copy, key={}, rowid=None)
