"""Actors that keep a database busy and write nothing."""

import sqlite3
from contextlib import closing
from typing import Literal

from harness.engine.actors.base import Actor, Place, hold_until_dismissed
from harness.model import Seconds


class PinnedReader(Actor):
    """Keeps a read transaction open, so that no later commit can be checkpointed."""

    def describe(self) -> str:
        return "keeps a read transaction open"

    def play(self, place: Place) -> None:
        with closing(sqlite3.connect(place.database, isolation_level=None)) as connection:
            connection.execute("BEGIN")
            connection.execute("SELECT count(*) FROM sqlite_master").fetchone()
            hold_until_dismissed()


class LockHolder(Actor):
    lock: Literal["write", "exclusive"] = "write"
    """A write lock leaves the database readable; `locking_mode=EXCLUSIVE` does not."""
    lasts: Seconds | None = None
    """For a scenario about patience. The default is until the actor is stopped."""

    def describe(self) -> str:
        lock = "the write lock" if self.lock == "write" else "the database with locking_mode=EXCLUSIVE"
        return f"holds {lock}" + (f" for {self.lasts:g} s" if self.lasts else "")

    def play(self, place: Place) -> None:
        with closing(sqlite3.connect(place.database, isolation_level=None)) as connection:
            if self.lock == "exclusive":
                connection.execute("PRAGMA locking_mode=EXCLUSIVE")
            connection.execute("BEGIN EXCLUSIVE" if self.lock == "exclusive" else "BEGIN IMMEDIATE")
            hold_until_dismissed(self.lasts)
        if self.lasts:
            hold_until_dismissed()
