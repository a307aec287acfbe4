"""Finds damage in an open database, and tells whether it is in rows or only in what can be rebuilt from them."""

import sqlite3
from typing import NamedTuple

from hermes_core.database import connections, search_index
from hermes_core.database.connections import quoted


class Damage(NamedTuple):
    only_indexes: bool
    detail: str


def find(connection: sqlite3.Connection) -> Damage | None:
    searches, unsupported = search_index.names(connection), search_index.needing_extension(connection)
    problem = first_problem(connection, "integrity_check")
    # Newer versions of SQLite check inside virtual tables, and fail on one whose extension is missing.
    if problem and _lies_only_in(connection, unsupported, "integrity_check", problem):
        problem = None
    if problem is None:
        broken = [name for name in searches if not search_index.is_sound(connection, name)]
        return Damage(True, f"search index {', '.join(broken)}") if broken else None
    # "Malformed" names no culprit, and a write meets the search index first. So look at each table by itself.
    checkable = [name for name in tables(connection) if name not in unsupported]
    suspects = [name for name in checkable if first_problem(connection, f"integrity_check({quoted(name)})")]
    derived = {name for name in suspects if search_index.is_part_of(name, searches)}
    lossy = [name for name in suspects if name not in derived and not _only_its_indexes(connection, name)]
    if lossy:
        return Damage(False, f"table {', '.join(lossy)}")
    return Damage(True, f"index data of {', '.join(suspects)}") if suspects else Damage(False, problem)


def problem_in_copy(connection: sqlite3.Connection) -> str | None:
    """Runs SQLite's quick check, less what newer versions say of a search index or a table that needs an extension."""
    problem = first_problem(connection, "quick_check")
    if problem is None:
        return None
    try:
        excused = [*search_index.names(connection), *search_index.needing_extension(connection)]
    except sqlite3.DatabaseError as error:
        if not _is_finding(error):
            raise
        return problem
    return None if _lies_only_in(connection, excused, "quick_check", problem) else problem


def _lies_only_in(connection: sqlite3.Connection, virtual: list[str], check: str, problem: str) -> bool:
    """Whether one of these tables gives the problem by itself, and every other table passes."""

    def problem_of(name: str) -> str | None:
        return first_problem(connection, f"{check}({quoted(name)})")

    if problem not in map(problem_of, virtual):
        return False
    return not any(problem_of(name) for name in ("sqlite_master", *tables(connection)) if name not in virtual)


def first_problem(connection: sqlite3.Connection, check: str) -> str | None:
    """Returns the check's first problem, if a second run has one too. A read that fails once looks just like damage."""
    return _run_check(connection, check) and _run_check(connection, check)


def _run_check(connection: sqlite3.Connection, check: str) -> str | None:
    try:
        report = connection.execute(f"PRAGMA main.{check}").fetchone()[0]
    except sqlite3.DatabaseError as error:
        if not _is_finding(error):
            raise
        return str(error)
    return None if report == "ok" else next(line for line in report.splitlines() if not line.startswith("***"))


def tables(connection: sqlite3.Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM main.sqlite_master WHERE type = 'table'")]


def _is_finding(error: sqlite3.DatabaseError) -> bool:
    # Newer versions of SQLite open search indexes to check them, and a broken one fails with a generic error.
    return connections.is_damage(error) or connections.code(error) == sqlite3.SQLITE_ERROR


def _only_its_indexes(connection: sqlite3.Connection, table: str) -> bool:
    """Whether only the table's indexes are damaged: every row reads in order, and no index has more rows."""
    indexes = connection.execute("SELECT name, partial FROM pragma_index_list(?)", [table]).fetchall()
    rows = _count_readable_rows(connection, table)
    if rows is None or not indexes:
        return False
    return all(_count_entries(connection, table, name) <= rows for name, partial in indexes if not partial)


def _count_readable_rows(connection: sqlite3.Connection, table: str) -> int | None:
    count, previous = 0, None
    try:
        for rowid, *_ in connection.execute(f"SELECT rowid, * FROM {quoted(table)} NOT INDEXED"):
            if previous is not None and rowid <= previous:
                return None
            count, previous = count + 1, rowid
    except sqlite3.DatabaseError as error:
        if connections.may_pass(error):
            raise
        return None
    return count


def _count_entries(connection: sqlite3.Connection, table: str, index: str) -> int:
    try:
        query = f"SELECT count(rowid) FROM {quoted(table)} INDEXED BY {quoted(index)}"
        return int(connection.execute(query).fetchone()[0])
    except sqlite3.DatabaseError as error:
        if not _is_finding(error):
            raise
        return 0
