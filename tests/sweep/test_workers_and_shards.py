"""Workers and shards change how soon a sweep ends, and nothing that it finds."""

import os
import signal
from dataclasses import replace

import pytest

from harness.backends.linux.isolation import namespaces
from harness.cli import main
from harness.errors import UsageError
from harness.running.shards import merge_shards
from harness.sweep import pool, sweep
from harness.sweep.examiner import Examiner
from tests.sweep.recordings import make_database, make_home, shell, sql

CARELESS = shell('echo "$PWD" > f; echo new > t; mv t g')
nightly = pytest.mark.nightly


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, {"f": "old\n", "g": "old\n"})


@pytest.fixture
def judges(tmp_path, monkeypatch):
    """Workers start at once. Returns a function that counts the process namespaces in which states were judged."""
    if not namespaces()[0]:
        pytest.skip("workers need namespaces")
    log, problems = tmp_path / "judges", Examiner.problems

    def noted(*arguments, **keywords):
        with log.open("a") as file:
            print(os.readlink("/proc/self/ns/pid"), file=file)
        return problems(*arguments, **keywords)

    monkeypatch.setattr(Examiner, "problems", noted)
    monkeypatch.setattr(pool, "_ALONE_SECONDS", 0)
    monkeypatch.setattr(pool, "_WORTH_SHARING", 0)
    return lambda: len(set(log.read_text().split()))


def found(home, command, **options):
    """The copy's path differs from sweep to sweep, and a finding may quote it."""
    cases = sweep(home, command, **options).cases
    return [replace(c, seconds=0, violations=[replace(v, details=v.details[-2:]) for v in c.violations]) for c in cases]


@pytest.mark.parametrize(
    "options",
    [
        {"faults": ["kill", "power", "errno"], "limit": 12},
        {"faults": ["kill"], "check": "test -s f"},
        pytest.param({"faults": ["kill", "power"], "view": "grep . f g"}, marks=nightly),
        pytest.param({"faults": ["kill", "power", "errno"], "rerun": True}, marks=nightly),
        pytest.param({"faults": ["kill", "power"], "recover": "test -s f || echo old > f"}, marks=nightly),
    ],
)
def test_findings_do_not_depend_on_the_workers(home, judges, options):
    alone = found(home, CARELESS, workers=1, **options)
    assert judges() == 1
    assert found(home, CARELESS, workers=3, **options) == alone
    assert judges() > 1
    assert all(case.states and case.verdict != "unknown" for case in alone)


@nightly
def test_what_a_worker_learns_about_varying_values_holds_for_later_states(home, judges):
    make_database(home, "create table t(a primary key, b); insert into t values (1, 'x'), (2, 'y')")
    command = sql("update t set b = hex(randomblob(9)) where a = 1; delete from t; insert into t values (2, 'z')")
    one, many = ([(c.verdict, c.data) for c in found(home, command, workers=n, limit=40)] for n in (1, 3))
    assert one == many


def test_the_states_of_a_worker_that_dies_are_still_judged(home, judges, monkeypatch):
    alone = found(home, CARELESS, faults=["kill"], workers=1)
    monkeypatch.setattr(pool.WorkerPool, "_serve", lambda *_: os.kill(os.getpid(), signal.SIGKILL) or os._exit(1))
    assert found(home, CARELESS, faults=["kill"], workers=2) == alone


def test_no_id_in_a_stale_pid_file_names_a_process_in_a_worker(home, judges):
    command = shell("for n in 1 2 3 4 5 6; do sh -c 'echo $$' >> pids; done; echo $$ >> pids")
    check = 'for pid in $(cat pids); do test "$pid" -lt $$ && ! test -e /proc/$pid || exit 1; done'
    (case,) = sweep(home, command, faults=["kill"], check=check, workers=2).cases
    assert (case.verdict, judges() > 1) == ("pass", True)


def test_a_state_that_a_worker_cannot_judge_is_unknown(home, judges):
    (case,) = sweep(home, CARELESS, faults=["kill"], check="test -s f || kill -9 $$", workers=2).cases
    assert (case.verdict, case.reasons) == ("unknown", ["--check died of signal 9"])


def test_shards_judge_each_state_once_and_merge(home, tmp_path):
    options = {"faults": ["kill", "errno"], "limit": 8}
    whole = sweep(home, CARELESS, **options).cases
    parts = {tmp_path / str(n): sweep(home, CARELESS, shard=(n, 2), **options) for n in (1, 2)}
    merged = merge_shards(parts).cases
    for case in whole:
        states = [state for part in merged if part.cell["fault"] == case.cell["fault"] for state in part.data["states"]]
        assert sorted((at, how, bad >= 0) for at, how, bad in states) == [
            (at, how, bad >= 0) for at, how, bad in case.data["states"]
        ]
    assert "unknown" in {case.verdict for case in merge_shards(dict([*parts.items()][:1])).cases}
    parts[tmp_path / "2"] = sweep(home, shell("echo new > f"), shard=(2, 2), **options)
    with pytest.raises(UsageError, match="not shards of one run"):
        merge_shards(parts)


@pytest.mark.parametrize(
    "words", ["-n many", "-n -1", "-n 999", "--shard 3/2", "--shard 0/2", "--shard 2", "--shard /"]
)
def test_bad_sharing_is_bad_usage(home, capsys, words):
    with pytest.raises(SystemExit, match="2"):
        main(["sweep", "--home", str(home), *words.split(), "--", "true"])
    assert f"Invalid value for '{words.split()[0]}'" in capsys.readouterr().err


@pytest.mark.parametrize("sharing", [{"workers": -1}, {"workers": "2"}, {"shard": (3, 2)}, {"shard": 2}])
def test_bad_sharing_from_python_is_bad_usage(home, sharing):
    with pytest.raises(UsageError, match=": give"):
        sweep(home, ["true"], **sharing)
