"""Whatever is derived from a neighbouring state is held to the plain, whole judgement."""

import weakref
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from random import Random

import pytest

from harness.rows.contents import ContentsReader
from harness.state.changes import ChangeTracker, RecordReader
from harness.state.databases import Databases
from harness.state.tree import changed_paths
from harness.state.versions import Versions
from harness.sweep import sweep
from harness.sweep.disk.replay import Replay, tree_at
from harness.sweep.disk.states import CrashStates
from tests.sweep.histories import history, spoiled, tree_of
from tests.sweep.recordings import make_database, make_home, plain, python, record, seeds, sql


def rows_of(contents):
    return Counter((name, row) for name, table in contents.tables.items() for row in table.rows)


@pytest.mark.parametrize("seed", seeds(2, 150))
def test_a_derived_database_is_what_sqlite_reads(tmp_path, seed):
    random = Random(seed)
    states = history(random, tmp_path, 14)
    before = tree_of(states[0])
    fast, whole = (Databases(tmp_path, print, before) for _ in range(2))
    first_rows, digests = rows_of(whole.read(before, "db")), {}
    tracker = ChangeTracker(RecordReader(before, fast), "db")
    for earlier, files in pairwise([states[0], *states]):
        for tree in map(tree_of, [spoiled(random, earlier, files), spoiled(random, earlier, files), files]):
            version, contents = fast.version(tree, "db"), whole.read(tree, "db")
            shape, rows = version.shape, rows_of(contents)
            assert (shape.health, shape.stale, shape.dangling) == (contents.health, contents.stale, contents.dangling)
            assert digests.setdefault(version.digest, rows) == rows
            if contents.readable:
                tracker.move_to(tree)
                derived = first_rows.copy()
                derived.update(tracker.surplus)
                assert derived == rows


@pytest.mark.parametrize("mode", ["wal", "delete"])
def test_careful_commits_are_judged_without_reading_the_rows(tmp_path, monkeypatch, mode):
    home, read = make_home(tmp_path, {}), ContentsReader.read
    rows = "with recursive n(i) as (values (1) union all select i + 1 from n limit 500) select i, hex(i) from n"
    make_database(home, f"pragma journal_mode={mode}; create table t(a primary key, b); insert into t {rows}")

    def survey_only(self, path, *, rows=True):
        assert not rows
        return read(self, path, rows=rows)

    monkeypatch.setattr(ContentsReader, "read", survey_only)
    monkeypatch.setattr(Versions, "_compared", None)
    script = "insert into t values (0, zeroblob(9000)); update t set b = 1 where a = 7; delete from t where a > 90"
    (case,) = sweep(home, sql(script), faults=["kill"], rerun=False).cases
    assert (case.verdict, case.reasons) == ("pass", [])


@pytest.mark.parametrize("page", [2, 3])
def test_cells_out_of_order_are_not_proved_sound(tmp_path, page):
    """Drawn damage hardly ever leaves every cell whole and only their order wrong."""
    make_database(tmp_path, "pragma page_size=512; create table t(a unique); insert into t values (5), (6), (7), (8)")
    data, at = (tmp_path / "db").read_bytes(), (page - 1) * 512 + 8
    swapped = tree_of(
        {"db": data[:at] + data[at + 6 : at + 8] + data[at + 2 : at + 6] + data[at : at + 2] + data[at + 8 :]}
    )
    assert not Databases(tmp_path, print, tree_of({"db": data})).version(swapped, "db").shape.sound


def drawn_program(random):
    names = ["a", "b", "d/a", "d/b", "e/a", "d/f/a", "d", "e", "d/f", "new"]
    steps = [
        "open({0!r}, 'w').write({2!r})",
        "open({0!r}, 'a').write({2!r})",
        "open('t', 'w').write({2!r}); os.rename('t', {0!r})",
        "open({0!r} + '.2', 'w').write(open({0!r}).read() + '!'); os.unlink({0!r})",
        "os.rename({0!r}, {1!r})",
        "os.rename({0!r}, {1!r})",
        "os.link({0!r}, {1!r})",
        "os.unlink({0!r})",
        "os.mkdir({0!r})",
        "os.rmdir({0!r})",
        "os.fsync(os.open({0!r}, 0))",
    ]
    lines = (random.choice(steps).format(*random.sample(names, 2), f"{n}\n") for n in range(14))
    return python("".join(f"try: {line}\nexcept OSError: pass\n" for line in lines))


