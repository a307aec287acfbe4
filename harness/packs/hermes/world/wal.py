"""Gives a database the WAL that a killed writer leaves behind."""

import sqlite3
from contextlib import closing
from itertools import count
from pathlib import Path

from harness.cache import copy_file, require_space

LEFT_BY_WRITER = ("state.db", "state.db-wal", "state.db-shm")
MERGED = "merged.db"


def build_unmerged(whole: Path, folder: Path, size: int) -> None:
    """Writes `LEFT_BY_WRITER`, with the newest rows of `whole` only in the WAL, and `MERGED`, with all of them.

    A real WAL grows by small commits that rewrite the same pages while nothing checkpoints, and so does this one.
    The merged database is therefore no larger than `whole`, and stays cheap to compare.
    """
    require_space(folder, 2 * (whole.stat().st_size + size))
    with closing(sqlite3.connect(f"{whole.as_uri()}?immutable=1", uri=True)) as connection:
        (messages,) = connection.execute("SELECT count(*) FROM messages").fetchone()
    moved = min((messages + 3) // 4, size // 2**16 + 1)
    while not _try_moving(whole, folder, size, moved):
        moved //= 2


def _try_moving(whole: Path, folder: Path, size: int, moved: int) -> bool:
    """Fails if committing that many messages alone takes the WAL past the size."""
    working, wal = folder / MERGED, folder / f"{MERGED}-wal"
    working.unlink(missing_ok=True)
    copy_file(whole, working)
    with closing(sqlite3.connect(working.as_uri(), uri=True, isolation_level=None)) as connection:
        connection.execute("ATTACH ? AS whole", [f"{whole.as_uri()}?immutable=1"])
        connection.execute("PRAGMA synchronous=OFF")
        (kept,) = connection.execute("SELECT coalesce(max(id), 0) - ? FROM messages", [moved]).fetchone()
        newest = {
            "sessions": f"started_at > (SELECT timestamp FROM whole.messages WHERE id = {kept}) AND {moved}",
            "messages": f"id > {kept}",
        }
        for table, condition in newest.items():
            connection.execute(f"DELETE FROM main.{table} WHERE {condition}")
        connection.execute("PRAGMA main.journal_mode=WAL")
        connection.execute("PRAGMA wal_autocheckpoint=0")
        for table, condition in newest.items():
            connection.execute(f"INSERT INTO main.{table} SELECT * FROM whole.{table} WHERE {condition}")
        if moved and wal.stat().st_size > size:
            return False
        connection.execute("INSERT INTO main.state_meta (key, value) VALUES ('heartbeat', '0')")
        for beat in count(1):
            if wal.stat().st_size >= size:
                break
            # Each of these commits is one frame.
            connection.execute("UPDATE main.state_meta SET value = ? WHERE key = 'heartbeat'", [str(beat)])
        for name in LEFT_BY_WRITER:
            copy_file(folder / name.replace("state.db", MERGED), folder / name)
        connection.execute("PRAGMA main.journal_mode=DELETE")
    return True
