"""What a database defines, as named parts that can be compared one by one."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

import apsw

from harness.rows.sql import Connection
from harness.rows.tables import shadow_owner, table_kinds


@dataclass(frozen=True)
class Definition:
    kind: str
    name: str
    table: str


@dataclass(frozen=True)
class Schema:
    parts: dict[Definition, object] = field(default_factory=dict)
    wording: dict[Definition, object] = field(default_factory=dict)
    """Each table's whole statement, and the numbers in the header. These change whenever anything is added."""
    counters: dict[str, int] = field(default_factory=dict)
    """The AUTOINCREMENT counters. A counter that goes back gives out an id twice."""
    tables: tuple[str, ...] = ()
    search_tables: tuple[str, ...] = ()

    def fed_by(self, table: str) -> set[str]:
        """Returns the tables into which this table's triggers insert."""
        texts = (str(text) for part, text in self.parts.items() if part.kind == "trigger" and part.table == table)
        named = {name for text in texts for name in re.findall(r"\binto (\w+)", text)}
        return {name for name in self.tables if name.lower() in named}


def read_schema(connection: Connection) -> Schema:
    kinds = table_kinds(connection, "main")
    tables = tuple(name for name in kinds if not shadow_owner(name, kinds))
    schema = Schema(tables=tables, search_tables=tuple(name for name in tables if kinds[name] == "virtual"))
    for kind, name, table, sql in connection.run("SELECT type, name, tbl_name, sql FROM sqlite_master"):
        if (table in kinds and table not in tables) or table.startswith("sqlite_"):
            continue
        # Layout, letter case and quoting make no difference to a definition.
        text = " ".join(re.findall(r"'[^']*'|\w+|[^\s\"`\[\]]", (sql or "").lower()))
        if kinds.get(name) != "table":
            schema.parts[Definition(kind, name, table)] = text
            continue
        schema.parts[Definition(kind, name, table)], schema.wording[Definition(kind, name, table)] = "", text
        columns = 'SELECT name, lower(type), "notnull", dflt_value, pk FROM pragma_table_xinfo(?)'
        for column, *definition in connection.run(columns, [name]):
            schema.parts[Definition("column", f"{name}.{column}", name)] = definition
    for pragma in ("user_version", "application_id"):
        schema.wording[Definition("number", pragma, "")] = connection.value(f"PRAGMA {pragma}")
    with suppress(apsw.SQLError):
        schema.counters.update(connection.run("SELECT name, CAST(coalesce(seq, 0) AS INTEGER) FROM sqlite_sequence"))
    return schema


def is_exempt(patterns: Collection[str], *names: str) -> bool:
    return any(name == each or fnmatchcase(name.lower(), each.lower()) for each in patterns for name in names)


def schema_changes(before: Schema, after: Schema, volatile: Collection[str], addable: Collection[str]) -> Iterator[str]:
    """Yields each change in words. A table that was added or dropped is reported once, without its columns."""
    both = {*before.tables} & {*after.tables}
    for part in {**before.parts, **after.parts}:
        old, new = before.parts.get(part), after.parts.get(part)
        is_implied = part.kind != "table" and part.table not in both and part.table in before.tables + after.tables
        if old != new and not is_implied and not is_exempt(addable if old is None else volatile, part.name, part.table):
            fate = "added" if old is None else "dropped" if new is None else "changed"
            yield f"the {part.kind} {part.name} was {fate}"
    columns = {
        part.table for part in {**before.parts, **after.parts} if before.parts.get(part) != after.parts.get(part)
    }
    for part, old in before.wording.items():
        if after.wording.get(part, old) != old and part.name not in columns and not is_exempt(addable, part.name):
            yield f"the {part.kind} {part.name} was changed"
    for table, count in before.counters.items():
        if table in both and after.counters.get(table, 0) < count and not is_exempt(volatile, table):
            yield f"the counter of {table} went back"
