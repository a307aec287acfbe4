"""Judges a database without changing it. "I could not read it" and "it is damaged" are different answers."""

import sqlite3
from contextlib import closing
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from hermes_core import files, retries, terminal
from hermes_core.database import connections, damage
from hermes_core.errors import cause


class State(Enum):
    OK = auto()
    ABSENT = auto()
    LOCKED = auto()
    UNREADABLE = auto()
    INDEX_DAMAGE = auto()
    TABLE_DAMAGE = auto()
    BAD_HEADER = auto()
    EMPTY = auto()


class Verdict(NamedTuple):
    state: State
    detail: str = ""
    sessions: int | None = None

    @property
    def unknown(self) -> bool:
        """Whether nothing was learnt about the content, in which case nothing may be done to it."""
        return self.state in (State.LOCKED, State.UNREADABLE)

    @property
    def damaged(self) -> bool:
        return self.corrupt or self.state is State.INDEX_DAMAGE

    @property
    def corrupt(self) -> bool:
        """Whether rows cannot be read. A damaged index does not count, since it can be rebuilt."""
        return self.state in (State.TABLE_DAMAGE, State.BAD_HEADER, State.EMPTY)


def examine(path: Path) -> Verdict:
    """Judges a database. Call it with no connection open, since reading the raw file would drop our locks."""
    terminal.progress(f"Checking {path.name}")
    previous = None
    for _ in retries.attempts():
        verdict = examine_once(path)
        if verdict.state in (State.OK, State.ABSENT):
            return verdict
        # SQLite reports a failed read as "malformed", so damage counts only if it is seen twice in a readable file.
        if not verdict.unknown and previous is verdict.state:
            return _unreadable_bytes(path) or verdict
        previous = verdict.state
    return verdict if verdict.unknown else Verdict(State.UNREADABLE, "two checks in a row disagree")


def examine_once(path: Path) -> Verdict:
    try:
        found = files.status(path)
        if found is None:
            return Verdict(State.ABSENT, "the file is gone")
        if found.st_size == 0:
            return Verdict(State.EMPTY, "the file is empty (0 bytes)")
        with closing(connections.begin_reading(path)) as connection:
            return judge(connection)
    except (OSError, sqlite3.Error) as error:
        return _from_error(path, error)


def judge(connection: sqlite3.Connection) -> Verdict:
    if found := damage.find(connection):
        return Verdict(State.INDEX_DAMAGE if found.only_indexes else State.TABLE_DAMAGE, found.detail)
    if "sessions" not in damage.tables(connection):
        return Verdict(State.OK)
    return Verdict(State.OK, sessions=connection.execute("SELECT count(*) FROM sessions").fetchone()[0])


def _from_error(path: Path, error: Exception) -> Verdict:
    if connections.is_lock(error):
        return Verdict(State.LOCKED, "database is locked")
    if connections.code(error) == sqlite3.SQLITE_NOTADB:
        return _judge_header(path)
    if connections.is_damage(error):
        return Verdict(State.TABLE_DAMAGE, str(error))
    return Verdict(State.UNREADABLE, cause(error))


def _judge_header(path: Path) -> Verdict:
    try:
        header = files.read(path, 100) or b""
    except OSError as error:
        return Verdict(State.UNREADABLE, cause(error))
    return Verdict(State.BAD_HEADER, "file is not a database" + ("" if any(header) else "; its header is zeroed"))


def _unreadable_bytes(path: Path) -> Verdict | None:
    try:
        for part in filter(files.exists, (path, connections.sidecar(path, "-wal"))):
            with files.open_to_read(part) as file:
                for _ in files.chunks(file):
                    pass
    except OSError as error:
        return Verdict(State.UNREADABLE, cause(error))
    return None
