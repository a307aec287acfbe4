import os

import pytest

from hermes_core.database import wal
from tests.reference import driving
from tests.reference.driving import contents, execute, insert, query, rows, smash, tree

LARGE = {"wal": 51 << 20}


def test_a_healthy_home_passes_and_is_left_as_it_was(hermes):
    before = tree(hermes.root, without=())
    hermes("doctor").says(f"state.db exists ({len(rows(hermes.database)[0])} sessions)", "Built-in memory active")
    assert tree(hermes.root, without=()) == before


@pytest.mark.parametrize(
    ("size", "line", "status"),
    [
        (10 << 20, None, 0),
        ((10 << 20) + 1, "WAL file is 10 MB (normal for active sessions)", 0),
        (50 << 20, "WAL file is 50 MB (normal for active sessions)", 0),
        ((50 << 20) + 1, "WAL file is large (50 MB) (may indicate missed checkpoints)", 1),
    ],
)
def test_wal_thresholds(hermes, size, line, status):
    hermes.hold(insert("only in the WAL")).kill()
    os.truncate(hermes.wal, size)
    result = hermes("doctor").says(line or "", status=status)
    assert line or "WAL file" not in result.output
    assert hermes.wal.stat().st_size == size


def test_fix_merges_a_quiet_wal_and_reports_its_real_sizes(make):
    hermes = make(database=LARGE)
    before, size = rows(hermes.database), hermes.wal.stat().st_size
    advice = hermes("doctor").says("stop the profile's gateway, then run", status=1).advice
    hermes(*advice).says(f"WAL checkpoint performed ({size >> 10}K → 0K)", "Fixed 1 issue(s).")
    assert not hermes.wal.exists()
    assert rows(hermes.database) == before


@pytest.mark.parametrize(
    "holding",
    [
        driving.IDLE,
        pytest.param(driving.READING, marks=pytest.mark.nightly),
        pytest.param(driving.WRITE_LOCK, marks=pytest.mark.nightly),
    ],
)
def test_fix_declines_beside_a_holder(make, holding):
    hermes = make(database=LARGE)
    holder, size = hermes.hold(holding), hermes.wal.stat().st_size
    result = hermes("doctor", "--fix").says("checkpoint skipped", "cannot prove state.db is quiet", status=1)
    assert str(holder.process.pid) in result.output and "Fixed" not in result.output
    assert hermes.wal.stat().st_size == size


def test_a_holder_in_another_process_table_is_found_by_its_lock(make):
    driving.require_namespaces()
    hermes = make(database=LARGE)
    hermes.hold()
    hermes("doctor", "--fix", prefix=driving.OWN_PROCESS_TABLE).says("cannot prove", "holds a lock", status=1)


def test_a_holder_of_a_deleted_wal_is_named(hermes):
    holder = hermes.hold(insert("stranded"))
    hermes.wal.unlink()
    hermes("doctor").says(f"still hold a retired WAL generation (PID: {holder.process.pid})", status=1)
    assert not hermes.wal.exists()


def test_a_write_lock_is_no_issue(hermes):
    hermes.hold(driving.WRITE_LOCK)
    hermes("doctor").says("All checks passed")


def test_a_locked_file_is_called_locked(hermes):
    hermes.hold(driving.EXCLUSIVE)
    assert "corrupt" not in hermes("doctor", "--fix").says("is locked by another process", status=1).output


def test_a_file_that_cannot_be_opened_is_called_unreadable(hermes):
    (hermes.root / "state.db-wal").mkdir()
    assert "corrupt" not in hermes("doctor").says("could not be read", status=1).output


@pytest.mark.parametrize(
    "damage",
    [
        lambda path: execute(path, "DELETE FROM messages_fts_data WHERE id > 10"),
        pytest.param(
            lambda path: execute(
                path, "UPDATE messages_fts_trigram_data SET block = zeroblob(length(block)) WHERE id > 10"
            ),
            marks=pytest.mark.nightly,
        ),
        pytest.param(lambda path: smash(path, "messages_fts_data"), marks=pytest.mark.nightly),
        pytest.param(lambda path: smash(path, "messages_fts_config"), marks=pytest.mark.nightly),
        lambda path: smash(path, "idx_messages_session"),
    ],
    ids=["lost-segments", "zeroed-segments", "search-page", "search-settings", "b-tree-index"],
)
def test_index_damage_is_rebuilt_and_every_row_survives(hermes, damage):
    execute(
        hermes.database,
        f"""{insert("needle")}; ALTER TABLE messages ADD COLUMN novel BLOB DEFAULT x'00ff';
        CREATE TABLE unknown (a PRIMARY KEY, b) WITHOUT ROWID; INSERT INTO unknown VALUES (1, 'kept');
        CREATE TRIGGER tally AFTER INSERT ON messages BEGIN UPDATE unknown SET b = 'fired'; END;""",
    )
    before, inode = rows(hermes.database), hermes.database.stat().st_ino
    damage(hermes.database)
    damaged = hermes.database.read_bytes()
    advice = hermes("doctor").says("has index damage", status=1).advice
    hermes(*advice).says("Rebuilt the indexes")
    assert (rows(hermes.database), hermes.database.stat().st_ino) == (before, inode)
    assert query(hermes.database, "SELECT * FROM unknown") == [(1, "kept")]
    assert len(query(hermes.database, "SELECT 1 FROM messages_fts WHERE messages_fts MATCH 'needle'")) == 1
    assert [path.read_bytes() for path in hermes.root.glob("state.db.damaged-*[0-9]")] == [damaged]
    hermes("doctor").says("All checks passed")


