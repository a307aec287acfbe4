"""What an archive or a snapshot holds, whatever the home's files are called and whoever runs the command."""

import errno
import os
import shutil
import signal
import zipfile

import pytest

from hermes_core import files
from tests.reference.driving import DAY, execute, finish, query, smash, tree

STORE = "skills/store.sqlite3"


def restored_elsewhere(hermes):
    hermes.environment["HERMES_HOME"] = str(hermes.scratch / "fresh")
    hermes("import", "home.zip").says()
    return hermes.scratch / "fresh"


def test_a_database_is_known_by_its_content(make):
    hermes = make(other_databases=[STORE, "pairing/cookies"], files={"skills/travel-journal": "Day one."})
    store = hermes.root / STORE
    hermes("backup", "-o", "home.zip").says()
    hermes.database = store
    hermes.hold("INSERT INTO notes (text) SELECT text FROM notes").kill()
    kept = hermes("import", "--force", "home.zip").says().find(r"Pre-restore snapshot: (\S+)")
    copies = [store, hermes.root / "state-snapshots" / kept / STORE, hermes.root / "pairing/cookies"]
    assert [query(each, "SELECT count(*) FROM notes") for each in copies] == [[(50,)], [(100,)], [(50,)]]
    assert query(store, "PRAGMA integrity_check") == [("ok",)]
    assert (restored_elsewhere(hermes) / "skills/travel-journal").read_text() == "Day one."


def test_a_file_that_replaces_a_database_is_not_left_with_its_wal(make):
    hermes = make(other_databases=[STORE])
    with zipfile.ZipFile(hermes.scratch / "home.zip", "w") as archive:
        archive.writestr(".env", "")
        archive.writestr(STORE, "text")
    kept = hermes("import", "--force", "home.zip").says().find(r"Pre-restore snapshot: (\S+)")
    assert [path.read_text() for path in hermes.root.glob(f"{STORE}*")] == ["text"]
    assert query(hermes.root / "state-snapshots" / kept / STORE, "SELECT count(*) FROM notes") == [(50,)]


def test_a_damaged_database_that_is_not_hermes_own_comes_back_as_it_was(hermes):
    names = ["state.db.damaged-1", "skills/broken.db", "skills/state.db"]
    for name in names:
        shutil.copy(hermes.database, hermes.root / name)
        smash(hermes.root / name, "messages")
    (hermes.root / "skills/state.db").write_text("text")
    (hermes.root / "state.db.damaged-1-wal").write_text("frames")
    hermes("backup", "-o", "home.zip").says("byte for byte")
    fresh = restored_elsewhere(hermes)
    assert all((fresh / name).read_bytes() == (hermes.root / name).read_bytes() for name in [*names, f"{names[0]}-wal"])


@pytest.mark.parametrize("is_linked", [False, True])
def test_an_archive_without_the_database_replaces_no_archive_with_it(hermes, is_linked):
    hermes("backup", "-o", "home.zip").says()
    good = (hermes.scratch / "home.zip").read_bytes()
    hermes.database.unlink()
    if is_linked:
        hermes.database.symlink_to("unmounted/state.db")
    hermes("backup", "-o", "home.zip").says("state.db is missing", "was not replaced", status=1)
    assert (hermes.scratch / "home.zip").read_bytes() == good
    hermes("backup", "-o", "new.zip").says(
        "Backup incomplete" if is_linked else "not created yet", status=int(is_linked)
    )


def test_the_users_files_are_in_and_all_else_is_named(make):
    mine = ["venv/notes.md", "a/processes.json", "node_modules/notes.md", "models/a", "a/gateway.pid", "a/.cache/b"]
    folders = ["browser-profile", "models", "tools", "installs", "kanban/workspaces", "kanban/boards/b/workspaces"]
    folders += ["profiles/work/models", "skills/a/__pycache__"]
    given = [*(f"skills/{name}" for name in mine), *(f"{name}/file" for name in folders), "kanban/boards/b/board.json"]
    hermes = make(profiles=["work"], files=dict.fromkeys([*given, "processes.json", "skills/a/env/pyvenv.cfg"], "{}"))
    skill = hermes.root / "skills/garden-notes"
    for command in ("init -q", "add .", "commit -qm first", "pack-refs --all"):
        hermes.git(*command.split(), folder=skill)
    os.mkfifo(hermes.root / "pipe")
    (hermes.root / "nowhere").symlink_to("absent")
    (hermes.root / "elsewhere").symlink_to(hermes.root.parent)
    left_out = [*folders, "processes.json", "skills/a/env", "pipe", "nowhere", "elsewhere"]
    output = hermes("backup", "-o", "home.zip").says(*(f"Left out: {name} (" for name in left_out)).output
    snapshot = hermes("backup", "--quick").says("Left out: kanban/boards/b/workspaces").find(r"created: (\S+)")
    assert list(tree(hermes.root / "state-snapshots" / snapshot / "kanban")) == ["boards/b/board.json"]
    fresh = restored_elsewhere(hermes)
    assert output.count("Left out") == len(left_out) and not any((fresh / name).exists() for name in left_out)
    assert all((fresh / "skills" / name).exists() for name in mine)
    assert hermes.git("log", "--format=%s", folder=fresh / "skills/garden-notes") == "first"


