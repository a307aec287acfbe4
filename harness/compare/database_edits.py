"""Makes the edits of a trial that change a database's rows."""

import json
import sqlite3
import tempfile
from contextlib import closing, suppress
from pathlib import Path

from harness.compare.trials import TWIN_MARK, Edit
from harness.rows.sql import quote
from harness.state.content import Content, content_of
from harness.state.databases import files_of
from harness.state.sidecars import DATA_PARTS
from harness.state.tree import Tree

_TWINS_MAX = 200


def edited_database(tree: Tree, path: str, edits: list[Edit]) -> dict[str, Content]:
    """Its files by their suffixes. The edits stay in the WAL, if it has one, as a killed writer's commits do."""
    with tempfile.TemporaryDirectory() as folder:
        files = {suffix: Path(folder, f"db{suffix}") for suffix in DATA_PARTS}
        for file, content in zip(files.values(), files_of(tree, path), strict=True):
            if content:
                file.write_bytes(bytes(content))
        with closing(sqlite3.connect(files[""], isolation_level=None)) as database:
            for edit in edits:
                with suppress(sqlite3.Error):
                    database.executescript("PRAGMA synchronous = off; PRAGMA wal_autocheckpoint = 0")
                    if edit.kind == "sql":
                        database.execute(edit.value)
                    else:
                        (_add_twins if edit.kind == "twin" else _level)(database, edit)
            return {suffix: content_of(file.read_bytes()) for suffix, file in files.items() if file.exists()}


def _add_twins(database: sqlite3.Connection, edit: Edit) -> None:
    """A twin differs from its row in one column, and in as few others as the table's unique keys allow."""
    table, column = edit.key.split(".")
    info = database.execute("SELECT name, upper(type), pk FROM pragma_table_info(?)", [table]).fetchall()
    values, primary = {name: quote(name) for name, _, _ in info}, [(name, kind) for name, kind, key in info if key]
    for (index,) in database.execute('SELECT name FROM pragma_index_list(?) WHERE "unique"', [table]).fetchall():
        key = [name for (name,) in database.execute("SELECT name FROM pragma_index_info(?)", [index]) if name]
        if key and column not in key:
            values[key[-1]] = _lengthened(key[-1])
    values[column] = ":value" if edit.value else _lengthened(column)
    if [kind for _, kind in primary] == ["INTEGER"]:
        values[primary[0][0]] = "NULL"
    database.execute(
        f"INSERT OR IGNORE INTO {quote(table)} ({', '.join(map(quote, values))}) "
        f"SELECT {', '.join(values.values())} FROM {quote(table)} LIMIT {_TWINS_MAX}",
        {"value": json.loads(edit.value or "null")},
    )


def _level(database: sqlite3.Connection, edit: Edit) -> None:
    """A row takes from another each value that it lacks, but for references, and times, which mostly mark a state."""
    for (name,) in database.execute("SELECT name FROM pragma_table_info(?)", [edit.key]).fetchall():
        if not name.endswith(("_id", "_at")):
            table, column = quote(edit.key), quote(name)
            held = f"SELECT max({column}) FROM {table}"
            database.execute(f"UPDATE OR IGNORE {table} SET {column} = ({held}) WHERE {column} IS NULL")


def _lengthened(column: str) -> str:
    name = quote(column)
    return f"CASE typeof({name}) WHEN 'text' THEN {name} || '{TWIN_MARK}' ELSE {name} + 1 END"
