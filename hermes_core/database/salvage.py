"""Copies every readable row into a new database, whose indexes are built afresh."""

import re
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from hermes_core import terminal
from hermes_core.database import connections, copying, search_index
from hermes_core.database.connections import quoted

Schema = list[tuple[str, str, str]]

_ROWID_MIN, _ROWID_MAX = -(1 << 63), (1 << 63) - 1
_SINGLE_STEPS = 4096  # More rows than a few pages hold. Past this many failures in a row, the stride doubles.
# Nothing shows or exports a message that has no session.
_STAND_IN_SESSIONS = """
    INSERT OR IGNORE INTO sessions (id, source, started_at, message_count)
    SELECT session_id, 'recovered', min(timestamp), count(*) FROM messages GROUP BY session_id
"""


def rebuild(source: sqlite3.Connection, target: Path) -> set[str]:
    """Copies what can be read, and returns the tables of which some part could not."""
    schema = source.execute(
        "SELECT type, name, sql FROM main.sqlite_master WHERE sql IS NOT NULL AND substr(name, 1, 7) != 'sqlite_'"
    ).fetchall()
    searches = search_index.names(source)
    virtual = [name for _, name, sql in schema if re.match(r"(?i)create\s+virtual", sql)]
    unsupported = search_index.needing_extension(source)
    schema = _without_searches(schema, [name for name in unsupported if name in searches])
    tables = [name for kind, name, _ in schema if kind == "table" and name not in virtual]
    # Only the triggers that fill a search index may fire during the load. Others would change rows a second time.
    early = {name for kind, name, sql in schema if kind == "view" or any(search_index.fills(sql, s) for s in searches)}
    gaps: set[str] = set()
    with connections.creating(target) as copy:
        for setting in ("page_size", "auto_vacuum", "user_version", "application_id"):
            copy.execute(f"PRAGMA {setting} = {source.execute(f'PRAGMA main.{setting}').fetchone()[0]}")
        copy.execute("BEGIN")
        _define(copy, schema, [name for name in virtual if name not in unsupported])
        _define(copy, schema, tables)
        _define(copy, schema, sorted(early))
        # Search triggers may consult other tables, and the counters must overwrite what the load leaves in them.
        for table in sorted(tables, key=lambda name: name == "messages"):
            if not search_index.is_part_of(table, searches):
                _copy_table(source, copy, table, gaps)
        _copy_counters(source, copy, gaps)
        if "sessions" in gaps and "messages" in tables:
            copy.execute(_STAND_IN_SESSIONS)
        for name in searches:
            if name not in unsupported and not search_index.triggers(copy, name):
                search_index.fill_detached(copy, name)
        _declare(copy, schema, unsupported)
        _define(copy, schema, [name for _, name, _ in schema])
        copy.execute("COMMIT")
    copying.verify(target)
    return gaps


def _define(copy: sqlite3.Connection, schema: Schema, names: list[str]) -> None:
    for kind, name, sql in schema:
        if name in names and not copy.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchone():
            try:
                copy.execute(sql)
            except sqlite3.OperationalError as error:
                if kind != "index" or connections.code(error) != sqlite3.SQLITE_ERROR:
                    raise
                terminal.say(f"→ The index {terminal.printable(name)} is left out: its definition is damaged")


def _without_searches(schema: Schema, searches: list[str]) -> Schema:
    """Drops the search indexes that cannot be built here. Hermes recreates a missing one."""
    for name in searches:
        terminal.say(f"→ The search index {terminal.printable(name)} is left out: only its own extension can build it")
    return [
        (kind, name, sql)
        for kind, name, sql in schema
        if not search_index.is_part_of(name, searches) and not any(search_index.fills(sql, each) for each in searches)
    ]


def _declare(copy: sqlite3.Connection, schema: Schema, names: list[str]) -> None:
    """Adds virtual tables without their extension. The plain tables that hold their data are copied like any other."""
    for _, name, sql in schema:
        if name in names:
            copy.execute("PRAGMA writable_schema=ON")
            copy.execute("INSERT INTO sqlite_master VALUES ('table', ?, ?, 0, ?)", [name, name, sql])
            copy.execute("PRAGMA writable_schema=OFF")


def _copy_table(source: sqlite3.Connection, copy: sqlite3.Connection, table: str, gaps: set[str]) -> None:
    terminal.progress(f"Copying {table}")
    columns = [quoted(name) for (name,) in copy.execute("SELECT name FROM pragma_table_info(?)", [table])]
    try:
        copy.execute(f"SELECT rowid FROM {quoted(table)} LIMIT 0")
    except sqlite3.OperationalError:
        rows = _rows_until_damage(source, table, ", ".join(columns), gaps)
    else:
        columns.insert(0, "rowid")
        rows = _rows_around_damage(source, table, ", ".join(columns), gaps)
    copy.execute(f"DELETE FROM {quoted(table)}")  # A virtual table starts its own tables with a few rows.
    insert = f"INSERT INTO {quoted(table)} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
    for row in rows:
        try:
            copy.execute(insert, row)
        except sqlite3.IntegrityError:
            gaps.add(table)


def _copy_counters(source: sqlite3.Connection, copy: sqlite3.Connection, gaps: set[str]) -> None:
    """Copies the AUTOINCREMENT counters, so that the id of a deleted or lost row is not given out again."""
    if copy.execute("SELECT 1 FROM sqlite_master WHERE name = 'sqlite_sequence'").fetchone():
        _copy_table(source, copy, "sqlite_sequence", gaps)


def _rows_until_damage(source: sqlite3.Connection, table: str, columns: str, gaps: set[str]) -> Iterator[Any]:
    try:
        yield from source.execute(f"SELECT {columns} FROM main.{quoted(table)}")
    except sqlite3.DatabaseError as error:
        _raise_unless_damage(error)
        gaps.add(table)


def _rows_around_damage(source: sqlite3.Connection, table: str, columns: str, gaps: set[str]) -> Iterator[Any]:
    select = f"SELECT {columns} FROM main.{quoted(table)} NOT INDEXED WHERE rowid"
    start, failures = _ROWID_MIN, 0
    while start <= _ROWID_MAX:
        try:
            for row in source.execute(f"{select} >= ? ORDER BY rowid", [start]):
                yield row
                start, failures = max(start, row[0] + 1), 0
            return
        except sqlite3.DatabaseError as error:
            _raise_unless_damage(error)
        if start < 0:
            start = 0
            continue
        # A scan reads ahead, so the row at which it failed may itself be whole.
        try:
            yield from source.execute(f"{select} = ?", [start]).fetchall()
        except sqlite3.DatabaseError as error:
            _raise_unless_damage(error)
            gaps.add(table)
        failures += 1
        if failures > _SINGLE_STEPS:
            gaps.add(table)
        start += 1 << max(0, failures - _SINGLE_STEPS)


def _raise_unless_damage(error: sqlite3.DatabaseError) -> None:
    # Text that is not UTF-8 is reported by Python, with no SQLite code.
    if not (connections.is_damage(error) or connections.code(error) == 0):
        raise error