FILES = {"a": "one\n", "b": "two\n", "d/a": "three\n", "d/f/a": "four\n"}


@pytest.mark.parametrize("seed", seeds(3, 40))
def test_a_derived_tree_is_the_one_that_is_built_from_the_start(tmp_path, seed):
    recording = record(make_home(tmp_path, FILES), drawn_program(Random(seed)))
    last, digests = tree_at(recording, 0), {}
    for state in CrashStates(recording, "power", disk="posix", limit=150, seed=seed):
        afresh = Replay(recording)
        afresh.advance(state.position)
        assert list(state.tree.items()) == list(afresh.tree(state.lost).items())
        differing = {path for path, _ in state.tree.items() ^ last.items()}
        assert differing <= changed_paths(last, state.tree)
        assert digests.setdefault(frozenset(plain(state.tree).items()), state.digest) == state.digest
        last = state.tree
    assert len(set(digests.values())) == len(digests) > 1


@pytest.mark.parametrize("seed", seeds(2, 16))
def test_a_sweep_finds_the_same_with_no_shortcut(tmp_path, monkeypatch, seed):
    home, command = make_home(tmp_path, FILES), drawn_program(Random(seed))
    if seed % 2:
        make_database(home, "create table t(a primary key, b); insert into t values (1, 'x'), (2, 'y')")
        mode = Random(seed).choice(["wal", "delete", "off"])
        work = "update t set b = 'z' where a = 1; delete from t where a = 2; insert into t values (2, 'w')"
        command = sql(f"pragma journal_mode={mode}; pragma synchronous={seed % 3}; {work}")

    def findings():
        return [replace(case, seconds=0) for case in sweep(home, command, faults=["kill", "power"], limit=60).cases]

    fast = findings()
    monkeypatch.setattr(Versions, "_derived", lambda self, image: None)
    monkeypatch.setattr("harness.state.recovery.Recovery.image", lambda self, files: None)
    for module in ("sweep.state_digest", "state.suspects", "state.references", "state.permissions"):
        monkeypatch.setattr(f"harness.{module}.changed_paths", lambda one, other: {*one, *other})
    assert findings() == fast


ADD = "insert into t values ({0}, 'word{0}');"
INDEX = "insert into s(rowid, b) values ({0}, 'word{0}');"


@pytest.mark.parametrize("options", ["", ", content=t, content_rowid=a"], ids=["own text", "outside text"])
@pytest.mark.parametrize(
    ("second", "verdict"),
    [
        (f"begin; {ADD} {INDEX} commit;", "pass"),
        (f"{ADD} {INDEX}", "fail"),
        (f"{ADD} create table kept as select * from s_data; delete from s_data where id > 10;", "fail"),
    ],
    ids=["together", "indexes afterwards", "damages the index"],
)
def test_a_large_database_with_a_search_index(tmp_path, monkeypatch, options, second, verdict):
    for module in ("versions", "databases"):
        monkeypatch.setattr(f"harness.state.{module}.LARGE_BYTES", 0)
    home, compared = make_home(tmp_path, {}), Versions._compared
    tables = f"create table t(a integer primary key, b); create virtual table s using fts5(b{options});"
    make_database(home, tables + (ADD + INDEX).format(1))

    def only_the_clean_run(self, shape, image):
        assert self._base.version is self.first
        return compared(self, shape, image)

    if verdict == "pass":
        monkeypatch.setattr(Versions, "_compared", only_the_clean_run)
    script = f"begin; {ADD} {INDEX} commit;".format(2) + second.format(3)
    (case,) = sweep(home, sql(script), faults=["kill"], rerun=False).cases
    assert case.verdict == verdict, case.reasons
    assert verdict == "fail" or "the search indexes' own check" in case.notes[-1]


def test_databases_whose_names_are_gone_are_forgotten_and_can_come_back(tmp_path):
    def with_row(name, row):
        make_database(tmp_path, f"create table if not exists t(n); delete from t; insert into t values ({row})")
        return tree_of({name: (tmp_path / "db").read_bytes()})

    databases = Databases(tmp_path, print, tree_of({}))
    tracker = ChangeTracker(RecordReader(tree_of({}), databases), "db")
    tracker.move_to(with_row("db", 1))
    dated = [weakref.ref(databases.version(with_row(f"{n}.db", n), f"{n}.db")) for n in range(40)]
    assert sum(version() is not None for version in dated) < 10
    assert tracker.move_to(with_row("db", 2)) == {("t", (1,)): -1, ("t", (2,)): 1}
