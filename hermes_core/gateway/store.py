"""The gateway's connection to `state.db`.

While it is open, nothing else in this process may open the file: closing that descriptor would drop SQLite's locks.
"""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from hermes_core import files
from hermes_core.database import connections, schema
from hermes_core.errors import Failure
from hermes_core.gateway.inbox import Message

BUSY_SECONDS = 1
_RECEIPT_PREFIX = "hermes-core.inbox.1:"


class Store:
    def __init__(self, path: Path) -> None:
        _create_if_new(path)
        self._path = path
        self._connection = connect(path)
        self._inodes = self._current_inodes()

    def append(self, message: Message) -> int:
        """Returns the message's row once it is durable. A message that is already there is not added again."""
        self._require_same_files()
        connection = self._connection
        connection.execute("BEGIN IMMEDIATE")
        try:
            row = self._receipt(message) or self._insert(message)
            connection.execute("COMMIT")
        finally:
            if connection.in_transaction:
                connection.execute("ROLLBACK")
        self._require_same_files()
        return row

    def close(self) -> None:
        self._connection.close()

    def _receipt(self, message: Message) -> int | None:
        found = self._connection.execute("SELECT value FROM state_meta WHERE key = ?", [_RECEIPT_PREFIX + message.id])
        return next((int(value) for (value,) in found.fetchall()), None)

    def _insert(self, message: Message) -> int:
        execute, now = self._connection.execute, time.time()
        execute(
            "INSERT OR IGNORE INTO sessions (id, source, started_at) VALUES (?, 'gateway', ?)",
            [message.session_id, now],
        )
        row = execute(
            "INSERT INTO messages (session_id, role, content, timestamp) VALUES (?, ?, ?, ?)",
            [message.session_id, message.role, message.content, now],
        ).lastrowid
        execute("UPDATE sessions SET message_count = message_count + 1 WHERE id = ?", [message.session_id])
        # The receipt commits with the message, which is what makes a second delivery harmless.
        execute("INSERT INTO state_meta (key, value) VALUES (?, ?)", [_RECEIPT_PREFIX + message.id, str(row)])
        return int(row or 0)

    def _current_inodes(self) -> list[int | None]:
        found = (files.status(path) for path in (self._path, connections.sidecar(self._path, "-wal")))
        return [status.st_ino if status else None for status in found]

    def _require_same_files(self) -> None:
        for opened, current in zip(self._inodes, self._current_inodes(), strict=True):
            # Windows gives 0 for a file that it will not let us look into.
            if opened and current not in (opened, 0):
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
        if files.size(connections.sidecar(path, "-wal")):
            raise Failure("state.db is gone, but its WAL is still there")
        with suppress(FileExistsError):
            schema.create(path.resolve())
    elif not files.size(path):
        raise Failure("state.db is empty (0 bytes)")
