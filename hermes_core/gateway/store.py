"""The gateway's connection to `state.db`.

While it is open, nothing else in this process may open the file: closing that descriptor would drop SQLite's locks.
"""

import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from hermes_core import files
from hermes_core.database import connections, schema, search_index, wal
from hermes_core.errors import Failure
from hermes_core.gateway.inbox import Message

BUSY_SECONDS = 1
_RECEIPT_PREFIX = "hermes-core.inbox.1:"


class Store:
    def __init__(self, path: Path) -> None:
        _create_if_new(path)
        self._path = path
        with ExitStack() as stack:
            self._connection = stack.enter_context(closing(connect(path)))
            # A read-only connection never merges as it closes. See `close`.
            self._bystander = stack.enter_context(
                closing(connections.connect(path, "mode=ro", busy_seconds=BUSY_SECONDS))
            )
            self._bystander.execute("PRAGMA schema_version").fetchall()
            self._inodes, self._last_seen = self._current_inodes(), self._stamp()
            stack.pop_all()
        self._has_older_commits = True

    def append(self, message: Message) -> int:
        """Returns the message's row once it is durable. A message that is already there is not added again."""
        self._require_same_files()
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")
        try:
            self._has_older_commits = bool(wal.size(self._path))
            row = self._receipt(message) or self._insert(message)
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        self._require_same_files()
        return row

    def merge(self) -> bool:
        """Checkpoints without waiting. Returns whether the last message is now safe in `state.db` itself."""
        self._connection.execute("PRAGMA busy_timeout=0")
        try:
            merged = wal.merge(self._connection, has_older_commits=self._has_older_commits)
        finally:
            self._connection.execute(f"PRAGMA busy_timeout={BUSY_SECONDS * 1000}")
        self._last_seen = self._stamp()
        return merged

    def close(self) -> bool:
        """Returns whether its files were still in place.

        The last connection to close merges its own WAL, and deletes whichever has the name. If ours was deleted and
        somebody has written since, that would destroy their rows. If nobody has, it saves what ours still holds.
        """
        in_place, may_merge = False, False
        with suppress(OSError):
            in_place = self._has_same_files()
            may_merge = in_place or (not wal.size(self._path) and self._stamp() == self._last_seen)
        for connection in (self._bystander, self._connection) if may_merge else (self._connection, self._bystander):
            connection.close()
        return in_place

    def _receipt(self, message: Message) -> int | None:
        found = self._connection.execute("SELECT value FROM state_meta WHERE key = ?", [_RECEIPT_PREFIX + message.id])
        return next((int(value) for (value,) in found.fetchall()), None)

    def _insert(self, message: Message) -> int:
        execute, now = self._connection.execute, time.time()
        execute(
            "INSERT OR IGNORE INTO sessions (id, source, started_at) VALUES (?, 'gateway', ?)",
            [message.session_id, now],
        )
        insert = "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)"
        values = [message.session_id, message.role, message.content, now]
        try:
            row = execute(insert, values).lastrowid
        except sqlite3.OperationalError as error:
            if not search_index.is_unsupported(error):
                raise
            search_index.detach_cjk(self._connection)
            row = execute(insert, values).lastrowid
        execute("UPDATE sessions SET message_count = message_count + 1 WHERE id = ?", [message.session_id])
        # The receipt commits with the message, which is what makes a second delivery harmless.
        execute("INSERT INTO state_meta (key, value) VALUES (?, ?)", [_RECEIPT_PREFIX + message.id, str(row)])
        return int(row or 0)

    def _current_inodes(self) -> list[int | None]:
        found = (files.status(path) for path in (self._path, connections.sidecar(self._path, "-wal")))
        return [status.st_ino if status else None for status in found]

    def _stamp(self) -> tuple[int, int] | None:
        status = files.status(self._path)
        return (status.st_size, status.st_mtime_ns) if status else None

    def _has_same_files(self) -> bool:
        # Windows gives 0 for a file that it will not let us look into. A WAL appears if the journal mode changes.
        pairs = list(zip(self._inodes, self._current_inodes(), strict=True))
        self._inodes = [opened or current for opened, current in pairs]
        return all(not opened or current in (opened, 0) for opened, current in pairs)

    def _require_same_files(self) -> None:
        if not self._has_same_files():
            raise Failure("state.db or its WAL was replaced or deleted under the gateway")


def connect(path: Path) -> sqlite3.Connection:
    connection = connections.connect(path, "mode=rw", busy_seconds=BUSY_SECONDS)
    try:
        connection.executescript("PRAGMA synchronous=EXTRA; PRAGMA foreign_keys=ON; SELECT 1 FROM messages LIMIT 1")
    except BaseException:
        connection.close()
        raise
    return connection


def _create_if_new(path: Path) -> None:
    if not files.exists(path):
        if path.is_symlink():
            raise Failure(f"state.db is a link to {path.readlink()}, where there is nothing")
        if wal.size(path):
            raise Failure("state.db is gone, but its WAL is still there")
        with suppress(FileExistsError):
            schema.create(path.resolve())
    elif not files.size(path):
        raise Failure("state.db is empty (0 bytes)")
