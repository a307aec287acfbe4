"""Opens a database, and tells SQLite's transient errors from its permanent ones."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from hermes_core import files, retries

MAGIC = b"SQLite format 3\0"
SIDECARS = ("-wal", "-shm", "-journal")


class _Connection(sqlite3.Connection):
    """Keeps an error about a damaged schema, which Python loses if it quotes bytes that are not UTF-8."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        try:
            return super().execute(sql, parameters)
        except UnicodeDecodeError as error:
            raise _as_damage(error) from None

    def executescript(self, script: str, /) -> sqlite3.Cursor:
        try:
            return super().executescript(script)
        except UnicodeDecodeError as error:
            raise _as_damage(error) from None


def _as_damage(error: UnicodeDecodeError) -> Exception:
    if not error.object.startswith(b"malformed database schema"):
        return error
    damage = sqlite3.DatabaseError(error.object.decode(errors="backslashreplace"))
    damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
    return damage


def sidecar(database: Path, suffix: str) -> Path:
    """SQLite keeps its sidecars beside the real file, not beside a link to it."""
    return Path(f"{database.resolve()}{suffix}")


def uri(path: Path, options: str) -> str:
    return f"{path.absolute().as_uri()}?{options}"


def connect(path: Path, options: str, *, busy_seconds: float = 0) -> sqlite3.Connection:
    return sqlite3.connect(
        uri(path, options), uri=True, timeout=busy_seconds, isolation_level=None, factory=_Connection
    )


def begin_reading(path: Path, *, tolerant: bool = False) -> sqlite3.Connection:
    """Makes one attempt to open a consistent view of a live database, and leaves its files as they were."""
    if files.exists(path) and not files.size(path):
        # SQLite would take this for a new database, and delete the WAL beside it.
        raise sqlite3.DatabaseError("the file is empty")
    # The last writable connection to close merges and deletes the WAL, so a WAL that is there calls for read-only.
    # With none there it is the other way round: only a writable connection removes the empty one that it makes.
    connection = connect(path, "mode=ro" if files.exists(sidecar(path, "-wal")) else "mode=rw")
    try:
        if tolerant:
            connection.execute("PRAGMA writable_schema=ON")  # Lets SQLite read a file that has been cut short.
        connection.execute("BEGIN")
        connection.execute("PRAGMA schema_version")
    except BaseException:
        connection.close()
        raise
    return connection


@contextmanager
def reading(path: Path, *, tolerant: bool = False) -> Iterator[sqlite3.Connection]:
    with closing(retries.retry(lambda: begin_reading(path, tolerant=tolerant), may_pass)) as connection:
        yield connection


def reading_copy(path: Path) -> closing[sqlite3.Connection]:
    """Opens a file that nobody writes, such as a snapshot, with no locks and no sidecars."""
    return closing(retries.retry(lambda: connect(path, "immutable=1"), may_pass))


def creating(path: Path) -> closing[sqlite3.Connection]:
    """Opens a private draft. It needs no journal, since it is thrown away unless it is finished, checked and synced."""
    files.create(path).close()
    connection = connect(path, "mode=rw")
    connection.executescript("PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF")
    return closing(connection)


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def code(error: Exception) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def is_lock(error: Exception) -> bool:
    return code(error) in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_PROTOCOL)


def is_damage(error: Exception) -> bool:
    return code(error) in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def may_pass(error: Exception) -> bool:
    """Whether the error is transient: a lock, or one of SQLite's reports of a file that a scanner holds."""
    return is_lock(error) or code(error) in (sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY, sqlite3.SQLITE_IOERR)
