"""Connections to the SQLite that comes with the package, and pieces of SQL that hold for any name.

Whatever reads or judges a database uses this SQLite, so that no verdict depends on the system's. Two copies of SQLite
in one process break each other's locks, so a file that is open here must not be open in the `sqlite3` module too.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import apsw

from harness.errors import CannotJudge

Parameters = Sequence[Any] | Mapping[str, Any]

MAGIC = b"SQLite format 3\0"
_OPEN_FLAGS = apsw.SQLITE_OPEN_READWRITE | apsw.SQLITE_OPEN_CREATE | apsw.SQLITE_OPEN_URI
_NOT_UNDERSTOOD = re.compile("malformed database schema|unsupported file format|file is not a database")
_SEARCH_FORMAT = re.compile(r"invalid fts5 file format \(found (\d+), expected (?:\d+ or )*(\d+)\)")
_WRITER_VERSION_OFFSET, _SQLITE_4 = 96, 4_000_000


class Connection(apsw.Connection):
    """Its queries raise `CannotJudge` for an error that is not the file's fault, and `apsw.Error` for any other."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri, _OPEN_FLAGS)

    def stream(self, sql: str, parameters: Parameters = ()) -> Iterator[Any]:
        """Yields the rows one by one. In text that is not valid, the stray bytes are escaped."""
        done = 0
        try:
            try:
                for row in (cursor := self.cursor()).execute(sql, parameters):
                    yield row
                    done += 1
            except UnicodeDecodeError:
                cursor.close()
                yield from islice(self._stream_escaped(sql, parameters), done, None)
        except (apsw.FullError, apsw.NoMemError, apsw.InterruptError) as error:
            raise CannotJudge(f"cannot read {self.filename}: {error}") from error
        except apsw.Error as error:
            if self._is_too_new(str(error)):
                ours = apsw.sqlite_lib_version()
                raise CannotJudge(
                    f"a database is too new for SQLite {ours}; upgrade apsw to read it: {error}"
                ) from error
            raise

    def run(self, sql: str, parameters: Parameters = ()) -> list[Any]:
        """Runs a statement to its end, and returns its rows."""
        return list(self.stream(sql, parameters))

    def value(self, sql: str, parameters: Parameters = ()) -> Any:
        """Returns the first value of the first row, or None if there is no row."""
        return next(self.stream(sql, parameters), (None,))[0]

    def named_row(self, sql: str, parameters: Parameters = ()) -> dict[str, Any] | None:
        """Returns the first row by the names of its columns, or None if there is no row."""
        row = next(self.stream(sql, parameters), None)
        return row and dict(zip(self._column_names(sql, parameters), row, strict=True))

    @cached_property
    def encoding(self) -> str:
        return str(self.value("PRAGMA encoding"))

    def stand_in_collation(self, name: str) -> None:
        """Registers a dummy collation, since SQLite will not even scan a WITHOUT ROWID table without its own."""
        self.create_collation(name, lambda left, right: (left > right) - (left < right))

    def _column_names(self, sql: str, parameters: Parameters) -> list[str]:
        """Returns the names of a query's columns. The query must have a row."""
        return [name for name, _ in self.execute(sql, parameters).get_description()]

    def _stream_escaped(self, sql: str, parameters: Parameters) -> Iterator[Any]:
        """apsw hands over only valid text, so this runs the query again and fetches each text in hexadecimal."""
        sql = sql.rstrip("; \n")
        names = [f"c{number}" for number in range(len(self._column_names(sql, parameters)))]
        values = ", ".join(f"iif(typeof({name}) = 'text', hex({name}), {name})" for name in names)
        query = f"WITH escaped({', '.join(names)}) AS ({sql}\n) SELECT {values} FROM escaped"
        for row in self.execute(query, parameters):
            yield tuple(
                bytes.fromhex(value).decode(self.encoding, "backslashreplace") if isinstance(value, str) else value
                for value in row
            )

    def _is_too_new(self, message: str) -> bool:
        """Whether a later SQLite than ours wrote the file. Otherwise, what we cannot parse is damage."""
        if formats := _SEARCH_FORMAT.search(message):
            return int(formats[1]) > int(formats[2])
        if not _NOT_UNDERSTOOD.search(message):
            return False
        with suppress(apsw.Error):
            self.wal_checkpoint("main")  # The newest header may be in the WAL.
        _, header = self.read("main", 0, 0, _WRITER_VERSION_OFFSET + 4)
        writer = int.from_bytes(header[_WRITER_VERSION_OFFSET:])
        return header.startswith(MAGIC) and apsw.SQLITE_VERSION_NUMBER < writer < _SQLITE_4


def immutable_uri(path: Path) -> str:
    """Returns a URI for a file that nobody changes, so that SQLite takes no lock and looks for no WAL or journal."""
    return f"{path.absolute().as_uri()}?immutable=1"


def quote(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@lru_cache(maxsize=4096)
def fold(name: str) -> str:
    """Folds the case of a name as SQLite does, which is in ASCII only."""
    return name.encode().lower().decode()


def any_of(conditions: Sequence[str]) -> str:
    return joined("OR", conditions) if conditions else "0"


def all_of(conditions: Sequence[str]) -> str:
    return joined("AND", conditions)


def joined(operator: str, terms: Sequence[str]) -> str:
    """Joins the terms as a balanced tree, since SQLite allows more columns in a table than levels in an expression."""
    if len(terms) == 1:
        return f"({terms[0]})"
    middle = len(terms) // 2
    return f"({joined(operator, terms[:middle])} {operator} {joined(operator, terms[middle:])})"
