import json
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest
from click.testing import CliRunner

from harness.errors import CannotJudge, UsageError
from harness.packs.hermes.commands.synth import synth
from harness.rows import compare_rows, examine


@pytest.fixture
def make(tmp_path):
    def make(*arguments, name="state.db"):
        result = CliRunner().invoke(synth, [str(tmp_path / name), *map(str, arguments)], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return tmp_path / name

    return make


def ask(database, query):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


@pytest.mark.parametrize("seed", range(12))
def test_sizes_and_counts_are_as_asked(make, seed):
    random = Random(seed)
    size = int(2 ** random.uniform(19, 23))
    sessions, messages = random.choice([1, 7, 60]), random.choice([2, 30, 300])
    database = make("--size", size, "--sessions", sessions, "--messages", messages, "--seed", seed)
    assert database.stat().st_size == pytest.approx(size, rel=0.02)
    assert ask(database, "SELECT count(*), sum(message_count) FROM sessions") == [(sessions, messages)]
    assert ask(database, "SELECT count(*) FROM messages") == [(messages,)]


@pytest.mark.parametrize(
    "seed", [2, pytest.param(5, marks=pytest.mark.nightly), pytest.param(7, marks=pytest.mark.nightly)]
)
def test_merging_search_indexes_does_not_overshoot_the_size(make, seed):
    database = make("--size", "8MB", "--sessions", 10, "--messages", 10_000, "--seed", seed)
    assert database.stat().st_size == pytest.approx(8 * 2**20, rel=0.02)


def test_a_seed_decides_the_rows(make):
    first, again, other = (
        make("--size", "1MB", "--seed", seed, name=name) for name, seed in zip("abc", (5, 5, 6), strict=True)
    )
    assert compare_rows(first, again) == compare_rows(again, first) == []
    assert compare_rows(first, other) != []


def test_content_is_varied_and_searchable(make):
    database = make("--size", "6MB", "--sessions", 40)
    texts = sorted((text for (text,) in ask(database, "SELECT content FROM messages")), key=len)
    assert len(texts[-1]) > 10 * len(texts[len(texts) // 2])
    for low, high in ("ая", "一龥", "😀🙏", "``"):
        assert any(low <= character <= high for text in texts for character in text)
    (calls,), *_ = ask(database, "SELECT tool_calls FROM messages WHERE tool_calls NOTNULL")
    assert "path" in json.loads(json.loads(calls)[0]["function"]["arguments"])
    assert ask(database, "SELECT id FROM sessions WHERE parent_session_id NOTNULL")
    assert ask(database, "SELECT rowid FROM messages_fts('read_file')")
    assert ask(database, "SELECT rowid FROM messages_fts_trigram('ead_fil')")
    assert ask(database, "SELECT k FROM messages_fts_config") == [("version",)]
    assert ask(database, "PRAGMA foreign_key_check") == []
    assert ask(database, "PRAGMA journal_mode") == [("wal",)]
    assert examine(database).state == "sound"


@pytest.mark.parametrize("existing", ["state.db", "state.db-wal"])
def test_nothing_is_overwritten(make, tmp_path, existing):
    (tmp_path / existing).write_text("mine")
    with pytest.raises(UsageError, match=existing):
        make()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {existing: "mine"}


@pytest.mark.parametrize(
    ("arguments", "error", "cause"),
    [
        ("--size 1,19GB", UsageError, "not a size"),
        ("--size 0", UsageError, "too small"),
        ("--size 50KB", UsageError, "too small"),
        ("--size 1MB --messages 100000", UsageError, "too small"),
        ("--size 1GB --messages 3", UsageError, "cannot fill"),
        ("--target other", UsageError, "reference, hermes or"),
        ("--target hermes==", UsageError, "not a requirement"),
        ("--size 9000TB", CannotJudge, "too full"),
    ],
)
def test_bad_requests_leave_nothing(make, tmp_path, arguments, error, cause):
    with pytest.raises(error, match=cause):
        make(*arguments.split())
    assert list(tmp_path.iterdir()) == []


def test_a_missing_folder_is_named(make):
    with pytest.raises(UsageError, match="No such file"):
        make(name="absent/state.db")


@pytest.mark.parametrize(
    "number", [pytest.param(signal.SIGINT, marks=pytest.mark.nightly), signal.SIGTERM, signal.SIGKILL]
)
def test_an_interrupted_run_leaves_no_database(make, tmp_path, number):
    code = f"""
import os, signal, rich.progress
from harness.packs.hermes.commands.synth import synth
signal.signal(signal.SIGINT, signal.default_int_handler)
rich.progress.Progress.update = lambda *arguments, **options: os.kill(os.getpid(), {int(number)})
synth()
"""
    done = subprocess.run([sys.executable, "-c", code, tmp_path / "state.db", "--size", "20MB"], capture_output=True)
    assert done.returncode != 0
    assert b"Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == (
        [".state.db.synth-partial"] if number == signal.SIGKILL else []
    )
    assert [make()] == list(tmp_path.iterdir())
