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
        ("update t set body = -1 where id = 7; update t set body = -2 where id = 7", "split-transaction:db"),
        ("pragma journal_mode=memory; update t set body = upper(body)", "database-unprotected:db"),
        ("alter table t add column more; update t set more = id; alter table t add column most", ""),
    ],
)
def test_a_record_has_its_old_value_or_its_new_one(home, key, script, found):
    make_database(home, ROWS.format(key))
    assert causes(home, sql(script), "kill") == set(found.split())


@pytest.mark.parametrize(
    ("first", "found"), [("random()", ""), ("null", "split-transaction:db"), ("0", "split-transaction:db")]
)
def test_a_value_that_varies_may_vary_but_not_be_blank(home, first, found):
    make_database(home, ROWS.format("integer primary key"))
    script = f"update t set body = {first} where id = 7; update t set body = random() where id = 7"
    assert causes(home, sql(script), "kill") == set(found.split())


ADD, COUNT = "insert into t(size) values (5);", "update totals set n = n + {} where name = 'all';"


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (f"begin; {ADD} {COUNT.format(1)} commit;" * 3, ""),
        (f"begin; {ADD} {COUNT.format(-5)} commit;" * 3, ""),
        ((ADD + COUNT.format(1)) * 3, "split-transaction:db"),
        (ADD * 2 + COUNT.format(1) * 2, "split-transaction:db"),
        (COUNT.format(3) + COUNT.format(-1), "split-transaction:db"),
        (COUNT.format(1) * 2, "db has a number, at name='all' (n), between"),
        (COUNT.format(1) + "update totals set note = 'busy', n = 102; update totals set note = ''", "split-trans"),
    ],
    ids=["count", "balance", "lags", "stage", "overshoots", "bare", "beside a stranger"],
)
def test_a_counter_is_good_in_step_with_a_table_and_unknown_alone(home, script, found):
    make_database(
        home,
        "create table t(id integer primary key, size); create table totals(name primary key, n, note);"
        "insert into totals values ('all', 100, '')",
    )
    causes_found = causes(home, sql(script), "kill")
    assert any(each.startswith(found) for each in causes_found) if found else not causes_found


@pytest.mark.parametrize(("order", "found"), [(1, set()), (-1, {"split-transaction:db"})])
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
