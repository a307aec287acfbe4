"""All that a database holds, as the next program to open it would find it."""

import re
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import apsw

from harness.rows.comparison import tables_with_rows
from harness.rows.foreign_keys import dangling_references
from harness.rows.health import FULL_TEXT, Health, agrees_with_its_content, failed_with, health_of, is_virtual
from harness.rows.records import Columns, Records, Row, text_as_bytes
from harness.rows.sql import Connection, quote
from harness.rows.tables import StoredTable

SCHEMA = "sqlite_master"

_CONTENT_OPTION = re.compile(r"""\bcontent\s*=\s*(''|"")?""", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class RecordStore:
    tables: Mapping[str, Records] = field(default_factory=dict)
    health: Health = field(default=Health("sound", "ok"))
    searches: frozenset[str] = frozenset()
    """The tables that are full-text indexes."""
    stale: frozenset[str] = frozenset()
    """The external-content indexes that disagree with their table."""
    foreign: frozenset[str] = frozenset()
    """The tables in which a module that we lack keeps its data, in a format of its own."""
    dangling: frozenset[tuple[str, str]] = frozenset()
    """The pairs of a child table and its parent table, where some child row has no parent row."""

    @property
    def readable(self) -> bool:
        return self.health.state in ("sound", "empty", "index-damaged")

    @property
    def sound(self) -> bool:
        return self.health.state in ("sound", "empty")


class _Layout(NamedTuple):
    tables: list[StoredTable]
    searches: frozenset[str]
    external: list[str]
    foreign: frozenset[str]


class ContentsReader:
    """Reads many states of a few databases, and works out each schema only once."""

    def __init__(self) -> None:
        self._layouts: dict[tuple[object, ...], _Layout] = {}

    def read(self, path: Path, *, rows: bool = True) -> RecordStore:
        """Reads a private copy, with any WAL or journal beside it. Without `rows`, only the schema's rows are read."""
        try:
            health = health_of(partial(_open_private_copy, path))
            if not RecordStore(health=health).readable:
                return RecordStore(health=health)
            with closing(_open_private_copy(path)) as connection:
                return self._read(connection, health, rows)
        except apsw.Error as error:
            return RecordStore(health=failed_with(error, path))

    def _read(self, connection: Connection, health: Health, rows: bool) -> RecordStore:
        _stand_in_collations(connection, health)
        listed = f"SELECT type, name, sql FROM {SCHEMA} WHERE name NOT LIKE 'sqlite!_%' ESCAPE '!' ORDER BY 1, 2"
        schema = tuple(connection.run(listed))
        key = schema, health.state  # A damaged index cannot be opened.
        if key not in self._layouts:
            self._layouts[key] = _layout(connection, {name: sql for kind, name, sql in schema if kind == "table"})
        layout = self._layouts[key]
        stale = frozenset(name for name in layout.external if not agrees_with_its_content(connection, name))
        entries = [tuple(text.encode() for text in entry) for entry in schema]
        if version := connection.value("PRAGMA user_version"):
            entries.append((b"pragma", b"user_version", version))
        tables = {SCHEMA: Records(("type", "name", "sql"), ("type", "name"), entries)} if entries else {}
        for table in layout.tables:
            found = list(stream_rows(connection, health, table.name, table.columns)) if rows else []
            tables[table.name] = Records(table.columns, tuple(table.key), found)
        dangling = dangling_references(connection)
        return RecordStore(tables, health, layout.searches, stale, layout.foreign, dangling)


def _open_private_copy(path: Path) -> Connection:
    """Opens a copy that nobody else uses, and that need not survive a crash."""
    with ExitStack() as on_failure:
        connection = on_failure.enter_context(closing(Connection(path.as_uri())))
        connection.run("PRAGMA locking_mode=exclusive")
        connection.run("PRAGMA synchronous=off")
        on_failure.pop_all()
    return connection


def stream_rows(connection: Connection, health: Health, table: str, columns: Columns) -> Iterator[Row]:
    """Yields every row, with its text as UTF-8 bytes."""
    _stand_in_collations(connection, health)
    names, source = map(quote, columns), f"main.{quote(table)} NOT INDEXED"
    if connection.encoding != "UTF-8":
        return map(text_as_bytes, connection.stream(f"SELECT {', '.join(names)} FROM {source}"))
    values = (f"iif(typeof({name}) = 'text', CAST({name} AS BLOB), {name})" for name in names)
    return connection.stream(f"SELECT {', '.join(values)} FROM {source}")


def _stand_in_collations(connection: Connection, health: Health) -> None:
    for kind, _, name in (each.partition(" ") for each in health.lacked):
        if kind == "collation":
            connection.stand_in_collation(name)


def _layout(connection: Connection, definitions: Mapping[str, str]) -> _Layout:
    virtual = {name: sql for name, sql in definitions.items() if is_virtual(sql)}
    searches = {name: found[1] for name, sql in virtual.items() if (found := FULL_TEXT.search(sql))}
    tables, external, foreign = [], [], set()
    for table in tables_with_rows(connection):
        owner, _, part = table.name.rpartition("_")
        option = _CONTENT_OPTION.search(virtual[table.name]) if table.name in searches else None
        if option and not option[1]:
            # It would only show the other table's rows again.
            if searches[table.name] == "5":
                external.append(table.name)
        elif owner in searches and part in ("data", "idx", "docsize", "config", "segdir", "segments", "stat"):
            continue  # This index needs a tokenizer that we lack. Its text is in the `content` table.
        else:
            tables.append(table)
            if owner in virtual and owner not in searches and not any(each.name == owner for each in tables):
                foreign.add(table.name)
    return _Layout(tables, frozenset(searches), external, frozenset(foreign))
