"""Actors that save messages in Hermes's schema, with the settings of Hermes's own connections."""

import sqlite3
from contextlib import suppress
from typing import Any, ClassVar

from harness.backends import backend
from harness.engine.actors.base import Place, Writer, requests, say
from harness.model import Seconds


class MessageWriter(Writer):
    patience: Seconds = 0.1
    """How long it waits for a lock."""
    drops_locks: bool = False
    """It opens and closes its own database files, which on POSIX releases every lock that it has on them."""

    stays_connected: ClassVar[bool] = True
    roles: ClassVar[tuple[str, ...]] = ("user",)
    """The messages that one transaction saves."""

    def describe(self) -> str:
        if not self.stays_connected:
            return "opens the database for each write"
        activity = "idle" if self.idle else "writing"
        return f"has the database open, {activity}" + (", its locks dropped" if self.drops_locks else "")

    def uses_plain_sql(self) -> bool:
        return self.drops_locks

    def play(self, place: Place) -> None:
        store = _Store(self, place)
        if self.stays_connected:
            with suppress(sqlite3.Error):  # It tries again at each write, where a refusal goes in the ledger.
                store.connect()
        self.settle_in(store)
        for request in requests():
            store.save(request)
            if not self.stays_connected:
                store.disconnect()
            say("ready")
        store.disconnect()

    def settle_in(self, store: "_Store") -> None:
        say("ready")


class Gateway(MessageWriter):
    """Stays connected, and saves one message a transaction."""


class Desktop(MessageWriter):
    """Stays connected, and saves a question with its answer."""

    roles = ("user", "assistant")


class Cron(MessageWriter):
    """Connects for each write, so it is often the last to close, and merges the WAL."""

    stays_connected = False


class PausedGateway(MessageWriter):
    """A gateway that was stopped with SIGSTOP, its connection still open."""

    idle: bool = True
    in_transaction: bool = False

    def describe(self) -> str:
        return "is paused with the database open" + (", inside a write transaction" if self.in_transaction else "")

    def uses_plain_sql(self) -> bool:
        return True

    def settle_in(self, store: "_Store") -> None:
        connection = store.connect()
        if self.in_transaction:
            connection.execute("BEGIN EXCLUSIVE")
        say("ready", pausing=True)
        backend().suspend_self()
        connection.rollback()


class _Store:
    def __init__(self, writer: MessageWriter, place: Place) -> None:
        self._writer, self._place = writer, place
        self._connection: sqlite3.Connection | None = None

    def connect(self) -> sqlite3.Connection:
        if self._connection is None:
            address = f"{self._place.database.as_uri()}?mode=rw"
            self._connection = sqlite3.connect(address, uri=True, timeout=self._writer.patience, isolation_level=None)
        # A forked actor's SQLite would spill statement journals to a folder outside the case.
        self._connection.executescript(
            "PRAGMA synchronous=FULL; PRAGMA foreign_keys=ON; PRAGMA temp_store=MEMORY; SELECT 1 FROM sqlite_master"
        )
        if self._writer.drops_locks:
            for suffix in ("", "-shm"):
                with suppress(FileNotFoundError):
                    open(f"{self._place.database}{suffix}", "rb").close()
        return self._connection

    def disconnect(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def save(self, request: dict[str, Any]) -> None:
        session, now = request["session"], request["time"]
        messages = [
            {"session_id": session, "role": role, "content": request["text"], "timestamp": now + index / 1000}
            for index, role in enumerate(self._writer.roles)
        ]
        source = self._writer.start
        rows = [{"table": "sessions", "key": ["id"], "values": {"id": session, "source": source}, "shared": True}]
        rows += [{"table": "messages", "key": ["session_id", "timestamp"], "values": each} for each in messages]
        say("intent", rows=rows)
        outcome = "failed"
        try:
            connection = self._connection or self.connect()
            connection.execute("BEGIN IMMEDIATE")
            connection.execute(
                "INSERT OR IGNORE INTO sessions (id, source, started_at) VALUES (?, ?, ?)", [session, source, now]
            )
            connection.executemany(
                "INSERT INTO messages (session_id, role, content, timestamp)"
                " VALUES (:session_id, :role, :content, :timestamp)",
                messages,
            )
            connection.execute(
                "UPDATE sessions SET message_count = message_count + ? WHERE id = ?", [len(messages), session]
            )
            outcome = "indeterminate"
            connection.execute("COMMIT")
        except sqlite3.Error as error:
            with suppress(sqlite3.Error):
                if self._connection:
                    self._connection.rollback()
            say(outcome, error=str(error))
        else:
            say("acknowledged")


ACTORS = {"gateway": Gateway, "desktop": Desktop, "cron": Cron, "paused-gateway": PausedGateway}
