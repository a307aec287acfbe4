"""Python functions as the command, and as its check, view, recovery and rival."""

import atexit
import fcntl
import json
import logging
import mmap
import os
import sqlite3
import tempfile
import threading
import time
from contextlib import closing

import pytest

import harness

pytestmark = pytest.mark.usefixtures("without_source_lines")
KILL = {"faults": ["kill"], "workers": 1}


@pytest.fixture
def home(tmp_path):
    (home := tmp_path / "home").mkdir()
    (home / "settings.json").write_text('{"theme": "dark"}')
    return home


def load(home):
    return json.loads((home / "settings.json").read_text())


def careless(home):
    (home / "settings.json").write_text(json.dumps(load(home) | {"font": "mono"}))


def careful(home, **changes):
    (draft := home / f"draft-{os.getpid()}").write_text(json.dumps(load(home) | (changes or {"font": "mono"})))
    draft.replace(home / "settings.json")


def case_of(home, function, **options):
    (case,) = harness.run_sweep(home, function, **KILL | options).cases
    return case


def test_a_careless_function_fails_and_a_careful_one_passes(home):
    (violation,) = case_of(home, careless).violations
    assert violation.message == "a kill leaves settings.json empty"
    case = case_of(home, careful)
    assert (case.verdict, case.states) == ("pass", 4)
    assert os.listdir(home) == ["settings.json"] and load(home) == {"theme": "dark"}


def test_closures_and_patches_work_and_each_call_starts_alike(home, monkeypatch):
    calls = []
    monkeypatch.setitem(globals(), "careful", careless)

    def save(copy):
        assert not calls and os.getcwd() == os.environ["HERMES_HOME"] == str(copy) != str(home)
        calls.append(copy)
        with tempfile.TemporaryFile():
            careful(copy)

    assert case_of(home, save).verdict == "fail"
    assert not calls


def test_a_failed_assert_in_a_check_is_shown_as_pytest_shows_it(home):
    def check(copy):
        assert (copy / "settings.json").read_text()[:1] == "{"

    (violation,) = case_of(home, careless, check=check).violations
    text = "\n".join(violation.details)
    assert f"test_functions.py:{check.__code__.co_firstlineno + 1}: in check\n    assert (copy / " in text
    assert "E   assert '' == '{'" in text.replace("AssertionError: ", "")


def test_a_check_that_returns_false_fails_and_one_that_returns_a_number_is_refused(home):
    assert case_of(home, careless, check=lambda copy: (copy / "settings.json").stat().st_size > 0).verdict == "fail"
    with pytest.raises(harness.UsageError, match="returned 1, which could be a count or an exit status"):
        case_of(home, careless, check=lambda copy: 1)


def two_steps(home):
    for text in ("{}", '{"theme": "dark", "font": "mono"}'):
        (home / "draft").write_text(text)
        (home / "draft").replace(home / "settings.json")


@pytest.mark.parametrize(
    "view",
    [
        load,
        pytest.param(lambda home: (row for row in load(home).items()), marks=pytest.mark.nightly),
        pytest.param(lambda home: "\n".join(map("\t".join, load(home).items())), marks=pytest.mark.nightly),
        pytest.param(lambda home: print(*map("\t".join, load(home).items()), sep="\n"), marks=pytest.mark.nightly),
    ],
)
def test_a_view_gives_the_records(home, view):
    (violation,) = case_of(home, two_steps, view=view, rerun=False).violations
    assert violation.kind == "data-loss" and "theme" in "".join(violation.details)
    assert case_of(home, careful, view=view, rerun=False).verdict == "pass"


def test_a_recovery_runs_on_each_state(home):
    def save(copy):
        os.link(copy / "settings.json", copy / "old")
        os.unlink(copy / "settings.json")
        (copy / "settings.json").write_text('{"font": "mono"}')
        os.unlink(copy / "old")

    def recover(copy):
        if (copy / "old").exists():
            os.replace(copy / "old", copy / "settings.json")

    assert case_of(home, save, check=load).verdict == "fail"
    assert case_of(home, save, check=load, recover=recover).verdict == "pass"


def test_functions_race_on_the_virtual_clock(home):
    def setter(key, *, locks):
        def change(copy):
            with open(copy / "lock", "a") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX if locks else fcntl.LOCK_SH)
                started = time.monotonic()
                time.sleep(0.01)
                assert 0.009 < time.monotonic() - started < 1
                careful(copy, **{key: 1})

        return change

    for locks, verdict in ((False, "fail"), (True, "pass")):
        options = {"faults": ["race"], "switches": 1, "must_succeed": True}
        assert case_of(home, setter("a", locks=locks), beside=setter("b", locks=locks), **options).verdict == verdict


def test_what_the_test_has_open_can_be_read_and_gets_no_write(home, tmp_path):
    (tmp_path / "font").write_text("mono")
    (log := logging.Logger("app")).addHandler(handler := logging.FileHandler(tmp_path / "log"))
    with closing(handler), open(tmp_path / "font") as source, tempfile.TemporaryFile(buffering=0) as spool:
        spool.write(b"font")

        def save(copy):
            key, font = os.pread(spool.fileno(), 9, 0).decode(), source.read()
            spool.write(b" again")
            log.error("saving")
            careful(copy, **{key: font})

        assert case_of(home, save, check=lambda copy: load(copy).get("font", "mono") == "mono").verdict == "pass"
        assert (source.read(), os.pread(spool.fileno(), 99, 0)) == ("mono", b"font")
    assert (tmp_path / "log").read_text() == ""


def test_a_connection_from_before_the_sweep_may_stay_open_but_cannot_be_used(home):
    def add(connection):
        with connection:
            connection.execute("INSERT INTO notes VALUES (1)")

    with closing(sqlite3.connect(home / "app.db")) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE notes (id)")
        case = case_of(home, lambda copy: (careful(copy), add(connection)))
        assert case.verdict == "unknown" and "opened before the sweep" in case.reasons[0]
        assert case_of(home, careful).verdict == "pass"
        assert connection.execute("SELECT count(*) FROM notes").fetchone() == (0,)


def test_a_mapping_from_before_the_sweep_cannot_change_the_home(home):
    with open(home / "settings.json", "r+b") as file, mmap.mmap(file.fileno(), 0) as memory:
        assert case_of(home, lambda copy: memory.write(b"X")).verdict == "unknown"
    assert load(home) == {"theme": "dark"}


async def in_a_coroutine(home):
    careless(home)


@pytest.mark.parametrize(
    "function",
    [
        in_a_coroutine,
        lambda home: threading.Timer(0.01, careless, [home]).start(),
        lambda home: atexit.register(careless, home),
    ],
)
def test_work_that_a_function_leaves_for_later_is_swept(home, function):
    assert case_of(home, function, rerun=False).verdict == "fail"


def test_a_function_that_fails_with_no_fault_is_unknown_and_says_where(home):
    case = case_of(home, lambda copy: load(copy)["font"])
    assert case.verdict == "unknown"
    assert "raised KeyError\ntests/sweep/test_functions.py:" in case.reasons[0]


def test_a_function_that_takes_no_path_is_refused(home):
    with pytest.raises(harness.UsageError, match="must take one argument"):
        harness.run_sweep(home, lambda: None)