def test_an_index_is_not_rebuilt_beside_a_holder(hermes):
    smash(hermes.database, "messages_fts_data")
    before = hermes.database.read_bytes()
    hermes.hold(driving.READING)
    hermes("doctor", "--fix").says("Index rebuild skipped", status=1)
    assert hermes.database.read_bytes() == before


def test_table_damage_leads_to_recovery_of_the_readable_rows(hermes):
    before = contents(hermes.database)
    smash(hermes.database, "messages", leaf=True)
    damaged = hermes.database.read_bytes()
    advice = hermes("doctor", "--fix").says("structural corruption (table messages)", status=1).advice
    recovery = hermes(*advice).says("could not be read")
    assert hermes.database.read_bytes() == damaged
    hermes(*recovery.advice).says("The damaged state.db is kept", "Restored")
    after = contents(hermes.database)
    assert len(before) // 2 < len(after) == int(recovery.find(r"(\d+) messages")) < len(before)
    assert after == before[-len(after) :]
    hermes("doctor").says("All checks passed")


@pytest.mark.parametrize(
    ("spoil", "line"),
    [
        (lambda path: path.write_bytes(bytes(path.stat().st_size)), "its header is zeroed"),
        pytest.param(lambda path: path.write_bytes(b""), "the file is empty", marks=pytest.mark.nightly),
        pytest.param(lambda path: path.unlink(), "state.db is missing", marks=pytest.mark.nightly),
    ],
    ids=["zeroed", "empty", "missing"],
)
def test_a_lost_database_leads_to_the_newest_sound_snapshot(make, spoil, line):
    hermes = make(snapshots=[{"age": 9 * driving.DAY}, {"age": driving.DAY}])
    sound, damaged = (hermes.root / "state-snapshots" / name / "state.db" for name in hermes.snapshots())
    smash(damaged, "sessions")
    spoil(hermes.database)
    hermes(*hermes("doctor", "--fix").says(line, status=1).advice).says("Restored")
    assert rows(hermes.database) == rows(sound)


def test_the_wal_beside_an_empty_file_survives_every_reader(hermes):
    hermes.hold(insert("last copy")).kill()
    hermes.database.write_bytes(b"")
    before = tree(hermes.root)
    for command in ("doctor --fix", "sessions list", "sessions export out", "backup --quick", "sessions recover"):
        hermes(*command.split()).says("empty", status=1)
    assert tree(hermes.root) == before


def test_advice_names_the_profile(make):
    hermes = make(profiles=["work"], origin="unchanged", provider={"code": "gone"})
    advice = hermes("-p", "work", "doctor").says("honcho plugin not found (profile work)", status=1).advice
    assert advice == ["-p", "work", "plugins", "install", "honcho"]
    (hermes.root / "active_profile").write_text("\ufeffWork\r\n")
    assert hermes("doctor").advice == advice
    assert hermes("-p", "default", "doctor").advice[:2] == ["-p", "default"]


def test_without_a_checkout_a_provider_is_not_called_missing(make):
    hermes = make(config={"memory.provider": "honcho"})
    hermes("doctor").says("cannot be looked up")
    assert "not installed" not in hermes("agent", "init").says("cannot be looked up").output


def test_a_link_to_nothing_is_not_a_new_home(hermes):
    for name in ("state.db", ".env"):
        (hermes.root / name).unlink()
        (hermes.root / name).symlink_to(hermes.scratch / name)
    hermes("doctor").says("state.db is missing", ".env is a link", "2 issue(s)", status=1)
    hermes("gateway", "run").says("where there is nothing", status=1)
    hermes("sessions", "list").says("no session database", status=1)
    assert not (hermes.scratch / "state.db").exists()


@pytest.mark.parametrize("name", ["state.db", "state.db-wal", "."])
def test_what_keeps_the_gateway_from_writing_is_an_issue(hermes, name):
    hermes.hold(insert("in the WAL")).kill()
    (hermes.root / name).chmod(0o500)
    hermes("doctor").says("is read-only, so the gateway cannot write", status=1)
    (hermes.root / name).chmod(0o700)


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_the_wal_reset_bug_is_warned_of_where_it_can_strike(make, journal):
    output = make(database={"journal": journal})("doctor").says("All checks passed").output
    assert ("WAL-reset bug" in output) == (journal == "wal" and wal.has_reset_bug())