def test_any_name_comes_back(hermes):
    names = [
        "caf\udce9",
        "café",
        "a\\b",
        "..\\up",
        "line\nbreak",
        "c:/d",
        "語" * 85,
        "\udcff/in",
        "__MACOSX/x",
        "x.db-wal",
    ]
    for folder in (hermes.root, hermes.root / "pairing"):
        for number, name in enumerate(names):
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(str(number))
    hermes("backup", "-o", "home.zip").says()
    snapshot = hermes("backup", "--quick").says().find(r"created: (\S+)")
    before = tree(hermes.root / "pairing")
    shutil.rmtree(hermes.root / "pairing")
    hermes("snapshot", "restore", snapshot).says()
    fresh = restored_elsewhere(hermes)
    assert tree(hermes.root / "pairing") == tree(fresh / "pairing") == before
    assert [(fresh / name).read_text() for name in names] == list(map(str, range(len(names))))


def test_backups_in_one_second_each_get_a_name(hermes):
    frozen = "import time; time.strftime = lambda *_: 'now'"
    (hermes.scratch / "sitecustomize.py").write_text(frozen)
    hermes.environment["PYTHONPATH"] += f":{hermes.scratch}"
    named = {finish(each).says().find(r"complete: (.*)") for each in [hermes.start("backup") for _ in range(4)]}
    assert named == set(map(str, hermes.world.user_home.glob("hermes-backup-now*.zip"))) and len(named) == 4


@pytest.mark.parametrize("options", [[], ["-o", "home.zip"]])
def test_a_folder_that_moves_during_a_backup_is_archived_whole(make, options):
    hermes = make(files={"skills/old/a.md": "A", "skills/old/b.md": "B"})
    old, new = (str(hermes.root / "skills" / name) for name in ("old", "new"))
    (hermes.scratch / "sitecustomize.py").write_text(
        "import os, sys\n"
        f"is_due = lambda event, words: event == 'open' and str(words[0]) == {old!r} + '/b.md'\n"
        f"sys.addaudithook(lambda *call: is_due(*call) and os.path.exists({old!r}) and os.rename({old!r}, {new!r}))"
    )
    hermes.environment["PYTHONPATH"] += f":{hermes.scratch}"
    with zipfile.ZipFile(hermes("backup", *options).says("Starting again").find(r"complete: (.*)")) as archive:
        assert [name for name in archive.namelist() if name.endswith(("/a.md", "/b.md"))] == [
            "skills/new/a.md",
            "skills/new/b.md",
        ]


def test_a_new_name_is_taken_without_hard_links_too(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "no links here")

    monkeypatch.setattr(os, "link", refuse)
    for name in ("one", "two"):
        (tmp_path / name).write_text(name)
    files.rename_to_new(tmp_path / "one", tmp_path / "new")
    with pytest.raises(FileExistsError):
        files.rename_to_new(tmp_path / "two", tmp_path / "new")
    assert tree(tmp_path) == {"new": b"one", "two": b"two"}


@pytest.mark.parametrize(
    ("event", "name", "standing", "is_restored"),
    [
        ("os.rename", "-pre-restore", "Nothing was restored", False),
        ("os.rename", "/auth.json", "2 earlier file(s) were restored. What it replaces is in the snapshot", True),
        ("os.remove", "/.backup.lock", "Every file had been restored", True),
    ],
)
def test_an_interrupted_restore_says_where_it_stands(make, event, name, standing, is_restored):
    hermes = make(snapshots=[{"age": 90 * DAY}])
    execute(hermes.database, "CREATE TABLE newer (a)")
    (hermes.scratch / "sitecustomize.py").write_text(
        "import signal, sys\n"
        f"is_due = lambda event, words: event == {event!r} and any(str(word).endswith({name!r}) for word in words)\n"
        f"sys.addaudithook(lambda *call: is_due(*call) and signal.raise_signal({signal.SIGTERM:d}))"
    )
    hermes.environment["PYTHONPATH"] += f":{hermes.scratch}"
    hermes("snapshot", "restore", hermes.snapshots()[0]).says("Interrupted.", standing, status=130)
    assert (not query(hermes.database, "SELECT 1 FROM sqlite_master WHERE name = 'newer'")) == is_restored


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files away")
@pytest.mark.nightly
def test_what_root_makes_in_a_users_home_is_the_users(make):
    hermes = make(origin="ahead", provider={"code": "removed-by-update"})
    hermes.git("config", "--global", "safe.directory", "*")
    for path in (hermes.root, *hermes.root.rglob("*")):
        os.lchown(path, 1234, 5678)
    hermes("backup", "-o", "home.zip").says()
    hermes("backup", "--quick").says()
    shutil.rmtree(hermes.root / "skills")
    hermes.database.unlink()
    hermes("import", "--force", "home.zip").says()
    hermes.gateway()
    hermes("update").says("installed its plugin", "Restarted")
    assert not [path for path in hermes.root.rglob("*") if (path.lstat().st_uid, path.lstat().st_gid) != (1234, 5678)]
    assert (hermes.scratch / "home.zip").stat().st_uid == 0
