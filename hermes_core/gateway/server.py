"""Commits each message in the inbox, then acknowledges it, until it is told to stop."""

import os
import signal
import sqlite3
from pathlib import Path

from hermes_core import retries, terminal
from hermes_core.database import connections
from hermes_core.errors import Failure, cause
from hermes_core.gateway import inbox, records
from hermes_core.gateway.store import Store
from hermes_core.home import Home
from hermes_core.system import native
from hermes_core.system.watching import Watch

LOCKED_ATTEMPTS = 10  # Each waits a second for the lock.
RETRY_SECONDS = 0.25


class Server:
    def __init__(self, home: Home) -> None:
        self._home = home
        self._store: Store | None = None
        self._stopping = False
        self._failures = 0
        self._last_complaint = ""

    def run(self, ready_descriptor: int | None) -> None:
        inbox.prepare(self._home)
        watch = Watch(inbox.folder(self._home))
        for number in native.stop_signals:
            signal.signal(number, self._request_stop)
        try:
            retries.retry(self._open, connections.may_pass)
            records.save_state(self._home, "running")
            terminal.say(f"✓ Gateway is running (PID: {os.getpid()})")
            if ready_descriptor is not None:
                os.write(ready_descriptor, b"\n")
                os.close(ready_descriptor)
            while not self._stopping:
                emptied = self._drain()
                watch.wait(None if emptied else RETRY_SECONDS)
        finally:
            self._leave()

    def _request_stop(self, *_: object) -> None:
        self._stopping = True

    def _open(self) -> Store:
        if self._store is None:
            inbox.requeue_unmerged(self._home)  # Nobody has been watching the WAL.
            self._store = Store(self._home.database)
        return self._store

    def _close(self) -> bool:
        """Closes the store. Returns whether one was open, with its files in place."""
        store, self._store = self._store, None
        return store is not None and store.close()

    def _leave(self) -> None:
        if self._close():
            inbox.forget_unmerged(self._home)
        elif count := inbox.requeue_unmerged(self._home):
            raise Failure(f"{count} acknowledged message(s) may have been lost with the WAL, and will be saved again")

    def _drain(self) -> bool:
        """Stores the waiting messages. Returns False if one has to wait, along with those behind it."""
        try:
            for path in inbox.waiting(self._home):
                if self._stopping:
                    break
                self._deliver(path)
                self._failures, self._last_complaint = 0, ""
        except (OSError, sqlite3.OperationalError) as error:
            self._failures += 1
            if line := complaint(self._home, error, self._failures):
                self._complain(line)
            if isinstance(error, sqlite3.Error) and not connections.is_lock(error):
                self._close()  # A connection opened while a scanner held the file stays read-only for ever.
            return False
        return True

    def _deliver(self, path: Path) -> None:
        try:
            message = inbox.read(path)
        except Failure as error:
            terminal.fail(f"Message rejected: {error}. It is kept as {inbox.reject(self._home, path)}")
            return
        if message:
            store = self._open()
            row = store.append(message)
            inbox.acknowledge(self._home, path, message, row, merged=store.merge())

    def _complain(self, line: str) -> None:
        if line != self._last_complaint:
            terminal.fail(line)
        self._last_complaint = line


def complaint(home: Home, error: Exception, failures: int) -> str | None:
    """Returns the line for a failed write. Contention and disk faults need different cures, and so different lines."""
    waits = "Messages wait in the inbox."
    if not connections.is_lock(error):
        return f"A message could not be delivered yet ({home.label}): {cause(error)}. {waits}"
    if failures >= LOCKED_ATTEMPTS:
        return f"state.db is locked by another process ({home.label}). {waits}"
    return None
