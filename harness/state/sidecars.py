"""The files that SQLite keeps beside a database."""

import os
from pathlib import Path

SIDECARS = ("-wal", "-journal", "-shm")
ALL_PARTS = ("", *SIDECARS)
"""The suffixes of all of a database's files, starting with its own."""
DATA_PARTS = ALL_PARTS[:-1]
"""The suffixes of the database, its WAL and its journal. SQLite rebuilds the `-shm` file from the WAL."""


def sidecar(database: Path, suffix: str) -> str:
    """Returns the path of a sidecar. SQLite follows a link, and keeps its sidecars beside the real file."""
    return f"{(database.resolve() if os.path.islink(database) else database).as_posix()}{suffix}"


def all_parts(database: str) -> list[str]:
    """Returns the database's path, and those of its sidecars."""
    return [database + suffix for suffix in ALL_PARTS]


def database_of(path: str) -> str:
    """Returns the path of a sidecar's database. Any other path is returned as it is."""
    return path.rpartition("-")[0] if path.endswith(SIDECARS) else path
