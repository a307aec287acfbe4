"""Puts other content in the place of a live database.

Renaming over a database strands whoever has it open, and an old WAL would be replayed over the new file. So the
pages go through SQLite, under the exclusive guard. Only a file that no connection can write is swapped.
"""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from hermes_core import files
from hermes_core.database import connections, copying, damage, guard, health, wal
from hermes_core.database.health import State
from hermes_core.errors import Failure, cause
from hermes_core.system import syncing


class Claim(NamedTuple):
    """A database that nobody else can write for now."""

    path: Path
    state: State
    owner: sqlite3.Connection | None = None
    """It is None if the file is absent, read-only, or too damaged to open."""
    raw: BinaryIO | None = None
    """This is opened before `owner` and closed after it, since closing it drops the lock."""


@contextmanager
def claiming(path: Path) -> Iterator[Claim]:
    path = path.resolve()
    guard.require_quiet(path)
    verdict = health.examine(path)
    if verdict.unknown:
        refusal = guard.Busy if verdict.state is State.LOCKED else guard.Unreadable
        raise refusal(f"{path.name} cannot be read just now: {verdict.detail}")
    with ExitStack() as stack:
        raw = owner = None
        if verdict.state in (State.OK, State.INDEX_DAMAGE, State.TABLE_DAMAGE) and os.access(path, os.W_OK):
            raw = stack.enter_context(files.open_to_read(path))
            try:
                owner = stack.enter_context(guard.owning(path))
            except sqlite3.DatabaseError as error:
                if not (verdict.corrupt and connections.is_damage(error)):
                    raise
                raw.close()
                raw = None
        yield Claim(path, verdict.state, owner, raw)


def set_aside(claim: Claim) -> Path | None:
    """Copies a damaged file and its log byte for byte, for a recovery tool. None if there is nothing to copy."""
    parts = [suffix for suffix in ("-wal", "-journal", "") if files.exists(Path(f"{claim.path}{suffix}"))]
    if not parts:
        return None
    kept = files.unused(Path(f"{claim.path}.damaged-{time.strftime('%Y%m%d-%H%M%S', time.gmtime())}"))
    for suffix in parts:
        with files.partial(kept) as draft, ExitStack() as stack:
            already_open = None if suffix else claim.raw
            source = already_open or stack.enter_context(files.open_to_read(Path(f"{claim.path}{suffix}")))
            files.copy_verified(source, draft)
            syncing.sync_file(draft)
            files.rename(draft, Path(f"{kept}{suffix}"))
    return Path(f"{kept}{parts[-1]}")


def replace(claim: Claim, source: Path) -> None:
    """Replaces the content. The caller has verified the source, and has copied the old content somewhere."""
    if claim.owner is None:
        _swap(claim, source)
        return
    with connections.reading_copy(source) as connection:
        left_wal = _leave_wal_if_page_sizes_differ(claim, claim.owner, connection)
        copying.transfer(connection, claim.owner)
    # The new content is committed, and whatever fails from here on must say so.
    try:
        if left_wal:
            claim.owner.execute("PRAGMA journal_mode=WAL").fetchall()
        wal.merge_and_truncate(claim.owner, claim.path)
        problem = damage.problem_in_copy(claim.owner)
    except (Failure, OSError, sqlite3.Error) as error:
        problem = cause(error)
    if problem:
        raise Failure(f"{claim.path.name} was replaced, but could not then be merged and checked: {problem}")


def _leave_wal_if_page_sizes_differ(claim: Claim, owner: sqlite3.Connection, source: sqlite3.Connection) -> bool:
    """Leaves WAL mode, in which SQLite cannot change the page size. The owner's lock lasts through the switch."""
    ours, theirs = (connection.execute("PRAGMA page_size").fetchone() for connection in (owner, source))
    if ours == theirs or owner.execute("PRAGMA journal_mode").fetchone() != ("wal",):
        return False
    wal.merge_and_truncate(owner, claim.path)
    owner.execute("PRAGMA journal_mode=DELETE").fetchall()
    return True


def _swap(claim: Claim, source: Path) -> None:
    with files.partial(claim.path) as draft:
        with files.open_to_read(source) as file:
            files.copy_verified(file, draft)
        files.inherit(draft, files.status(claim.path))
        syncing.sync_file(draft)
        # Copying took time, and anyone may start a database in an empty or absent file.
        guard.require_quiet(claim.path)
        if claim.state in (State.ABSENT, State.EMPTY) and files.size(claim.path):
            raise guard.Busy(f"another process has just created {claim.path.name}")
        remove_sidecars(claim.path)
        (files.rename_to_new if claim.state is State.ABSENT else files.rename)(draft, claim.path)


def remove_sidecars(database: Path) -> None:
    for suffix in connections.SIDECARS:
        files.remove(connections.sidecar(database, suffix))
    syncing.sync_folder(database.resolve().parent)
