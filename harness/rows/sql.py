"""Connections, and pieces of SQL that hold for any name and any number of columns."""

import sqlite3
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

# Errors of the machine, which say nothing about the file.
MACHINE_ERRORS = {sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM, sqlite3.SQLITE_INTERRUPT}


class Connection(sqlite3.Connection):
    """SQLite quotes a damaged schema in its error byte for byte, and Python then fails to decode the error itself."""

    def execute(self, sql: str, parameters: Any = (), /) -> sqlite3.Cursor:
        try:
            return super().execute(sql, parameters)
        except UnicodeDecodeError as error:
            if not error.object.startswith(b"malformed database schema"):
                raise
            damage = sqlite3.DatabaseError(error.object.decode(errors="backslashreplace"))
            damage.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise damage from None


def connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, uri=True, isolation_level=None, factory=Connection)
    connection.text_factory = lambda text: text.decode(errors="backslashreplace")
    return connection


def stand_in_collation(connection: sqlite3.Connection, name: str) -> None:
    """SQLite will not even scan a WITHOUT ROWID table unless its collation exists. We never search by it."""
    connection.create_collation(name, lambda left, right: (left > right) - (left < right))


def error_code(error: sqlite3.Error) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """SQLite ignores case in names, in ASCII only."""
    return name.encode().lower().decode()


def any_of(conditions: Sequence[str]) -> str:
    return joined("OR", conditions) if conditions else "0"


def all_of(conditions: Sequence[str]) -> str:
    return joined("AND", conditions)


def joined(operator: str, terms: Sequence[str]) -> str:
    """As a balanced tree, because SQLite allows more columns in a table than levels in an expression."""
    if len(terms) == 1:
        return f"({terms[0]})"
    middle = len(terms) // 2
    return f"({joined(operator, terms[:middle])} {operator} {joined(operator, terms[middle:])})"
