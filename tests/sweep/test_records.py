"""Rows that change, search indexes, and databases that need what only their program has."""

import sqlite3
from contextlib import closing

import pytest

from harness.rows import examine
from harness.sweep import sweep
from tests.sweep.recordings import causes, make_database, make_home, sql

ROWS = """
create table t(id {}, body); create table archive(body, at);
with recursive n(i) as (select 1 union all select i + 1 from n where i < 40)
insert into t select i, printf('%.300c %d', 'x', i) from n;
"""
ZERO = "update s_data set block = zeroblob(length(block)) where id > 10"


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {})


@pytest.mark.parametrize("key", ["integer primary key", pytest.param("", marks=pytest.mark.nightly)])
@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("update t set body = 'a' where id = 1; update t set body = 'b' where id = 40", ""),
        ("delete from t where id = 7; insert into t values (7, 'new')", "split-transaction:db"),
        ("update t set body = -1 where id = 7; update t set body = -2 where id = 7", ""),
        ("pragma journal_mode=memory; update t set body = upper(body)", "database-unprotected:db"),
        ("alter table t add column more; update t set more = id", "cannot-run-again:db"),
    ],
)
def test_a_row_is_always_there_and_the_next_run_finishes_the_work(home, key, script, found):
    make_database(home, ROWS.format(key))
    assert causes(home, sql(script), "kill") == set(found.split())


@pytest.mark.parametrize(
    ("first", "found"), [("random()", ""), ("null", "cannot-run-again:db"), ("0", "cannot-run-again:db")]
)
def test_a_value_that_varies_may_vary_but_not_be_left_blank(home, first, found):
    make_database(home, ROWS.format("integer primary key"))
    script = f"""
        create temp table due as select id from t where id = 7 and typeof(body) = 'text';
        update t set body = {first} where id in due; update t set body = random() where id in due
    """
    assert causes(home, sql(script), "kill") == set(found.split())


ADD, COUNT = "insert into t(size) values (5);", "update totals set n = n + {} where name = 'all';"
CREDIT = "update totals set n = n + 1 where name = 'other';"


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (f"begin; {ADD} {COUNT.format(1)} commit;" * 3, ""),
        ((ADD + COUNT.format(1)) * 3, "cannot-run-again:db"),
        (COUNT.format(1) * 2, ""),
        (f"begin; {COUNT.format(-1)} {CREDIT} commit", ""),
        (COUNT.format(-1) + CREDIT, "cannot-run-again:db"),
    ],
    ids=["count", "count lags", "bare", "transfer", "half a transfer"],
)
def test_a_total_that_every_clean_run_keeps_is_kept_after_a_crash(home, script, found):
    make_database(
        home,
        "create table t(id integer primary key, size); create table totals(name primary key, n);"
        "insert into t values (1, 5), (2, 5); insert into totals values ('all', 2), ('other', 0)",
    )
    assert causes(home, sql(script), "kill") == set(found.split())


@pytest.mark.parametrize(("order", "found"), [(1, set()), (-1, {"removed-before-copied:db"})])
def test_a_row_that_moves_to_another_table_is_always_in_one(home, order, found):
    make_database(home, ROWS.format("integer primary key"))
    steps = ["insert into archive select body, 0 from kept", "delete from t where id = 1"][::order]
    assert (
        causes(home, sql(f"create temp table kept as select * from t where id = 1; {';'.join(steps)}"), "kill") == found
    )


@pytest.mark.parametrize(
    "index", ["fts5(body, content=t, content_rowid=id)", "fts5(body)", "fts5(body, content='')", "fts4(body)"]
)
def test_a_search_index_agrees_with_its_table_throughout(home, index):
    make_database(home, f"create table t(id integer primary key, body); create virtual table s using {index}")
    steps = "insert into t values (1, 'hello'); insert into s(rowid, body) values (1, 'hello')"
    assert causes(home, sql(steps), "kill") == {"index-left-behind:db"}
    assert causes(home, sql(f"begin; {steps}; commit"), "kill") == set()


@pytest.mark.parametrize("then", ["", "; insert into s(s) values ('rebuild')"])
def test_a_zeroed_search_index_is_corruption(home, then):
    make_database(home, "create virtual table s using fts5(body); insert into s values ('hello world')")
    (case,) = sweep(home, sql(ZERO + then), faults=["kill"]).cases
    assert {violation.kind for violation in case.violations} == {"corruption"}


def test_a_repair_is_not_blamed_for_the_damage_that_it_found(home):
    make_database(home, f"create virtual table s using fts5(body); insert into s values ('hello world'); {ZERO}")
    assert causes(home, sql("insert into s(s) values ('rebuild')"), "kill") == set()


@pytest.mark.parametrize(
    ("schema", "lacked"),
    [
        ("create virtual table s using fts5(x, tokenize=porter); insert into s values ('a')", "tokenizer jieba"),
        (
            "create table s(x collate back primary key) without rowid; insert into s values ('a'), ('b')",
            "collation back",
        ),
        (
            "create table s(x, y as (f(x)) stored not null); create index i on s(f(x)); insert into s values (1)",
            "function f",
        ),
    ],
)
def test_needing_what_we_lack_is_no_damage_and_the_rest_is_still_judged(home, schema, lacked):
    with closing(sqlite3.connect(home / "db")) as db:
        db.create_collation("back", lambda a, b: (a < b) - (a > b))
        db.create_function("f", 1, lambda x: x * 2, deterministic=True)
        db.executescript(f"{schema}; create table t(x); insert into t values (1); pragma writable_schema=on;")
        db.executescript("update sqlite_master set sql = replace(sql, 'porter', 'jieba')")
    assert examine(home / "db").state == "sound"
    (case,) = sweep(home, sql("insert into t values (2)"), faults=["kill"]).cases
    assert case.verdict == "pass"
    assert lacked in case.notes[-1]
    assert causes(home, sql("delete from t; insert into t values (1)"), "kill") == {"split-transaction:db"}
