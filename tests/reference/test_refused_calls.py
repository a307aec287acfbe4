"""Single system calls fail, as they do under a scanner or on a failing disk."""

import shutil

import pytest

from tests.reference.driving import rows, tree

pytestmark = pytest.mark.skipif(not shutil.which("strace"), reason="strace injects the errors")
RENAME = "?rename,?renameat,renameat2"


def failing(calls, error, when, path=None):
    only = ["-P", path] if path else []
    return [
        "strace",
        "-o",
        "/dev/null",
        *only,
        "-e",
        f"trace={calls}",
        "-e",
        f"inject={calls}:error={error}:when={when}",
    ]


def test_a_save_outlasts_a_brief_hold_and_reports_a_lasting_one(hermes):
    hermes.environment["PYTHONDONTWRITEBYTECODE"] = "1"  # Python saves compiled code by rename too.
    hermes("config", "set", "a", "1", prefix=failing(RENAME, "EACCES", "1..3")).says()
    before = tree(hermes.root)
    assert before["config.yaml"].endswith(b"a: 1\n")
    hermes("config", "set", "a", "2", prefix=failing(RENAME, "EACCES", "1+")).says("Permission denied", status=1)
    hermes("config", "set", "a", "2", prefix=failing(RENAME, "EACCES", "1"), mutants="drops-refused-save").says("Set a")
    assert tree(hermes.root) == before


def test_a_read_error_is_not_damage(hermes):
    hermes("doctor", prefix=failing("pread64", "EIO", "20", hermes.database)).says("All checks passed")
    lasting = failing("pread64,read", "EIO", "1+", hermes.database)
    assert "corrupt" not in hermes("doctor", prefix=lasting).says("could not be read", status=1).output


def test_a_snapshot_that_cannot_be_synced_is_not_announced(make):
    hermes = make(snapshots=[{}])
    before = hermes.snapshots()
    hermes("backup", "--quick", prefix=failing("fsync", "EIO", "1")).says("Snapshot failed", status=1)
    assert hermes.snapshots() == before


def test_an_error_after_the_commit_admits_that_the_database_was_replaced(make):
    hermes = make(snapshots=[{"age": "90 days"}])
    [name] = hermes.snapshots()
    prefix = failing("pwrite64", "ENOSPC", "1+", hermes.database)
    hermes("snapshot", "restore", name, prefix=prefix).says("state.db was replaced", status=1)
    assert rows(hermes.database) == rows(hermes.root / "state-snapshots" / name / "state.db")
