"""A row with no parent is found, and a state that is derived from its neighbour says what a whole read says."""

import sqlite3
from contextlib import closing, suppress
from random import Random

import pytest

from harness.rows.contents import ContentsReader
from harness.state.databases import Databases
from harness.state.images import Image
from tests.sweep.histories import tree_of
from tests.sweep.recordings import make_database

PARENTS = [
    "a integer primary key, b",
    "a text primary key, b",
    "a text collate nocase primary key, b",
    "a text collate nocase, b, primary key(a collate binary)",
    "a primary key, b unique",
    "a real primary key, b",
    "a, b, primary key(a, b)",
    "a integer primary key, b references p",
]
CHILDREN = [
    "a integer references p, b",
    "a text references P(A), b",
    "a references p, b references p(b)",
    "a real references p, b",
    "a, b, foreign key(a, b) references p",
    "a references absent, b",
    "a, b, c as (a) references p",
]
VALUES = [1, 2, 1.0, "1", "01", "x", "X", b"x", None]


def test_a_child_without_its_parent_is_found_and_a_mismatch_is_not(tmp_path):
    make_database(
        tmp_path,
        "create table p(id primary key, b); create table c(p references p); create table odd(b references p(b));"
        "create table fine(p references p); insert into fine values (null); insert into c values (1);"
        "insert into odd values (1)",
    )
    assert ContentsReader().read(tmp_path / "db", rows=False).dangling == {("c", "p")}
    assert Image(tmp_path / "db").dangling == {("c", "p")}


@pytest.mark.parametrize("seed", [*range(12), *(pytest.param(n, marks=pytest.mark.nightly) for n in range(12, 600))])
def test_a_derived_state_has_the_dangling_keys_of_a_whole_read(tmp_path, seed):
    random, path = Random(seed), tmp_path / "db"
    statements = ["insert into p(a, b) values (?1, ?2)", "insert into c(a, b) values (?1, ?2)"]
    statements += [f"delete from {table} where a is ?1 or b is ?2" for table in "pcc"]
    statements += [
        "insert into c(a, b) select a, b from p where a is ?1 or b is ?2",
        "update p set a = ?1 where b = ?2",
    ]
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        schema = f"create table p({random.choice(PARENTS)}); create table c({random.choice(CHILDREN)})"
        connection.executescript(f"pragma synchronous=off; {schema}")
        databases = Databases(tmp_path, print, tree_of({"db": path.read_bytes()}))
        for _ in range(60):
            with suppress(sqlite3.IntegrityError):
                connection.execute(random.choice(statements), random.choices(VALUES, k=2))
            tree = tree_of({"db": path.read_bytes()})
            assert databases.version(tree, "db").shape.dangling == databases.read(tree, "db").dangling


def test_commits_that_keep_their_keys_need_no_check_of_the_whole_table(tmp_path, monkeypatch):
    make_database(tmp_path, "create table p(id integer primary key); create table c(p integer references p)")
    databases = Databases(tmp_path, print, tree_of({"db": (tmp_path / "db").read_bytes()}))
    databases.first("db")
    monkeypatch.setattr("harness.rows.foreign_keys._dangling_in", None)
    for change in ("insert into p values (1)", "insert into c values (1)", "delete from c", "delete from p"):
        make_database(tmp_path, change)
        version = databases.version(tree_of({"db": (tmp_path / "db").read_bytes()}), "db")
        assert version.changes and not version.shape.dangling
