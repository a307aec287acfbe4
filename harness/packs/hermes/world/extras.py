"""Databases that only some worlds have, and that are too small to cache."""

import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.cache import copy_file
from harness.errors import UsageError

_SHARE_PROMPTS = """
CREATE TABLE IF NOT EXISTS system_prompts (hash TEXT PRIMARY KEY, prompt TEXT NOT NULL);
INSERT OR IGNORE INTO system_prompts
    SELECT digest(system_prompt), system_prompt FROM sessions WHERE system_prompt NOTNULL;
UPDATE sessions SET system_prompt_hash = digest(system_prompt), system_prompt = NULL WHERE system_prompt NOTNULL;
"""


def share_prompts(database: Path, pristine: Path) -> None:
    with closing(sqlite3.connect(database)) as connection:
        connection.create_function("digest", 1, lambda text: sha256(text.encode()).hexdigest())
        if ("system_prompt_hash",) not in connection.execute(
            "SELECT name FROM pragma_table_info('sessions')"
        ).fetchall():
            connection.execute("ALTER TABLE sessions ADD COLUMN system_prompt_hash TEXT")
        connection.executescript(_SHARE_PROMPTS)
        pristine.unlink()  # It is a link into the cache.
        with closing(sqlite3.connect(pristine)) as copy:
            connection.backup(copy)
            copy.execute("PRAGMA journal_mode=DELETE")


def place_other_database(root: Path, name: str) -> None:
    """As a killed writer leaves it."""
    path = root / name
    if path.exists() or any(folder.is_file() for folder in path.parents):
        raise UsageError(f"given.other_databases: {name} clashes with a file or folder that the world has")
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=root) as folder, closing(sqlite3.connect(Path(folder, "store"))) as connection:
        connection.executescript("CREATE TABLE notes (id INTEGER PRIMARY KEY, text TEXT); PRAGMA journal_mode=WAL")
        with connection:
            connection.executemany("INSERT INTO notes (text) VALUES (?)", [(f"Note {n}. " * 40,) for n in range(50)])
        for suffix in ("", "-wal"):
            copy_file(Path(folder, f"store{suffix}"), Path(f"{path}{suffix}"), mode=0o600)
