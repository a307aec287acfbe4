"""Draws a database's states by seed: real SQLite's files after each statement, and the same with one thing spoiled."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from harness.state.content import content_of
from harness.state.tree import Node

# Each makes a table of the columns a, b and c.
TABLES = [
    "create table @(a integer primary key, b, c)",
    "create table @(a integer primary key autoincrement, b text, c real); create index @i on @(b, c desc)",
    "create table @(a text primary key, b, c); create index @i on @(c) where c > 5",
    "create table @(a, b, c)",
    "create table @(a, b text collate nocase, c); create unique index @i on @(b)",
    "create table @(a, b collate rtrim, c, primary key(b desc, a)) without rowid; create index @i on @(c)",
    "create table @(a int unique, b not null, c check(c is not 7)); create index @i on @(length(b), a)",
    "create table @(a int primary key, b text, c any) strict",
    "create table @(a, d as (length(b)), b, e as (a + 1) stored, c); create index @i on @(d, e)",
    "create table @(a integer primary key, b); insert into @ values (900, 'short'); alter table @ add c default 3",
    "create table @(a integer primary key desc, b numeric, c integer)",
]
EXTRAS = [
    "",
    "",
    "create virtual table s using fts5(b); insert into s(rowid, b) select a, b from t where typeof(a) = 'integer'",
    "create virtual table s using fts5(b, content=t); insert into s(s) values ('rebuild')",
]


def _value(random):
    kind = random.randrange(8)
    if kind < 3:
        return random.choice(["a", "A", "é", "b "]) * random.choice([1, 2, 9, 30, 700]) + str(random.randrange(40))
    return [None, random.randrange(10), random.random() * 9, random.randbytes(random.randrange(9)), 2.0][kind - 3]


def _statement(random, careful):
    """A careful history changes each key once at most, so most of its states are good."""
    table, key = random.choice("ttu"), careful.pop() if careful else random.randrange(150)
    choices = [
        (f"insert into {table}(a, b, c) values (?, ?, ?)", [key + 200, _value(random), _value(random)]),
        (f"update {table} set {random.choice('bc')} = ? where a = ?", [_value(random), key]),
        (f"delete from {table} where a = ?", [key]),
        (f"delete from {table} where a between ? and ?", [key + 1000, key + 1040]),
    ]
    if not careful:
        choices += [
            (f"insert into {table}(a, b, c) select a, b, c from {random.choice('tu')} where a = ?", [key]),
            (f"delete from {table} where a between ? and ?", [key, key + 40]),
            random.choice([("delete from u", []), ("create index later on t(c)", []), ("vacuum", [])]),
            ("insert into s(b) values ('x')", []),
        ]
    return random.choice(choices)


def tree_of(files):
    return {name: Node(n, "file", content_of(data), 0o644, 0) for n, (name, data) in enumerate(files.items())}


def history(random, folder: Path, length):
    """The files by name, at first and after each statement."""
    path, states = folder / "db", []

    def note():
        states.append({each.name: each.read_bytes() for each in folder.glob("db*") if each.name != "db-shm"})

    def attempt(sql, values=()):
        with suppress(sqlite3.IntegrityError, sqlite3.OperationalError):
            db.execute(sql, values)

    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(f"pragma page_size={random.choice([512, 512, 1024, 8192])}; pragma synchronous=off")
        db.executescript(f"pragma secure_delete={random.randrange(2)}; pragma wal_autocheckpoint=25")
        db.executescript(f"pragma journal_mode={random.choice(['wal', 'wal', 'delete', 'persist', 'truncate'])}")
        for table in "tu":
            db.executescript(random.choice(TABLES).replace("@", table) + "; begin")
            for key in (*range(random.choice([3, 120])), *range(1000, 1000 + random.choice([0, 150]))):
                attempt(f"insert into {table}(a, b, c) values (?, ?, ?)", [key, _value(random), _value(random)])
            db.execute("commit")
        with suppress(sqlite3.DatabaseError):
            db.executescript(random.choice(EXTRAS))
        db.executescript(f"pragma cache_size=1; pragma cache_spill=1; pragma synchronous={random.choice([0, 0, 1])}")
        note()
        careful = random.sample(range(150), 150) if random.random() < 0.5 else []
        for _ in range(length):
            if random.random() < 0.25:
                attempt("commit" if db.in_transaction else "begin")
            attempt(*_statement(random, careful))
            note()
        attempt("commit")
    note()
    return states


def spoiled(random, earlier, files):
    """A byte is changed, or a page is lost or misplaced, mostly where the two states differ."""
    name = random.choice([*files, "db"])
    data, old = bytearray(files[name]), earlier.get(name, b"")
    starts = range(0, len(data), 512)
    changed = [at for at in starts if data[at : at + 512] != old[at : at + 512]]
    if not data:
        return files
    at, way = random.choice(changed if changed and random.random() < 0.9 else starts), random.randrange(6)
    piece = data[at : at + 512]
    if way < 3:
        fresh = [n for n, byte in enumerate(piece) if old[at + n : at + n + 1] != bytes([byte])]
        place = random.choice([range(min(len(piece), 14)), fresh or [0], range(len(piece))][way])
        data[at + place] ^= random.choice([1, 1, 2, 128, random.randrange(1, 256)])
    elif way == 5 and name != "db":
        del data[at + random.randrange(512) :]
    else:
        source = old[at : at + 512] if way == 3 else data[random.choice(starts) :][:512]
        data[at : at + len(piece)] = source.ljust(512, b"\0")[: len(piece)]
    return files | {name: bytes(data)}
