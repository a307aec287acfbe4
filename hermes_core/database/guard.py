"""Proves that nobody else uses a database, and keeps it so while work is done."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from hermes_core import files, retries
from hermes_core.database import connections
from hermes_core.errors import Failure, cause
from hermes_core.system import holders, locks, native


class Busy(Failure):
    """The database is in use, or cannot be proved not to be."""


class Unreadable(Busy):
    """The database cannot be read, though nobody was found to hold it."""


class Activity(NamedTuple):
    reason: str
    retired_by: tuple[int, ...] = ()
    """Processes that hold a deleted database or sidecar. What they write reaches nobody else."""
    refusal: type[Busy] = Busy


def activity(path: Path) -> Activity | None:
    """Says who is using the database, or returns None if it is proved quiet. Call it with no connection open on it."""
    parts = [path.resolve(), *(connections.sidecar(path, suffix) for suffix in connections.SIDECARS)]
    refusal = Busy
    try:
        # The scan sees holders that have no lock; the probe sees locks whose holders are out of sight.
        if found := holders.scan(parts):
            pids = ", ".join(str(pid) for pid in sorted({holder.pid for holder in found}))
            retired = tuple(holder.pid for holder in found if holder.deleted)
            return Activity(f"process(es) [{pids}] still hold {path.name}", retired)
        refusal = Unreadable  # From here on, an error is the file's and not a holder's.
        if is_locked(path) or is_locked(connections.sidecar(path, "-shm")):
            return Activity(f"another process holds a lock on {path.name}")
    except OSError as error:
        return Activity(f"{path.name} cannot be inspected: {cause(error)}", refusal=refusal)
    return None


def retired_holders(path: Path) -> list[int]:
    """Returns the processes whose latest rows may be in a deleted file. Call it with no connection open."""
    if not native.sees_deleted_files:
        return []
    # A connection that is closing deletes its sidecars a moment before it lets go of them, so look twice.
    first = activity(path)
    second = activity(path) if first and first.retired_by else None
    return sorted(set(first.retired_by) & set(second.retired_by)) if first and second else []


def is_locked(path: Path) -> bool:
    """Asks the system about locks, since a probing SQLite connection would merge the WAL as it closed."""
    try:
        with files.open_to_read(path) as file:
            return locks.range_owner(file.fileno()) is not None
    except FileNotFoundError:
        return False


def require_quiet(path: Path) -> None:
    # A short wait outlasts a scanner or a passing reader.
    for _ in retries.attempts(seconds=0.5):
        if (found := activity(path)) is None:
            return
    raise found.refusal(found.reason) if found else Busy()


@contextmanager
def owning(path: Path) -> Iterator[sqlite3.Connection]:
    """Gives the only connection to the database. Check and work on this one, so that no writer fits in between."""
    try:
        connection = retries.retry(lambda: _take(path), connections.may_pass)
    except sqlite3.Error as error:
        if connections.is_lock(error):
            raise Busy(f"another process holds a lock on {path.name}") from error
        raise
    with closing(connection):
        yield connection


def _take(path: Path) -> sqlite3.Connection:
    connection = connections.connect(path, "mode=rw")
    try:
        # In this mode the lock outlives the transaction, and conflicts with readers and idle WAL connections too.
        connection.executescript("PRAGMA locking_mode=EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT; PRAGMA synchronous=EXTRA")
    except BaseException:
        connection.close()
        raise
    return connection
