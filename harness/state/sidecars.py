"""The files that SQLite keeps beside a database."""

import os
from pathlib import Path

SIDECARS = ("-wal", "-journal", "-shm")
ALL_PARTS = ("", *SIDECARS)
"""The suffixes of all of a database's files, starting with its own."""
DATA_PARTS = ALL_PARTS[:-1]
"""Those of the database, its WAL and its journal. SQLite builds the `-shm` file again from the WAL."""


def sidecar(database: Path, suffix: str) -> str:
    """SQLite follows a link, and keeps its other files beside the real one."""
    return f"{(database.resolve() if os.path.islink(database) else database).as_posix()}{suffix}"
