import shutil
import sqlite3
import tracemalloc
from collections import Counter
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness.rows import TableLoss, compare_rows, examine

KEYED = "CREATE TABLE t (id INTEGER PRIMARY KEY, v, w); INSERT INTO t (id, v) VALUES (1, 'a'), (2, 1), (3, x'61');"
KEYLESS = "CREATE TABLE t (v COLLATE NOCASE); INSERT INTO t VALUES ('a'), ('b'), ('b'), (1), (NULL);"
SEARCH = "CREATE VIRTUAL TABLE s USING fts5(v); INSERT INTO s VALUES ('one'); INSERT INTO s VALUES ('two');"
NO_MODULE = "PRAGMA writable_schema=ON; UPDATE sqlite_master SET sql = replace(sql, 'fts5', 'absent');"


def run(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.create_collation("backwards", lambda left, right: (left < right) - (left > right))
        connection.executescript(f"PRAGMA synchronous=OFF; PRAGMA journal_mode=MEMORY; {script}")
    return path


@pytest.fixture
def losses(tmp_path):
    def compare(setup, change, volatile=()):
        before = run(tmp_path / "before?#é.db", setup)
        after = run(shutil.copy(before, tmp_path / "after %41.db"), change)
        return compare_rows(before, after, volatile=volatile)

    return compare


def rebuilt(definition, select="*"):
    return (
        f"ALTER TABLE t RENAME TO o; CREATE TABLE t {definition}; INSERT INTO t SELECT {select} FROM o; DROP TABLE o;"
    )


CASES = {
    "additions": (KEYED, "INSERT INTO t VALUES (9, 9, 9); ALTER TABLE t ADD x DEFAULT 1; CREATE TABLE u (v)", 0, 0),
    "deleted": (KEYED, "DELETE FROM t WHERE id = 2", 1, 0),
    "integer to real": (KEYED, "UPDATE t SET v = 1.0 WHERE id = 2", 0, 1),
    "blob to text": (KEYED, "UPDATE t SET v = 'a' WHERE id = 3", 0, 1),
    "null filled": (KEYED, "UPDATE t SET w = '' WHERE id = 3", 0, 1),
    "affinity changed": (KEYED, rebuilt("(id INTEGER PRIMARY KEY, v TEXT, w)"), 0, 1),
    "table dropped": (KEYED, "DROP TABLE t", 3, 0),
    "table became a view": (KEYED, "ALTER TABLE t RENAME TO u; CREATE VIEW t AS SELECT * FROM u", 3, 0),
    "empty table dropped": ("CREATE TABLE t (v)", "DROP TABLE t", 0, 0),
    "column dropped": (KEYED, "ALTER TABLE t DROP v", 0, 3),
    "empty column dropped": (KEYED, "ALTER TABLE t DROP w", 0, 0),
    "key dropped": (KEYED, rebuilt("(v, w)", "v, w"), 3, 0),
    "reordered and recased": (KEYED, rebuilt("(W, V, ID INTEGER PRIMARY KEY)", "w, v, id"), 0, 0),
    "no longer a key": (
        KEYED,
        rebuilt("(id, v, w)") + "INSERT INTO t VALUES (1, 0, 0); UPDATE t SET v = 5 WHERE id = 2",
        0,
        1,
    ),
    "renumbered": (KEYLESS, "UPDATE t SET rowid = 100 - rowid", 0, 0),
    "one of two copies": (KEYLESS, "UPDATE t SET v = 'a' WHERE rowid = 2", 1, 0),
    "keyless case": (KEYLESS, "UPDATE t SET v = 'A' WHERE v = 'a'", 1, 0),
    "column named rowid": (
        "CREATE TABLE t (rowid); INSERT INTO t VALUES (1), (1)",
        "DELETE FROM t WHERE oid = 1",
        1,
        0,
    ),
    "case of a key": (
        "CREATE TABLE t (k TEXT COLLATE NOCASE PRIMARY KEY) WITHOUT ROWID; INSERT INTO t VALUES ('a'), ('b')",
        "UPDATE t SET k = 'A' WHERE k = 'a'",
        0,
        1,
    ),
    "trailing space": (
        "CREATE TABLE t (k PRIMARY KEY, v COLLATE RTRIM); INSERT INTO t VALUES (1, 'a')",
        "UPDATE t SET v = 'a '",
        0,
        1,
    ),
    "unknown collation": (
        "CREATE TABLE t (k COLLATE backwards PRIMARY KEY, v COLLATE backwards) WITHOUT ROWID;"
        "INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4)",
        "DELETE FROM t WHERE v = 2; UPDATE t SET v = 0 WHERE v = 3",
        1,
        1,
    ),
    "unknown collation beside a rowid": (
        "CREATE TABLE t (k COLLATE backwards PRIMARY KEY, v COLLATE backwards); CREATE INDEX i ON t (v);"
        "INSERT INTO t VALUES ('a', 1), ('b', 2), ('c', 3), (NULL, 4)",
        "DELETE FROM t WHERE v IN (2, 4); UPDATE t SET v = 0 WHERE v = 3",
        2,
        1,
    ),
    "null keys": (
        "CREATE TABLE t (a, b, v, PRIMARY KEY (a, b)); INSERT INTO t VALUES (1, NULL, 1), (1, NULL, 1), (1, 1, 1)",
        "DELETE FROM t WHERE rowid = 1",
        1,
        0,
    ),
    "generated": (
        "CREATE TABLE t (id INTEGER PRIMARY KEY, v, s AS (v + 1) STORED, g AS (v * 2));"
        "INSERT INTO t VALUES (1, 1), (2, 2)",
        "UPDATE t SET v = 7 WHERE id = 1",
        0,
        1,
    ),
    "invalid utf-8": (
        "CREATE TABLE t (k PRIMARY KEY, v); INSERT INTO t VALUES (CAST(x'ff' AS TEXT), CAST(x'6100fe' AS TEXT))",
        "UPDATE t SET v = CAST(x'6100fd' AS TEXT)",
        0,
        1,
    ),
    "odd names": (
        'CREATE TABLE "a ""b"".[c]" ("select" PRIMARY KEY, "é\n?", content, side);'
        'INSERT INTO "a ""b"".[c]" VALUES (1, 1, 1, 1), (NULL, 2, 2, 2)',
        'UPDATE "a ""b"".[c]" SET "é\n?" = 3',
        1,
        1,
    ),
    "very wide": (
        f"CREATE TABLE t (k PRIMARY KEY, {', '.join(f'c{n}' for n in range(1100))});"
        "INSERT INTO t (k) VALUES (1), (NULL)",
        "UPDATE t SET c1099 = 1",
        1,
        1,
    ),
    "bookkeeping": (
        "CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT); INSERT INTO t VALUES (1)",
        "INSERT INTO t VALUES (2)",
        0,
        0,
    ),
    "search index merged": (SEARCH, "INSERT INTO s (s) VALUES ('optimize')", 0, 0),
    "search row deleted": (SEARCH, "DELETE FROM s WHERE rowid = 1", 1, 0),
    "table named like a shadow": (
        SEARCH + "CREATE TABLE s_notes (v); INSERT INTO s_notes VALUES (1)",
        "DELETE FROM s_notes",
        1,
        0,
    ),
    "module missing": (SEARCH + NO_MODULE, "DELETE FROM s_content WHERE id = 1", 1, 0),
}


@pytest.mark.parametrize(("setup", "change", "missing", "changed"), CASES.values(), ids=CASES)
def test_counts(losses, setup, change, missing, changed):
    found = losses(setup, change)
    assert [(loss.missing, loss.changed) for loss in found] == ([(missing, changed)] if missing or changed else [])
    assert all(key.isprintable() for loss in found for key in loss.missing_keys + loss.changed_keys)


def test_a_loss_names_its_rows_and_columns(losses):
    found = losses(KEYED, "DELETE FROM t WHERE id = 1; UPDATE t SET v = 0, w = 0 WHERE id = 3")
    assert found == [TableLoss("t", 3, 1, 1, ("id=1",), ("id=3 (v was a 1-byte blob and is 0, w was NULL and is 0)",))]


@pytest.mark.parametrize(
    ("column", "name", "old", "told"),
    [
        ("v", "note", "some words " * 9, "v was '…rds some words ' and is '…rds some words !'"),
        ("api_key", "note", "hunter2", "api_key was <hidden> and is <hidden>"),
        ("v", "smtp.password", "hunter2", "v was <hidden> and is <hidden>"),
        ("v", "note", "use sk-0123456789abcdef.", "v was 'use <hidden>.' and is 'use <hidden>.!'"),
        ("v", "note", '{"token": "hunter2"}', """v was '{"token": "<hidden>"}' and is '{"token": "<hidden>"}!'"""),
    ],
)
def test_a_changed_value_is_shown_where_it_differs_unless_it_may_be_a_secret(losses, column, name, old, told):
    setup = f"CREATE TABLE t (id INTEGER PRIMARY KEY, name, {column}); INSERT INTO t VALUES (1, '{name}', '{old}')"
    (loss,) = losses(setup, f"UPDATE t SET {column} = {column} || '!'")
    assert loss.changed_keys == (f"id=1 ({told})",)


@pytest.mark.parametrize(
    ("setup", "change", "volatile", "tables"),
    [
        (KEYED, "DROP TABLE t", ["t*"], []),
        (KEYED, "UPDATE t SET v = 0", ["t.v"], []),
        (KEYED, "UPDATE t SET v = 0", ["*.w"], ["t"]),
        (KEYED, "UPDATE t SET id = id + 10", ["t.id"], []),
        (KEYED, "UPDATE t SET id = id + 10, v = 0", ["t.*"], []),
        (KEYED, "DELETE FROM t WHERE id = 1", ["t.*"], ["t"]),
        (SEARCH, "DROP TABLE s", ["s"], []),
        (KEYED + SEARCH, "DELETE FROM s_data; DROP TABLE s_config", ["s"], []),
        (SEARCH + NO_MODULE, "DELETE FROM s_content", ["s"], []),
    ],
)
def test_volatile(losses, setup, change, volatile, tables):
    assert [loss.table for loss in losses(setup, change, volatile)] == tables


def test_text_encodings_may_differ(tmp_path):
    before = run(tmp_path / "before.db", "PRAGMA encoding='UTF-16le';" + KEYED)
    after = run(tmp_path / "after.db", KEYED + "DELETE FROM t WHERE id = 2")
    assert compare_rows(before, after) == [TableLoss("t", 3, 1, 0, ("id=2",), ())]


def test_an_emptied_file_has_lost_everything(tmp_path):
    (tmp_path / "after.db").touch()
    assert compare_rows(run(tmp_path / "before.db", KEYED), tmp_path / "after.db")[0].missing == 3


VALUES = st.sampled_from(
    [None, 0, 1, 1.0, 0.1 + 0.2, 0.3, "1", "a", "A", "a\0b", "a\0c", "", b"a", b"", 2**62, 2.0**62]
)
ROWS = st.lists(st.tuples(VALUES, VALUES), max_size=8)
SHAPES = st.sampled_from(["(k, v)", "(k PRIMARY KEY, v)", "(k, v, PRIMARY KEY (k COLLATE NOCASE, v)) WITHOUT ROWID"])


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(shapes=st.tuples(SHAPES, SHAPES), shared=ROWS, own=st.tuples(ROWS, ROWS))
def test_losses_are_the_difference_of_two_multisets(tmp_path_factory, shapes, shared, own):
    folder, stored = tmp_path_factory.mktemp("rows"), []
    for name, shape, rows in zip(("before", "after"), shapes, own, strict=True):
        with closing(sqlite3.connect(run(folder / name, f"CREATE TABLE t {shape}"))) as connection, connection:
            connection.execute("PRAGMA synchronous=OFF")
            connection.executemany("INSERT OR IGNORE INTO t VALUES (?, ?)", rows + shared)
            stored.append(Counter(map(repr, connection.execute("SELECT * FROM t"))))
    found = compare_rows(folder / "before", folder / "after")
    assert sum(loss.missing + loss.changed for loss in found) == (stored[0] - stored[1]).total()


MANY = """
CREATE TABLE t (id INTEGER PRIMARY KEY, v); CREATE INDEX i ON t (v); CREATE VIRTUAL TABLE s USING fts5(v);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows})
INSERT INTO t SELECT i, 'v' || i FROM n;
INSERT INTO s SELECT v FROM t LIMIT 1000;
"""


def test_lost_rows_are_counted_and_not_collected(losses):
    tracemalloc.start()
    try:
        (loss,) = losses(MANY.format(rows=20_000), "DELETE FROM t")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (loss.missing, len(loss.missing_keys)) == (20_000, 10)
    assert peak < 300_000


def overwrite(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def zero_root_of(name):
    def damage(path):
        with closing(sqlite3.connect(path)) as connection:
            (page,) = connection.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()
        overwrite(path, (page - 1) * 4096, bytes(4096))

    return damage


DAMAGE = {
    "none": (lambda path: None, "sound"),
    "unknown module": (lambda path: run(path, NO_MODULE), "sound"),
    "unknown collation": (lambda path: run(path, "CREATE INDEX j ON t (v COLLATE backwards)"), "sound"),
    "deleted": (lambda path: path.unlink(), "missing"),
    "no bytes": (lambda path: path.write_bytes(b""), "empty"),
    "no tables": (lambda path: run(path, "DROP TABLE t; DROP TABLE s"), "empty"),
    "one byte": (lambda path: path.write_bytes(b"S"), "not-a-database"),
    "header": (lambda path: overwrite(path, 0, bytes(100)), "not-a-database"),
    "schema": (lambda path: overwrite(path, 100, bytes(3000)), "table-damaged"),
    "cut short": (lambda path: path.write_bytes(path.read_bytes()[:20480]), "table-damaged"),
    "table page": (zero_root_of("t"), "table-damaged"),
    "index page": (zero_root_of("i"), "index-damaged"),
    "search page": (zero_root_of("s_data"), "index-damaged"),
    "search settings": (zero_root_of("s_config"), "index-damaged"),
    "search content": (lambda path: run(path, "DELETE FROM s_data WHERE id > 10"), "index-damaged"),
}


@pytest.mark.parametrize(("damage", "state"), DAMAGE.values(), ids=DAMAGE)
def test_examine(tmp_path, damage, state):
    path = run(tmp_path / "state.db", MANY.format(rows=2000))
    damage(path)
    assert examine(path).state == state


@pytest.mark.parametrize("name", ["header", "schema", "cut short", "table page"])
def test_comparing_with_a_damaged_file_raises(tmp_path, name):
    before = run(tmp_path / "before.db", MANY.format(rows=2000))
    after = shutil.copy(before, tmp_path / "after.db")
    DAMAGE[name][0](after)
    with pytest.raises(sqlite3.DatabaseError):
        compare_rows(before, after)


@pytest.mark.parametrize("name", ["index page", "search page", "search settings"])
def test_rows_can_be_compared_beside_a_damaged_index(tmp_path, name):
    before = run(tmp_path / "before.db", MANY.format(rows=2000))
    after = shutil.copy(before, tmp_path / "after.db")
    DAMAGE[name][0](after)
    assert compare_rows(before, after, volatile=["s"]) == []


def test_examining_a_sound_file_does_not_change_it(tmp_path):
    path = run(tmp_path / "state.db", MANY.format(rows=100))
    content = path.read_bytes()
    assert examine(path).state == "sound"
    assert path.read_bytes() == content
