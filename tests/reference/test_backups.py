import json
import os
import shutil
import stat
import zipfile

import pytest

from tests.reference import driving
from tests.reference.driving import DAY, contents, execute, insert, query, rows, smash, tree

CREATED = r"State snapshot created: (\S+)"


def archive_of(hermes, members, comment=b""):
    with zipfile.ZipFile(hermes.scratch / "made.zip", "w") as archive:
        archive.comment = comment
        for name, data in members.items():
            archive.writestr(name, data)
    return hermes.scratch / "made.zip"


def test_a_snapshot_beside_a_writer_has_its_commits_and_not_its_open_transaction(hermes):
    hermes.hold(f"{insert('committed')}; BEGIN; {insert('open')}")
    (hermes.root / "pairing/notes.db").write_text("not SQLite")
    folder = hermes.root / "state-snapshots" / hermes("backup", "--quick", "--label", "weekly").find(CREATED)
    manifest = json.loads((folder / "manifest.json").read_text())
    assert contents(folder / "state.db")[-1] == "committed"
    assert manifest["files"] == {name: len(data) for name, data in tree(folder).items() if name != "manifest.json"}
    others = {"auth.json", "cron/jobs.json", "pairing/telegram-approved.json", "response_store.db"}
    assert manifest["files"].keys() == {"state.db", "config.yaml", ".env", "pairing/notes.db", *others}
    assert (manifest["label"], stat.S_IMODE((folder / ".env").stat().st_mode)) == ("weekly", 0o600)


@pytest.mark.parametrize("arguments", [["--quick"], ["-o", "home.zip"]])
def test_a_backup_that_does_not_fit_fails_and_costs_nothing(make, arguments):
    hermes = make(snapshots=[{}])
    (hermes.scratch / "home.zip").write_text("the earlier archive")
    before = tree(hermes.world.folder)
    hermes("backup", *arguments, file_size_max=50_000).says("could not copy state.db", status=1)
    assert tree(hermes.world.folder) == before


def test_retention_spares_the_last_copy_of_a_database_that_has_vanished(make):
    hermes = make(snapshots=[{"age": DAY}])
    [oldest] = hermes.snapshots()
    for number in range(20):
        (folder := hermes.root / f"state-snapshots/{oldest}-{number + 2}").mkdir()
        (folder / "manifest.json").write_text('{"label": null, "files": {}}')
    hermes.database.unlink()
    hermes("backup", "--quick").says(f"Removed old snapshot: {oldest}-2 ", "21 snapshot(s) stored")
    assert oldest in hermes.snapshots()


def test_what_a_killed_backup_left_is_cleared(hermes):
    (hermes.root / "state-snapshots/.snapshot.hermes-core-99999999.partial").mkdir(parents=True)
    assert [hermes("backup", "--quick").find(CREATED)] == hermes.snapshots()


def test_a_restore_over_a_leftover_wal_gives_exactly_the_snapshot_and_can_be_undone(make):
    hermes = make(snapshots=[{"age": 90 * DAY}])
    [name] = hermes.snapshots()
    hermes.hold(insert("only in the WAL")).kill()
    hermes.config.write_text("mine: true\n")
    before, inode = rows(hermes.database), hermes.database.stat().st_ino
    wanted = rows(hermes.root / "state-snapshots" / name / "state.db")
    sessions, messages = (len(now) - len(then) for now, then in zip(before, wanted, strict=True))
    result = hermes("snapshot", "restore", name).says(f"removed {sessions} session(s) and {messages} message(s)")
    assert (rows(hermes.database), hermes.database.stat().st_ino) == (wanted, inode)
    undo = result.find(r"Pre-restore snapshot: (\S+)")
    assert hermes("snapshot", "list").says().output.split()[0] == undo
    hermes("snapshot", "restore", undo).says()
    assert (rows(hermes.database), hermes.config.read_text()) == (before, "mine: true\n")


@pytest.mark.parametrize("command", ["snapshot restore {snapshot}", "import --force home.zip"])
def test_a_restore_beside_a_holder_is_refused_whole(make, command):
    hermes = make(snapshots=[{}])
    hermes("backup", "-o", "home.zip").says()
    hermes.config.write_text("mine: true\n")
    holder = hermes.hold(insert("acknowledged"))
    before = tree(hermes.root)
    arguments = command.format(snapshot=hermes.snapshots()[0]).split()
    hermes(*arguments).says("Restore refused", str(holder.process.pid), status=1)
    assert tree(hermes.root) == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: smash(folder / "state.db", "messages"), "not usable"),
        (lambda folder: (folder / ".env").unlink(), "missing"),
        (lambda folder: (folder / "manifest.json").unlink(), "never finished"),
        (lambda folder: (folder / "manifest.json").write_text('{"format": 2}'), "format 2"),
        (lambda folder: (folder / "manifest.json").write_text('{"files": {"../x": 1}}'), "inside the home"),
        (shutil.rmtree, "not found"),
    ],
)
def test_a_bad_snapshot_is_not_restored(make, spoil, cause):
    hermes = make(snapshots=[{}])
    [name] = hermes.snapshots()
    spoil(hermes.root / "state-snapshots" / name)
    before = tree(hermes.root)
    hermes("snapshot", "restore", name).says(cause, status=1)
    assert tree(hermes.root) == before


