"""Corners of SQLite's and Linux's documents that the reference must respect."""

import errno
import fcntl
import subprocess
import sys

import pytest

from harness.backends.events import Watcher
from harness.backends.linux.decode import lock_of
from hermes_core.system import holders, locks
from tests.reference.driving import REPOSITORY, execute, insert, query, rows, wait_until
from tests.tracer.tracing import trace


@pytest.mark.parametrize("page_size", [1024, 65536])
def test_a_snapshot_is_restored_over_a_wal_database_with_another_page_size(make, page_size):
    hermes = make(snapshots=[{}])
    [name] = hermes.snapshots()
    execute(
        hermes.database, f"PRAGMA journal_mode=DELETE; PRAGMA page_size={page_size}; VACUUM; PRAGMA journal_mode=WAL"
    )
    hermes.hold(insert("only in the WAL")).kill()
    before, inode = rows(hermes.database), hermes.database.stat().st_ino
    undo = hermes("snapshot", "restore", name).says().find(r"Pre-restore snapshot: (\S+)")
    assert rows(hermes.database) == rows(hermes.root / "state-snapshots" / name / "state.db")
    assert (query(hermes.database, "PRAGMA journal_mode"), hermes.database.stat().st_ino) == ([("wal",)], inode)
    hermes("snapshot", "restore", undo).says()
    assert rows(hermes.database) == before


class LockChanges(Watcher):
    ops, seen = frozenset({"lock", "write"}), ()

    def before(self, call):
        if call.path.endswith("/db"):
            self.seen += (lock_of(call).kind if call.op == "lock" else "write",)


def test_the_lock_is_kept_while_the_page_size_changes(tmp_path):
    execute(tmp_path / "db", "PRAGMA page_size=1024; PRAGMA journal_mode=WAL; CREATE TABLE old (x)")
    execute(tmp_path / "source", "CREATE TABLE new (x)")
    code = f"""
import sys; sys.path.append({str(REPOSITORY)!r})
from pathlib import Path
from hermes_core.database import replacing
with replacing.claiming(Path("db")) as claim: replacing.replace(claim, Path("source"))
"""
    traced = trace(tmp_path, [sys.executable, "-c", code], LockChanges())
    assert traced.status == 0, traced.output
    seen = traced.watchers[0].seen
    assert set(seen[seen.index("write") : len(seen) - seen[::-1].index("write")]) <= {"write", "exclusive"}
    assert query(tmp_path / "db", "SELECT name FROM sqlite_master") == [("new",)]
    assert query(tmp_path / "db", "PRAGMA journal_mode") == [("wal",)]


def test_a_schema_with_stray_bytes_is_damage_that_a_restore_cures(make):
    hermes = make(snapshots=[{}])
    [name] = hermes.snapshots()
    hermes.database.write_bytes(hermes.database.read_bytes().replace(b"CREATE INDEX", b"CREATE \xffNDEX"))
    hermes("doctor").says("malformed", status=1)
    hermes("backup", "--quick").says("malformed", status=1)
    hermes("snapshot", "restore", name).says()
    assert rows(hermes.database) == rows(hermes.root / "state-snapshots" / name / "state.db")


def test_a_holder_whose_first_thread_has_left_is_found(tmp_path):
    code = "import ctypes, sys, threading; file = open(sys.argv[1], 'w'); "
    code += "threading.Thread(target=threading.Event().wait).start(); ctypes.CDLL(None).pthread_exit(None)"
    with subprocess.Popen([sys.executable, "-c", code, tmp_path / "held"]) as holder:
        try:
            with open(f"/proc/{holder.pid}/stat", "rb", buffering=0) as status:
                wait_until(lambda: status.seek(0) or b") Z " in status.read())
            assert holders.scan([tmp_path / "held"]) == [(holder.pid, False)]
        finally:
            holder.kill()


def test_a_taken_lock_may_be_reported_as_eacces(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EACCES, "Permission denied")

    monkeypatch.setattr(fcntl, "lockf", refuse)
    with (tmp_path / "lock").open("w") as file, pytest.raises(locks.Taken):
        locks.attributed(file.fileno())
