"""Copies a database through SQLite, so that the copy is one moment's content, WAL included."""

import sqlite3
import stat
from pathlib import Path

from hermes_core import files, terminal
from hermes_core.database import connections, damage
from hermes_core.errors import Failure

_PAGES_A_STEP = 8192


def is_database(path: Path) -> bool:
    """Whether it is a database by its content, or is `state.db`. Call it with no connection open on the file."""
    if path.name == "state.db":
        return not files.is_folder(path)
    found = files.status(path)
    return bool(found and stat.S_ISREG(found.st_mode)) and files.read(path, len(connections.MAGIC)) == connections.MAGIC


def is_sidecar(path: Path) -> bool:
    main = path.name.rpartition("-")[0]
    return (
        path.name.endswith(connections.SIDECARS) and main not in ("", ".", "..") and is_database(path.with_name(main))
    )


def copy_live(source: Path, target: Path) -> None:
    # The open read transaction pins one version, so a busy writer cannot make the copy start again and again.
    with connections.reading(source) as connection:
        copy_out(connection, target)
    verify(target)


def copy_out(source: sqlite3.Connection, target: Path) -> None:
    with connections.creating(target) as copy:
        transfer(source, copy)


def transfer(source: sqlite3.Connection, target: sqlite3.Connection) -> None:
    """Replaces all of the target's pages in one transaction."""

    def report(status: int, remaining: int, total: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise Failure("database is locked")  # Python would otherwise wait for ever.
        terminal.progress("Copying", total - remaining, total)

    source.backup(target, pages=_PAGES_A_STEP, progress=report)


def verify(copy: Path) -> None:
    terminal.progress("Verifying")
    with connections.reading_copy(copy) as connection:
        if problem := damage.problem_in_copy(connection):
            raise Failure(f"the copy fails its check: {problem}")
        # An empty file passes every check.
        if copy.name == "state.db" and not damage.tables(connection):
            raise Failure("the copy has no tables")
