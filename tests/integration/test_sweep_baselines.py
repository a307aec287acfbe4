"""A sweep's known finding hides no new one, whichever release wrote the baseline."""

import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from copy import deepcopy
from functools import cache

import pytest

from harness import run_sweep
from harness.running.baseline.file import load_baseline
from harness.running.baseline.sweeps import SweepBaseline, name_sweep
from harness.verdicts import STOPPED, FoundHarm, exit_status
from tests.integration.support import ROOT, case, loss, results

JOB = """\
import sqlite3
database = sqlite3.connect("state.db")
taken = {{}}
for table, most in {taken}.items():
    taken[table] = database.execute(f"SELECT * FROM {{table}} WHERE id <= {{most}}").fetchall()
    database.execute(f"DELETE FROM {{table}} WHERE id <= {{most}}")
database.commit()
for table, rows in taken.items():
    database.executemany(f"INSERT INTO {{table}} VALUES (?, ?)", rows)
database.commit()
"""


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    """Sweeps a job that takes so many rows out of each table, and puts them back in a second transaction."""

    @cache
    def sweep(**taken):
        home = tmp_path_factory.mktemp("home")
        (home / "job.py").write_text(JOB.format(taken=taken))
        with closing(sqlite3.connect(home / "state.db")) as database, database:
            for table in "ab":
                database.execute(f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, v TEXT)")
                database.executemany(f"INSERT INTO {table} VALUES (?, ?)", [(n, f"{table}{n}") for n in range(1, 6)])
        return run_sweep(home, ["python3", "job.py"], faults=["kill"], rerun=False, workers=1)

    return lambda **taken: deepcopy(sweep(**taken))


@pytest.fixture(params=["version-2", "version-3", "new"])
def one_row_of_a(request, swept, tmp_path):
    if request.param != "new":
        return ROOT / "tests/formats" / request.param / "baseline-of-a-sweep.yaml"
    return written(tmp_path, swept(a=1))


def written(folder, *runs):
    for run in runs:
        SweepBaseline.open(None, folder / "known.yaml").settle(run)
    return folder / "known.yaml"


def status(file, run):
    SweepBaseline.open(file, None).settle(run)
    return exit_status(run.cases)


def sweep(*harms, command="save", cause="truncate:a.txt", cell=None, **fields):
    found = [loss(cause=cause, path="", harms=harms)] if harms else []
    cell = {"fault": "kill"} | (cell or {})
    return results(case(*found, id="sweep-kill", scenario="sweep", cell=cell, data={"command": command}, **fields))


def damaged(path="a.txt"):
    return FoundHarm(path=path, words="is damaged")


def rows(count, **fields):
    return FoundHarm(path="a.db", table="t", words="are missing", rows=count, total=9, **fields)


def test_the_listed_loss_is_known(swept, one_row_of_a):
    run = swept(a=1)
    assert status(one_row_of_a, run) == 0
    assert (run.cases[0].standing, run.fixed) == ("known", [])


@pytest.mark.parametrize(("taken", "table"), [({"a": 1, "b": 5}, "b"), ({"a": 2}, "a")])
def test_another_table_or_more_rows_fail_and_are_named(swept, one_row_of_a, taken, table):
    run = swept(**taken)
    assert status(one_row_of_a, run) == 1
    (violation,) = run.cases[0].violations
    assert f"“state.db: rows of table {table} are missing”" in violation.details[-1]


def test_a_rewrite_moves_a_sweep_out_of_format_2(swept, tmp_path):
    old = (ROOT / "tests/formats/version-2/baseline-of-a-sweep.yaml").read_text()
    (tmp_path / "known.yaml").write_text(old.replace("Not reviewed yet: ", "Issue 12: "))
    baseline = load_baseline(written(tmp_path, swept(a=1)))
    assert list(baseline.by_case) == ["python job.py[fault=kill]"]
    assert [entry.reason[:9] for entry in baseline.entries] == ["Issue 12:"]


@pytest.mark.parametrize(
    ("listed", "found", "expected"),
    [
        (sweep(damaged()), sweep(damaged(), damaged("b.txt"), cause="truncate"), 1),
        (sweep(damaged(), damaged("b.txt"), cause="truncate"), sweep(damaged()), 0),
        (sweep(damaged()), sweep(FoundHarm(path="a.txt", words="is missing")), 1),
        (sweep(damaged()), sweep(damaged(), cause="no-sync:a.txt"), 1),
        (sweep(damaged()), sweep(damaged(), command="load"), 1),
        (sweep(damaged()), sweep(damaged(), cell={"fault": "errno"}), 1),
        (sweep(damaged(), command="/a/python3.11 /b/x.py"), sweep(damaged(), command="python3 /c/d/x.py"), 0),
        (sweep(rows(2, is_sampled=True)), sweep(rows(8, is_sampled=True)), 0),
        (sweep(rows(2, is_sampled=True)), sweep(rows(9, is_sampled=True)), 1),
        (sweep(damaged()), sweep(damaged(), notes=[STOPPED]), 3),
    ],
)
def test_what_a_listed_finding_stands_for(tmp_path, listed, found, expected):
    assert status(written(tmp_path, listed), found) == expected


@pytest.mark.parametrize("name", ["tests/a.py::test_b[x=1|2,y]", "a: 'b' # *", "a\n\udcff", "é" * 300])
def test_any_text_can_name_a_sweep(tmp_path, name):
    name_sweep(run := sweep(damaged()), name)
    file = written(tmp_path, deepcopy(run))
    assert status(file, run) == 0
    assert status(file, sweep(damaged())) == 1


def test_a_fix_is_reported_and_drops_only_its_own_sweep(tmp_path):
    file = written(tmp_path, sweep(damaged()), sweep(damaged(), command="load"))
    (line,) = SweepBaseline.open(file, None).settle(sweep())
    assert line.startswith("FIXED   data-loss (truncate) in save[fault=kill]")
    assert list(load_baseline(written(tmp_path, sweep())).by_case) == ["load[fault=kill]"]


def test_one_shard_shows_no_fix(tmp_path):
    file = written(tmp_path, sweep(damaged()), sweep(cell={"shard": "1/2"}))
    assert status(file, sweep(damaged())) == 0


def test_sweeps_that_write_at_once_all_get_in(tmp_path):
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: written(tmp_path, sweep(damaged(), command=f"job{number}")), range(6)))
    entries = load_baseline(tmp_path / "known.yaml").entries
    assert [entry.where for entry in entries] == [f"job{number}" for number in range(6)]


@pytest.mark.nightly  # The default tier does the same with kills.
def test_a_known_race_hides_no_later_one(tmp_path):
    (home := tmp_path / "home").mkdir()

    def race(*files):
        for name in "ab":
            (home / name).write_text("0\n")
        (home / "job.sh").write_text("".join(f"read n < {name}; echo $((n + 1)) 1<> {name}\n" for name in files))
        return run_sweep(home, ["sh", "job.sh"], faults=["race"], switches=1, workers=1)

    file, same, wider = written(tmp_path, race("a")), race("a"), race("a", "b")
    assert (status(file, same), status(file, wider)) == (0, 1)
    assert [(each.cause, bool(each.known)) for each in wider.cases[0].violations] == [
        ("race:a", True),
        ("race:b", False),
    ]
