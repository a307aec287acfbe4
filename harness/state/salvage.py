"""Reads what SQLite can still read of a damaged database."""

from contextlib import closing, suppress
from pathlib import Path

import apsw

from harness.rows.comparison import tables_with_rows
from harness.rows.records import Records, Row, text_as_bytes
from harness.rows.sql import MAGIC, Connection, quote
from harness.state.content import ContentDraft
from harness.state.databases import files_of, temporary_copy
from harness.state.tree import Tree


def looks_like_a_database(tree: Tree, path: str) -> bool:
    """Checks the magic string from its second byte on, since the first may be the damaged one."""
    return tree[path].content.read(1, len(MAGIC) - 1) == MAGIC[1:]


def salvaged_tables(tree: Tree, path: str, scratch: Path) -> dict[str, Records]:
    """Returns each table's rows, up to its first bad page."""
    copy, tables = scratch / "salvaged", {}
    mended = ContentDraft(tree[path].content)
    mended.write(0, MAGIC)
    files = (mended.freeze(), *files_of(tree, path)[1:])
    with temporary_copy(files, copy), suppress(apsw.Error), closing(Connection(copy.as_uri())) as connection:
        connection.run("PRAGMA writable_schema=on")  # Without it, SQLite refuses a file that is cut short.
        connection.run("PRAGMA synchronous=off")
        for table in tables_with_rows(connection):
            rows: list[Row] = []
            with suppress(apsw.Error):
                query = f"SELECT {', '.join(map(quote, table.columns))} FROM {table.source} NOT INDEXED"
                rows.extend(map(text_as_bytes, connection.stream(query)))
            tables[table.name] = Records(table.columns, tuple(table.key), rows)
    return tables
