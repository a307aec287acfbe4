"""Reads a SQLite database out of a tree, as the next program to open it would find it."""

import os
import re
import sqlite3
from collections import Counter
from contextlib import closing
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

from harness.errors import CannotJudge
from harness.sweep.disk.content import Content
from harness.sweep.disk.tree import Tree

SIDECARS = ("-wal", "-journal", "-shm")
SCHEMA = "sqlite_master"

Row = tuple[object, ...]
Files = tuple[Content | None, Content | None, Content | None]
"""A database, its WAL and its journal."""

_MAGIC = b"SQLite format 3\0"
_WAL_HEADER, _FRAME_HEADER = 32, 24
_SHADOW = "(data|idx|content|docsize|config|segdir|segments|stat|node|parent|rowid)"
_EXTERNAL_CONTENT = re.compile(rb"\bcontent\s*=", re.IGNORECASE)
_OUR_TROUBLES = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_NOMEM)


class Table(NamedTuple):
    columns: tuple[str, ...]
    rows: list[Row]

    def counted(self, columns: tuple[str, ...]) -> Counter[Row]:
        """The rows with only these columns, and none if a column is missing."""
        if columns == self.columns:
            return Counter(self.rows)
        if not columns or not set(columns) <= set(self.columns):
            return Counter()
        pick = itemgetter(*map(self.columns.index, columns))
        return Counter(map(pick, self.rows) if len(columns) > 1 else zip(map(pick, self.rows)))


class Database(NamedTuple):
    tables: dict[str, Table]
    damage: str = ""


NO_TABLE = Table((), [])


def is_database(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].kind == "file" and tree[path].content.read(0, len(_MAGIC)) == _MAGIC


def files_of(tree: Tree, path: str) -> Files:
    main, wal, journal = (tree.get(path + suffix) for suffix in ("", "-wal", "-journal"))
    return (main and main.content, wal and wal.content, journal and journal.content)


def effective(files: Files) -> tuple[int, ...]:
    """Equal for files that SQLite must read alike: it never looks at a WAL's last frame if that is incomplete."""
    main, wal, journal = files
    if wal and wal.size > _WAL_HEADER:
        frame = _FRAME_HEADER + int.from_bytes(wal.read(8, 4))
        frames = (wal.size - _WAL_HEADER) // frame
        # Nor does it use the frames after the last one that ends a commit.
        while frames and not any(wal.read(_WAL_HEADER + (frames - 1) * frame + 4, 4)):
            frames -= 1
        if (size := _WAL_HEADER + frames * frame) != wal.size:
            wal = wal.cut(size)
    return hash(main), hash(wal), hash(journal)


def read_database(files: Files, scratch: Path) -> Database:
    paths = [f"{scratch}/database{suffix}" for suffix in ("", "-wal", "-journal")]
    try:
        for path, content in zip(paths, files, strict=True):
            if content:
                content.save(path)
        with closing(sqlite3.connect(paths[0], isolation_level=None)) as connection:
            connection.text_factory = bytes
            # Nobody else has this copy, and nobody needs it to last.
            connection.executescript("pragma locking_mode=exclusive; pragma synchronous=off")
            damage = _damage(connection)
            return Database({}, damage) if damage else Database(_tables(connection))
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) in _OUR_TROUBLES:
            raise CannotJudge(f"cannot open a copy of a database: {error}") from error
        return Database({}, str(error))
    except UnicodeDecodeError:
        return Database({}, "its schema is not text")
    finally:
        for path in paths:
            if os.path.exists(path):
                os.unlink(path)


def _damage(connection: sqlite3.Connection, check: str = "integrity_check") -> str:
    try:
        verdict: bytes = connection.execute(f"pragma {check}(1)").fetchone()[0]
    except sqlite3.OperationalError as error:
        # An index may need the program's own collation or function. Without them, only its pages can be checked.
        collation = re.fullmatch("no such collation sequence: (.+)", str(error))
        if collation:
            connection.create_collation(collation[1], lambda one, other: (one > other) - (one < other))
            return _damage(connection, "quick_check")
        if not str(error).startswith(("unknown function", "no such function", "no such module")):
            raise
        return _damage(connection, "quick_check") if check != "quick_check" else ""
    return "" if verdict == b"ok" else verdict.decode(errors="replace").splitlines()[-1]


def _tables(connection: sqlite3.Connection) -> dict[str, Table]:
    schema = connection.execute(f"select type, name, sql from {SCHEMA} where name not like 'sqlite!_%' escape '!'")
    entries = schema.fetchall()
    version = (b"pragma", b"user_version", connection.execute("pragma user_version").fetchone()[0])
    tables = {SCHEMA: Table(("type", "name", "sql"), [*entries, version])}
    definitions = {name.decode(): sql for kind, name, sql in entries if kind == b"table"}
    shadows: list[str] = []
    # A virtual table sorts before the tables that hold its index, whose rows mean nothing by themselves.
    for name, sql in sorted(definitions.items()):
        virtual = sql.upper().startswith(b"CREATE VIRTUAL")
        if any(re.fullmatch(shadow, name) for shadow in shadows):
            continue
        try:
            if not (virtual and _EXTERNAL_CONTENT.search(sql)):
                tables[name] = _table(connection, name)
        except sqlite3.OperationalError as error:
            if not str(error).startswith(("no such", "unknown function")):
                raise
            # It needs the program's own module or function. A virtual table's data is then read from its shadows.
        else:
            shadows += [f"{re.escape(name)}_{_SHADOW}"] * virtual
    return tables


def _table(connection: sqlite3.Connection, name: str) -> Table:
    quoted = name.replace('"', '""')
    cursor = connection.execute(f'select * from "{quoted}"')
    return Table(tuple(column[0] for column in cursor.description), cursor.fetchall())
