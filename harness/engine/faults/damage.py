"""Harms a database in the ways that field reports describe."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import apsw

from harness.errors import CannotJudge
from harness.rows.sql import Connection, immutable_uri
from harness.scenario.steps import Damage


def damage(database: Path, how: Damage, *, layout: Path, table: str) -> None:
    """Damages the database, preferably in a page of `table`. `layout` is a private copy in which to look up pages."""
    try:
        if how == "empty-file":
            os.truncate(database, 0)
        elif how == "zeroed-file":
            size = database.stat().st_size
            os.truncate(database, 0)
            os.truncate(database, size)
        elif how == "zeroed-header":
            _overwrite(database, 0, bytes(100))
        elif how in ("search-index", "search-index-root"):
            _scramble_search_index(database, root=how == "search-index-root")
        elif how == "index-entries":
            _empty_index(database, table)
        elif how in ("schema-repeated", "schema-garbled"):
            _malform_schema(database, table, repeat=how == "schema-repeated")
        else:
            page, page_size = _root_page(layout, "table" if how == "table-page" else "index", table)
            _overwrite(database, (page - 1) * page_size, b"\xff" * page_size)
    except (OSError, sqlite3.Error, apsw.Error) as error:
        raise CannotJudge(f"could not damage {database.name}: {error}") from error


def _overwrite(database: Path, offset: int, data: bytes) -> None:
    with database.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def _root_page(layout: Path, kind: str, table: str) -> tuple[int, int]:
    """Returns a root page and the page size. It prefers the page of `table`, or of one of its indexes."""
    with closing(Connection(immutable_uri(layout))) as connection:
        rows = connection.run(
            "SELECT rootpage, page_size FROM sqlite_master, pragma_page_size"
            " WHERE type = ? AND rootpage > 0 ORDER BY tbl_name != ?, rootpage",
            [kind, table],
        )
    if not rows:
        raise CannotJudge(f"the database has no {kind} to damage")
    page, page_size = rows[0]
    return page, page_size


def _scramble_search_index(database: Path, *, root: bool) -> None:
    """Corrupts each FTS5 index's own data and leaves SQLite's pages sound, so that a rebuild repairs it."""
    with closing(sqlite3.connect(database, timeout=0)) as connection, connection:
        tables = connection.execute("SELECT name FROM sqlite_master WHERE sql LIKE 'CREATE VIRTUAL TABLE%fts5%'")
        for (name,) in tables.fetchall():
            quoted = f"{name}_data".replace('"', '""')
            # Row 10 lists the index's segments, and the later rows are their pages.
            change = "x'deadbeefdeadbeef' WHERE id = 10" if root else "zeroblob(length(block)) WHERE id > 10"
            connection.execute(f'UPDATE "{quoted}" SET block = {change}')


def _malform_schema(database: Path, table: str, *, repeat: bool) -> None:
    """Makes the schema unparsable and leaves every page sound. A repeated entry is repaired by deleting it."""
    entry = "(SELECT rowid FROM sqlite_master WHERE sql NOTNULL ORDER BY tbl_name != ?, type != 'index', rowid)"
    with closing(sqlite3.connect(database, timeout=0)) as connection, connection:
        connection.execute("PRAGMA writable_schema=ON")
        if repeat:
            connection.execute(f"INSERT INTO sqlite_master SELECT * FROM sqlite_master WHERE rowid = {entry}", [table])
        else:
            connection.execute(f"UPDATE sqlite_master SET sql = sql || ' ((' WHERE rowid = {entry}", [table])


def _empty_index(database: Path, table: str) -> None:
    """Empties an index and leaves its pages sound, so that only a comparison with the table shows the harm."""
    with closing(sqlite3.connect(database, timeout=0, isolation_level=None)) as connection:
        row = connection.execute(
            "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql NOT LIKE '%where%'"
            " ORDER BY tbl_name != ?, rowid",
            [table],
        ).fetchone()
        if row is None:
            raise CannotJudge("the database has no index to damage")
        name, sql = row
        quoted = name.replace('"', '""')
        connection.executescript(f'BEGIN; DROP INDEX "{quoted}"; {sql} WHERE 0; PRAGMA writable_schema=ON')
        connection.execute("UPDATE sqlite_master SET sql = ? WHERE name = ?", [sql, name])
        connection.execute("COMMIT")
