"""Passing over the tables that the pages show to be whole never hides a loss."""

import sqlite3
from contextlib import closing, suppress
from random import Random

import pytest

from harness.rows import compare_rows, examine
from harness.rows.pages import files
from tests.sweep.histories import history, spoiled


def settled(path, state):
    for name, data in state.items():
        path.with_name(name.replace("db", path.name)).write_bytes(data)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("pragma synchronous=off; pragma journal_mode=delete")
    return path.read_bytes()


def losses(before, after, **options):
    try:
        return compare_rows(before, after, **options)
    except (sqlite3.DatabaseError, UnicodeError):
        return None


@pytest.mark.parametrize("seed", [2, 3, *(pytest.param(seed, marks=pytest.mark.nightly) for seed in range(4, 80))])
def test_the_losses_are_those_that_every_row_shows(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(files, "_SHARE_MAX", 1)
    random, before, after = Random(seed), tmp_path / "before", tmp_path / "after"
    first, *states = history(random, tmp_path, 6)
    old = settled(before, first)
    for state in states:
        new = settled(after, state)
        for data in (new, *(spoiled(random, {"db": old}, {"db": new})["db"] for _ in range(3))):
            after.write_bytes(data)
            quick, plain = losses(before, after, sound=True), losses(before, after)
            # Damage to an index, or to new rows, can mislead the plain search. It is a finding of its own.
            assert quick == plain or examine(after).state != "sound"
            for table in files.lossless_tables(before, after) & {"t", "u"} if plain is not None else ():
                with suppress(sqlite3.DatabaseError):  # A new row may be the one that is spoiled.
                    assert set(scanned(before, table)) <= set(scanned(after, table))


def scanned(path, table):
    with closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as db:
        db.text_factory = bytes
        return db.execute(f"select a, b, c from {table} not indexed").fetchall()


def test_a_table_that_only_gains_rows_is_not_read(tmp_path):
    before, after = tmp_path / "before", tmp_path / "after"
    rows = "with recursive n(i) as (values (1) union all select i + 1 from n limit 900) select i, zeroblob(5000) from n"
    with closing(sqlite3.connect(after, isolation_level=None)) as db:
        db.executescript(
            f"create table t(a unique, b); create table u(a); insert into t {rows}; insert into u values (1)"
        )
        before.write_bytes(after.read_bytes())
        db.executescript("insert into t values (0, 'new'); update u set a = 2")
        assert files.lossless_tables(before, after) == {"t"}
        db.execute("update t set b = cast(zeroblob(4999) || 'x' as blob) where a = 7")  # Only an overflow page changes.
    assert [loss.table for loss in compare_rows(before, after, sound=True)] == ["t", "u"]
