"""Merges the write-ahead log into its database."""

import sqlite3
from pathlib import Path

from hermes_core import files
from hermes_core.database import connections
from hermes_core.errors import Failure

NOTICE_BYTES = 10 << 20
LARGE_BYTES = 50 << 20
_RESET_BUG_FIXED = (3, 51, 3)
_RESET_BUG_BACKPORTS = ((3, 44, 6), (3, 50, 7))


def has_reset_bug() -> bool:
    """Whether this SQLite has the WAL-reset bug: sqlite.org/wal.html#walresetbug."""
    version = sqlite3.sqlite_version_info
    return version < _RESET_BUG_FIXED and not any(
        version[:2] == fix[:2] and version >= fix for fix in _RESET_BUG_BACKPORTS
    )


def size(database: Path) -> int:
    return files.size(connections.sidecar(database, "-wal"))


def merge_and_truncate(owner: sqlite3.Connection, database: Path) -> None:
    """Checkpoints and truncates the WAL. A passive checkpoint would not do, since it may silently merge nothing."""
    if not merge(owner, has_older_commits=bool(size(database))) or size(database):
        raise Failure(f"the WAL of {database.name} could not be emptied")


def merge(connection: sqlite3.Connection, *, has_older_commits: bool) -> bool:
    """Whether every commit is now in the database's own file. The WAL is emptied too, unless somebody reads it."""
    if has_older_commits:
        # A power cut can stop a truncation half way, and the commits that are left would then undo the later ones.
        # The first write after a full checkpoint gives the WAL a new salt, which voids them all.
        blocked, frames, merged = connection.execute("PRAGMA main.wal_checkpoint(RESTART)").fetchone()
        if blocked:
            return bool(0 <= frames == merged)
        _write_nothing_new(connection)
    blocked, frames, merged = connection.execute("PRAGMA main.wal_checkpoint(TRUNCATE)").fetchone()
    return bool(not blocked or 0 <= frames == merged)


def _write_nothing_new(connection: sqlite3.Connection) -> None:
    with connection:
        connection.execute("BEGIN IMMEDIATE")
        (version,) = connection.execute("PRAGMA main.user_version").fetchone()
        connection.execute(f"PRAGMA main.user_version = {version}")