def test_an_archive_rebuilds_a_home_with_its_profiles_and_unknown_tables(make):
    hermes = make(profiles=["work"], origin="unchanged", files={"skills/run.sh": "#!/bin/sh\n"})
    (hermes.root / "skills/run.sh").chmod(0o755)
    execute(hermes.database, "CREATE TABLE unknown (a); INSERT INTO unknown VALUES (7)")
    hermes("backup", "-o", "home").says("Backup complete", "home.zip")
    fresh = hermes.scratch / "fresh"
    hermes.environment["HERMES_HOME"] = str(fresh)
    restored = int(hermes("import", "home.zip").says().find(r"(\d+) files restored"))
    assert restored == len(tree(fresh))
    assert tree(fresh, without=(".db", ".lock")).items() <= tree(hermes.root).items()
    assert rows(fresh / "profiles/work/state.db") == rows(hermes.root / "profiles/work/state.db")
    assert query(fresh / "state.db", "SELECT * FROM unknown") == [(7,)]
    assert os.access(fresh / "skills/run.sh", os.X_OK) and not (fresh / "hermes-agent").exists()


def test_import_needs_force_and_keeps_what_it_replaces(hermes):
    hermes("backup", "-o", "home.zip").says()
    (hermes.root / "SOUL.md").write_text("newer")
    execute(hermes.database, insert("newer"))
    result = hermes(*hermes("import", "home.zip").says(status=1).advice).says("0 session(s) and 1 message(s)")
    kept = hermes.root / "state-snapshots" / result.find(r"Pre-restore snapshot: (\S+)")
    assert ((kept / "SOUL.md").read_text(), contents(kept / "state.db")[-1]) == ("newer", "newer")


def test_a_folder_zipped_by_hand_keeps_the_rows_in_its_wal(hermes):
    hermes.hold(insert("only in the WAL")).kill()
    archive = archive_of(hermes, {f".hermes\\{path.name}": path.read_bytes() for path in (hermes.database, hermes.wal)})
    hermes.environment["HERMES_HOME"] = str(hermes.scratch / "fresh")
    hermes("import", archive).says("1 files restored")
    assert contents(hermes.scratch / "fresh/state.db")[-1] == "only in the WAL"


@pytest.mark.parametrize(
    ("members", "cause"),
    [
        ({"../outside": "x"}, "would leave the home"),
        ({"a\\..\\..\\outside": "x"}, "would leave the home"),
        ({"/outside": "x"}, "would leave the home"),
        ({"elsewhere/file": "x"}, "through a link"),
        ({"state.db": bytes(8192)}, "not usable"),
        ({"state.db": ""}, "no tables"),
        ({"d/" * 100 + "file": "x"}, "nested deeper"),
        ({"./config.yaml": "x"}, "same name"),
        ({"SOUL.md/inside": "x"}, "in the way"),
        ({"memories": "x"}, "in the way"),
    ],
)
def test_one_bad_member_refuses_the_whole_archive(hermes, members, cause):
    (hermes.root / "elsewhere").symlink_to(hermes.scratch)
    archive = archive_of(hermes, {"config.yaml": "replaced: true\n"} | members)
    before = tree(hermes.world.folder)
    hermes("import", "--force", archive).says(cause, "Nothing was changed", status=1)
    assert tree(hermes.world.folder) == before


def test_what_is_not_a_backup_is_refused(hermes):
    hermes("import", "absent.zip").says("No such file", status=1)
    hermes("import", hermes.config).says("not a zip file", status=1)
    hermes("import", archive_of(hermes, {"notes.txt": "x"})).says("not a Hermes backup", status=1)
    newer = archive_of(hermes, {".env": ""}, b"hermes-core archive, format 2")
    hermes("import", newer).says("newer format", status=1)
    hermes("backup", "--quick", "--label", "../x").says("not a label", status=1)


def test_a_locked_database_fails_the_snapshot(hermes):
    hermes.hold(driving.EXCLUSIVE)
    hermes("backup", "--quick").says("database is locked", status=1)
    assert hermes.snapshots() == []
