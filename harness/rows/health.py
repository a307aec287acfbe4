"""Tells whether a database is sound and, if it is not, whether its rows are among the damage."""

import re
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal

import apsw

from harness.errors import CannotJudge
from harness.rows.sql import Connection, quote
from harness.rows.tables import StoredTable, describe, shadow_owner, table_kinds

FULL_TEXT = re.compile(r"\bUSING\s+[\"'`\[]?fts([345])\b", re.IGNORECASE)
_LACKED = re.compile(r"(?:no such|unknown) (module|tokenizer|collation|function)(?: sequence)?: (.+?)(?:\(\))?$")
_BROKEN_RULE = re.compile(r"NULL value in|CHECK constraint|non-\w+ value in")
_ABOUT_VALUES = re.compile(r"value in|CHECK constraint|PRIMARY KEY order")
_CANNOT_EXAMINE = (apsw.CantOpenError, apsw.ReadOnlyError, apsw.BusyError)


@dataclass(frozen=True)
class Health:
    state: Literal["sound", "missing", "empty", "not-a-database", "index-damaged", "table-damaged"]
    detail: str
    lacked: tuple[str, ...] = field(default=(), compare=False, repr=False)
    """What the program has and we do not, such as `tokenizer jieba`. The indexes that need it went unchecked."""


def examine(path: Path, *, deep: bool = True) -> Health:
    """Opens a private copy as a program would, with any WAL or journal beside it. `deep` checks search indexes."""
    if not path.is_file():
        return Health("missing", "there is no such file")
    if path.stat().st_size == 0:
        return Health("empty", "the file has no bytes")
    if path.stat().st_size < 100:
        return Health("not-a-database", "the file is shorter than a header")
    try:
        return health_of(partial(Connection, f"{path.absolute().as_uri()}?mode=rw"), deep=deep)
    except apsw.Error as error:
        return failed_with(error, path)


def failed_with(error: apsw.Error, path: Path) -> Health:
    if isinstance(error, _CANNOT_EXAMINE):
        raise CannotJudge(f"cannot examine {path}: {error}") from error
    return Health("not-a-database" if isinstance(error, apsw.NotADBError) else "table-damaged", str(error))


def health_of(connect: Callable[[], Connection], *, deep: bool = True) -> Health:
    """Raises `apsw.Error` if not even the schema can be read."""
    lacked: list[str] = []
    with closing(connect()) as connection:
        tables = dict(connection.run("SELECT name, sql FROM sqlite_master WHERE type = 'table'"))
        if all(name.startswith("sqlite_") for name in tables):
            return Health("empty", "the database has no tables")
        # With their modules, the check would include the search indexes, which is slow and needs every tokenizer.
        connection.drop_modules(keep=["rtree", "rtree_i32"])
        problems = _problems(connection, "PRAGMA integrity_check(20)", lacked)
    search = [name for name, sql in tables.items() if is_virtual(sql) and FULL_TEXT.search(sql)]
    if deep and search and not problems:
        with closing(connect()) as connection:
            for name in search:
                check = f"INSERT INTO {quote(name)} ({quote(name)}) VALUES ('integrity-check')"
                problems += [f"search index {name}: {problem}" for problem in _problems(connection, check, lacked)]
    if not problems:
        return Health("sound", "ok", tuple(lacked))
    with closing(connect()) as connection:
        return _locate_damage(connection, problems, search)


def _locate_damage(connection: Connection, problems: list[str], search: list[str]) -> Health:
    """Tells damage to the rows themselves from damage to what can be built again from them."""
    kinds = table_kinds(connection, "main")
    for name, kind in kinds.items():
        if kind != "virtual" and not (kind == "shadow" and shadow_owner(name, kinds) in search):
            fault = _fault_in_rows(connection, describe(connection, "main", name, kind))
            if fault:
                return Health("table-damaged", f"table {name}: {fault}")
    return Health(
        "table-damaged" if any(map(_BROKEN_RULE.match, problems)) else "index-damaged", "; ".join(problems[:3])
    )


def is_virtual(definition: str) -> bool:
    return definition.upper().startswith("CREATE VIRTUAL")


def agrees_with_its_content(connection: Connection, name: str) -> bool:
    """Checks an external-content FTS5 index against its table, which the plain check does not do."""
    return not _problems(
        connection, f"INSERT INTO {quote(name)} ({quote(name)}, rank) VALUES ('integrity-check', 1)", []
    )


def _problems(connection: Connection, check: str, lacked: list[str]) -> list[str]:
    try:
        reports = _run_and_roll_back(connection, check)
    except _CANNOT_EXAMINE:
        raise
    except apsw.Error as error:
        need = _LACKED.search(str(error))
        return _problems_without(connection, check, need[1], need[2], lacked) if need else [str(error)]
    return [line for report in reports for line in report.splitlines() if line != "ok" and not line.startswith("***")]


def _run_and_roll_back(connection: Connection, check: str) -> list[str]:
    """Runs a check and rolls it back, since the check of a search index is a write."""
    connection.run("BEGIN")
    try:
        return [report for (report,) in connection.stream(check)]
    finally:
        if connection.in_transaction:
            connection.run("ROLLBACK")


def _problems_without(connection: Connection, check: str, kind: str, name: str, lacked: list[str]) -> list[str]:
    """Checks again with a stand-in for a function, collation or tokenizer that we lack, since that is not damage."""
    if f"{kind} {name}" in lacked:
        return []
    lacked.append(f"{kind} {name}")
    if kind == "collation":
        connection.stand_in_collation(name)
        connection.run("PRAGMA writable_schema=RESET")  # Only a fresh schema brings back the index that failed.
    elif kind == "function":
        connection.create_scalar_function(name, lambda *_: None, deterministic=True)
    if not check.startswith("PRAGMA"):
        return []
    return [each for each in _problems(connection, "PRAGMA quick_check", lacked) if not _ABOUT_VALUES.search(each)]


def _fault_in_rows(connection: Connection, table: StoredTable) -> str | None:
    """Reads every value from the table itself, and not from an index that covers it."""
    values = ", ".join(f"b.{quote(column)}" for column in table.columns)
    previous = None
    try:
        for rowid, *_ in connection.stream(
            f"SELECT {table.rowid or 'NULL'}, {values} FROM {table.source} b NOT INDEXED"
        ):
            if previous is not None and rowid <= previous:
                return f"row {rowid} is out of order"
            previous = rowid
    except apsw.Error as error:
        return str(error)
    return None
