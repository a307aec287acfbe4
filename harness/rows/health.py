"""Whether a database is sound, and if not, whether its rows are among the damage."""

import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from harness.errors import CannotJudge
from harness.rows.sql import MACHINE_ERRORS, connect, error_code, quote
from harness.rows.tables import StoredTable, describe, shadow_owner, table_kinds

_FULL_TEXT = re.compile(r"\bUSING\s+[\"'`\[]?fts[345]\b", re.IGNORECASE)
_UNKNOWN_EXTENSION = re.compile(r"no such (module|tokenizer|collation|function)|unknown (function|tokenizer)")
_CANNOT_EXAMINE = MACHINE_ERRORS | {sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_BUSY}


@dataclass(frozen=True)
class Health:
    state: Literal["sound", "missing", "empty", "not-a-database", "index-damaged", "table-damaged"]
    detail: str


def examine(path: Path, *, deep: bool = True) -> Health:
    """Opens a private copy as a program would, with any WAL or journal beside it. `deep` checks search indexes."""
    if not path.is_file():
        return Health("missing", "there is no such file")
    if path.stat().st_size == 0:
        return Health("empty", "the file has no bytes")
    if path.stat().st_size < 100:
        return Health("not-a-database", "the file is shorter than a header")
    try:
        with closing(connect(f"{path.absolute().as_uri()}?mode=rw")) as connection:
            return _examine(connection, deep=deep)
    except sqlite3.DatabaseError as error:
        if error_code(error) in _CANNOT_EXAMINE:
            raise CannotJudge(f"cannot examine {path}: {error}") from error
        return Health("not-a-database" if error_code(error) == sqlite3.SQLITE_NOTADB else "table-damaged", str(error))


def _examine(connection: sqlite3.Connection, *, deep: bool) -> Health:
    kinds = table_kinds(connection, "main")
    if not kinds:
        return Health("empty", "the database has no tables")
    definitions = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'")
    search = [name for name, sql in definitions if kinds.get(name) == "virtual" and _FULL_TEXT.search(sql)]
    problems = _problems(connection, "PRAGMA integrity_check(20)")
    if deep and not problems:
        for name in search:
            check = f"INSERT INTO {quote(name)} ({quote(name)}) VALUES ('integrity-check')"
            problems += [f"search index {name}: {problem}" for problem in _problems(connection, check)]
    if not problems:
        return Health("sound", "ok")
    detail = "; ".join(problems[:3])
    for name, kind in kinds.items():
        if kind != "virtual" and not (kind == "shadow" and shadow_owner(name, kinds) in search):
            fault = _fault_in_rows(connection, describe(connection, "main", name, kind))
            if fault:
                return Health("table-damaged", f"table {name}: {fault}")
    broken_rule = any(re.match(r"NULL value in|CHECK constraint|non-\w+ value in", problem) for problem in problems)
    return Health("table-damaged" if broken_rule else "index-damaged", detail)


def _problems(connection: sqlite3.Connection, check: str) -> list[str]:
    connection.execute("BEGIN")
    try:
        reports = [report for (report,) in connection.execute(check)]
    except sqlite3.DatabaseError as error:
        if error_code(error) in _CANNOT_EXAMINE:
            raise
        if not _UNKNOWN_EXTENSION.search(str(error)):
            return [str(error)]
        # Needing an extension that we lack is no damage. The quick check needs none for indexes.
        connection.rollback()
        return _problems(connection, "PRAGMA quick_check(20)") if "integrity_check" in check else []
    finally:
        connection.rollback()
    return [line for report in reports for line in report.splitlines() if line != "ok" and not line.startswith("***")]


def _fault_in_rows(connection: sqlite3.Connection, table: StoredTable) -> str | None:
    """Reads every value from the table itself, and not from an index that covers it."""
    values = ", ".join(f"b.{quote(column)}" for column in table.columns)
    previous = None
    try:
        for rowid, *_ in connection.execute(
            f"SELECT {table.rowid or 'NULL'}, {values} FROM {table.source} b NOT INDEXED"
        ):
            if previous is not None and rowid <= previous:
                return f"row {rowid} is out of order"
            previous = rowid
    except sqlite3.DatabaseError as error:
        if error_code(error) in _CANNOT_EXAMINE:
            raise
        return str(error)
    return None
