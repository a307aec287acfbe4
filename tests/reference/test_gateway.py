import json
import os
import shutil
import sqlite3

import pytest

from hermes_core.database import schema, wal
from tests.reference import driving
from tests.reference.driving import contents, finish, query, wait_until


def test_run_status_and_stop(hermes):
    hermes("gateway", "status").says("Gateway is not running")
    gateway = hermes.gateway()
    records = [json.loads((hermes.root / name).read_text()) for name in ("gateway.pid", "gateway.lock")]
    assert records[0] == records[1] and (records[0]["pid"], records[0]["kind"]) == (gateway.pid, "hermes-gateway")
    hermes("gateway", "status").says(f"Gateway is running (PID: {gateway.pid})")
    hermes("gateway", "run").says("already running", status=1)
    hermes("gateway", "stop").says("Stopped gateway")
    assert gateway.poll() == 0 and not (hermes.root / "gateway.pid").exists()
    assert json.loads((hermes.root / "gateway_state.json").read_text())["gateway_state"] == "stopped"
    hermes("gateway", "stop").says("No gateway running")


def test_a_new_home_gets_a_database(hermes):
    hermes.database.unlink()
    hermes.gateway()
    ack = hermes.deliver("first", content="こんにちは")
    assert query(hermes.database, "SELECT id, content FROM messages") == [(ack["message_row"], "こんにちは")]
    assert query(hermes.database, "PRAGMA journal_mode") == [("delete" if wal.has_reset_bug() else "wal",)]
    hermes("doctor").says("(1 sessions)")


def test_a_draft_that_a_power_cut_left_linked_to_its_acknowledgement_is_not_written_through(hermes):
    hermes.gateway()
    first, saved = hermes.deliver("first"), hermes.root / "gateway/acks/first.json"
    os.link(saved, hermes.root / "gateway/.ack")
    assert hermes.deliver("second") != first == json.loads(saved.read_text())


def test_each_message_is_stored_once_across_kills_and_resends(hermes):
    before, names = contents(hermes.database), [f"m{number:02}" for number in range(30)]
    acks = [hermes.send(name) for name in names]
    for ack in acks[5::8]:
        gateway = hermes.gateway()
        wait_until(ack.exists)
        gateway.kill()
        gateway.wait()
    hermes.gateway()
    assert hermes.deliver("resent", id="m00")["message_row"] == json.loads(acks[0].read_text())["message_row"]
    assert contents(hermes.database) == before + names


@pytest.mark.nightly
def test_a_write_outlasts_a_long_lock_and_the_complaint_names_contention(hermes):
    gateway, holder = hermes.gateway(), hermes.hold(driving.WRITE_LOCK)
    ack = hermes.send("patient")
    assert "locked by another process" in gateway.stdout.readline()
    assert not ack.exists()
    holder.execute("ROLLBACK")
    wait_until(ack.exists)
    assert contents(hermes.database)[-1] == "patient"


def test_a_bad_message_is_set_aside_and_the_next_is_served(hermes):
    hermes.gateway()
    hermes.send("a", content=None)
    hermes.send("b", format=2)
    hermes.send("c", content="\ud800")
    hermes.deliver("d")
    assert sorted(path.stem for path in (hermes.root / "gateway/rejected").iterdir()) == ["a", "b", "c"]


def test_a_gateway_whose_file_is_swapped_stops_and_leaves_its_messages_waiting(hermes):
    gateway = hermes.gateway()
    shutil.copy(hermes.database, hermes.scratch / "copy")
    (hermes.scratch / "copy").rename(hermes.database)
    ack = hermes.send("spooled")
    finish(gateway).says("replaced or deleted", status=1)
    assert not ack.exists()
    hermes.gateway()
    wait_until(ack.exists)
    assert contents(hermes.database)[-1] == "spooled"


def test_a_visitor_cannot_take_the_wal_from_under_the_gateway(hermes):
    hermes.gateway()
    hermes.deliver("one")
    inode = hermes.wal.stat().st_ino
    hermes.hold().close()
    hermes.deliver("two")
    assert (hermes.wal.stat().st_ino, contents(hermes.database)[-2:]) == (inode, ["one", "two"])


def test_an_empty_database_is_not_taken_for_a_new_one(hermes):
    hermes.database.write_bytes(b"")
    hermes("gateway", "run").says("empty", status=1)
    assert hermes.database.read_bytes() == b""


def test_a_gateway_in_another_process_table_is_neither_dead_nor_signalled(hermes):
    driving.require_namespaces()
    hermes.gateway()
    hermes("gateway", "status", prefix=driving.OWN_PROCESS_TABLE).says("cannot be seen from here")
    hermes("gateway", "stop", prefix=driving.OWN_PROCESS_TABLE).says("cannot be seen from here", status=1)
    hermes.deliver("alive")


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_acknowledged_rows_outlast_the_deletion_of_the_wal(hermes, ending):
    gateway, names = hermes.gateway(), [f"m{number}" for number in range(5)]
    for name in names:
        hermes.deliver(name)
    hermes.wal.unlink()
    hermes("doctor").says("stop those processes", status=1)
    hermes("gateway", "stop").says() if ending == "stop" else gateway.kill()
    gateway.wait()
    assert contents(hermes.database)[-5:] == names


@pytest.mark.parametrize("deleted", [["-wal"], ["-wal", "-shm"]], ids=["wal", "both"])
def test_rows_written_through_a_new_wal_outlast_the_gateway(hermes, deleted):
    hermes.gateway()
    hermes.deliver("old")
    for suffix in deleted:
        os.unlink(f"{hermes.database}{suffix}")
    hermes.hold(driving.insert("new")).close()
    hermes("gateway", "stop").says()
    assert (contents(hermes.database)[-2:], query(hermes.database, "PRAGMA integrity_check")) == (
        ["old", "new"],
        [("ok",)],
    )


def test_a_visitors_row_in_the_deleted_wal_is_merged_and_no_copy_is_made_without_it(hermes):
    hermes.gateway()
    hermes.deliver("ours")
    hermes.hold(driving.insert("theirs")).close()
    hermes.wal.unlink()
    for command in ("backup --quick", "backup", "sessions export all.jsonl"):
        hermes(*command.split()).says("deleted while in use", status=1)
    hermes("gateway", "stop").says()
    assert contents(hermes.database)[-2:] == ["ours", "theirs"]


def test_a_row_that_a_reader_kept_in_the_wal_is_saved_again(hermes):
    gateway = hermes.gateway()
    hermes.deliver("first")
    reader = hermes.hold(driving.READING)
    hermes.deliver("pinned")
    hermes.wal.unlink()
    hermes("gateway", "stop").says()
    finish(gateway).says("1 acknowledged message(s) may have been lost", status=1)
    reader.kill()
    hermes.gateway()
    hermes.deliver("then")
    assert contents(hermes.database)[-3:] == ["first", "pinned", "then"]
    assert not os.listdir(hermes.root / "gateway/unmerged")


@pytest.mark.parametrize(
    ("version", "mode"),
    [
        ("3.40.1", "delete"),
        ("3.44.5", "delete"),
        ("3.44.6", "wal"),
        ("3.45.9", "delete"),
        ("3.50.7", "wal"),
        ("3.51.2", "delete"),
        ("3.51.3", "wal"),
    ],
)
def test_a_new_database_avoids_the_wal_reset_bug(tmp_path, monkeypatch, version, mode):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    schema.create(tmp_path / "state.db")
    assert query(tmp_path / "state.db", "PRAGMA journal_mode") == [(mode,)]
