"""The edits that are made to a home before a trial."""

import json
import sqlite3
from contextlib import closing

import pytest

from harness.compare.edits import edited
from harness.compare.trials import Edit, Trial
from harness.state.content import content_of
from harness.state.tree import Node


def home(files):
    nodes = {name: Node(at + 1, "file", content_of(data), 0o644, 0) for at, (name, data) in enumerate(files.items())}
    return {"": Node(0, "folder", content_of(b""), 0o755, 0), **nodes}


@pytest.fixture
def rows_after(tmp_path):
    def run(script, *edits):
        with closing(sqlite3.connect(tmp_path / "db")) as database:
            database.executescript(f"PRAGMA journal_mode = wal; {script}")
            tree = edited(home({each.name: each.read_bytes() for each in tmp_path.iterdir()}), edits)
        assert list(tree) == ["", "db", "db-wal"]
        for name in ("db", "db-wal"):
            (tmp_path / name).write_bytes(bytes(tree[name].content))
        with closing(sqlite3.connect(tmp_path / "db")) as database:
            assert database.execute("PRAGMA journal_mode").fetchone() == ("wal",)
            return set(database.execute("SELECT * FROM t"))

    return run


def test_rows_that_are_still_in_the_wal_are_edited(rows_after):
    edits = Edit("sql", "db", value="UPDATE missing SET a = 3"), Edit("sql", "db", value="UPDATE t SET a = 2")
    assert rows_after("CREATE TABLE t (a); INSERT INTO t VALUES (1)", *edits) == {(2,)}


@pytest.mark.parametrize(
    ("columns", "value", "twin"),
    [
        ("id INTEGER PRIMARY KEY, name, title", "", (2, "kite-b", "Red")),
        ("id TEXT PRIMARY KEY, name, title UNIQUE", '"wren"', ("1-b", "wren", "Red-b")),
        ("id, name, title, PRIMARY KEY (id, name)", "", (1, "kite-b", "Red")),
    ],
)
def test_a_twin_differs_only_where_it_must(rows_after, columns, value, twin):
    script = f"CREATE TABLE t ({columns}); INSERT INTO t VALUES (1, 'kite', 'Red')"
    rows = rows_after(script, Edit("twin", "db", "t.name", value))
    assert len(rows) == 2 and twin in rows


def test_twins_in_a_document():
    tree = home({"a.json": json.dumps({"jobs": [{"id": "a", "on": True}], "tags": ["red"]}).encode()})
    tree = edited(tree, [Edit("twin", "a.json", "jobs.on", "false"), Edit("twin", "a.json", "tags")])
    assert json.loads(bytes(tree["a.json"].content)) == {
        "jobs": [{"id": "a", "on": True}, {"id": "a-b", "on": False}],
        "tags": ["red", "red-b"],
    }


def test_each_record_gets_a_further_key_and_no_collection_does():
    tree = home({"a.json": json.dumps({"hosts": {"kite": {"port": 1}}, "jobs": [{"id": "a"}]}).encode()})
    tree = edited(tree, [Edit("key-everywhere", "a.json", "new", "2")])
    assert json.loads(bytes(tree["a.json"].content)) == {
        "hosts": {"kite": {"port": 1, "new": 2}},
        "jobs": [{"id": "a", "new": 2}],
    }


def test_a_dated_folder_gets_older_copies():
    tree = {**home({"copies/2026-01-02/a": b"Mine"}), "copies/2026-01-02": home({})[""]}
    tree = edited(tree, [Edit("multiply", "copies/2026-01-02")])
    assert len(tree) > 200 and bytes(tree["copies/2025-01-02/a"].content) == b"Mine"
    assert max(tree) == "copies/2026-01-02/a"


def test_a_new_file_replaces_nothing():
    tree = {**home({"top/taken": b"Mine"}), "top": home({})[""]}
    tree = edited(
        tree, [Edit("create", "top", "taken"), Edit("create", "top", "taken/a"), Edit("create", "top", "b/c")]
    )
    assert {path: node.kind for path, node in tree.items() if path} == {
        "top": "folder",
        "top/b": "folder",
        "top/b/c": "file",
        "top/taken": "file",
    }
    assert bytes(tree["top/taken"].content) == b"Mine"


def test_a_record_takes_what_it_lacks_from_the_others():
    hosts = {"kite": {"port": 1, "skips": []}, "wren": {"port": 2, "skips": ["a"], "user": "me"}}
    tree = edited(home({"a.json": json.dumps({"hosts": hosts}).encode()}), [Edit("level", "a.json", "hosts")])
    assert json.loads(bytes(tree["a.json"].content)) == {"hosts": hosts | {"kite": hosts["wren"] | {"port": 1}}}


def test_a_row_takes_no_reference_or_time_from_the_others(rows_after):
    script = (
        "CREATE TABLE t (name, title, parent_id, ended_at); INSERT INTO t VALUES (1, 2, 3, 4), (5, NULL, NULL, NULL)"
    )
    assert rows_after(script, Edit("level", "db", "t")) == {(1, 2, 3, 4), (5, 2, None, None)}


@pytest.mark.parametrize("between", [b"\n", b"\n---\n"])
def test_a_twin_in_a_text_is_an_entry_of_its_own(between):
    tree = edited(home({"a.md": between.join([b"Red kites", b"Grey herons"])}), [Edit("twin", "a.md", "herons")])
    assert bytes(tree["a.md"].content).split(between) == [b"Red kites", b"Grey herons", b"Grey herons-b"]


def test_a_new_marker_counts_for_as_long_as_it_is_in_the_home():
    marked = Trial("set", "home", edits=(Edit("create", "home/.notes", "settings.frozen"),))
    later, history = Trial("set", "marked"), [marked.as_step("notes")]
    assert marked.mentions([".frozen"], []) and later.mentions([".frozen"], history)
    assert not later.mentions([".frozen"], []) and not later.mentions([".fro"], history)
