import calendar
import json
import os
import pickle
import shutil
import sqlite3
import subprocess
import sys
import time
import tomllib
from contextlib import closing

import pytest
from pydantic import ValidationError
from ruamel.yaml import YAML
from uv import find_uv_bin

from harness.errors import UsageError
from harness.rows import compare_rows, examine
from harness.world.texts import sample_texts

DAY = 86400


def ask(database, query):
    """Reads the main file alone, whatever WAL lies beside it."""
    with closing(sqlite3.connect(f"{database.as_uri()}?immutable=1", uri=True)) as connection:
        return connection.execute(query).fetchone()


def run(world, *command, check=True):
    environment = world.environment | {"PATH": os.environ["PATH"]}
    cwd = world.checkout or world.folder
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=check)


def install(world, *arguments, check=True):
    return run(world, find_uv_bin(), "pip", "install", "--python", "venv/bin/python", *arguments, check=check)


def wire_version(world):
    return run(world, "venv/bin/python", "-c", "import hermes_wire; print(hermes_wire.__version__)").stdout.strip()


def load(path):
    return YAML(typ="safe").load(path)


def test_a_plain_world(make_world):
    world = make_world()
    database = world.root / "state.db"
    assert pickle.loads(pickle.dumps(world)) == world
    assert (world.checkout, world.origin, world.executable) == (None, None, None)
    assert {"config.yaml", ".env", "SOUL.md", "memories"} <= {path.name for path in world.root.iterdir()}
    assert (world.root / ".env").stat().st_mode & 0o777 == 0o600
    first, last = ask(database, "SELECT min(started_at), max(ended_at) FROM sessions")
    assert last - first > 150 * DAY
    assert 0 <= time.time() - last < 2 * DAY
    assert ask(database, "PRAGMA foreign_key_check") is None
    assert examine(database).state == "sound"


@pytest.mark.parametrize("journal", ["wal", "delete"])
def test_journal_mode(make_world, journal):
    with closing(sqlite3.connect(make_world(database={"journal": journal}).root / "state.db")) as connection:
        assert connection.execute("PRAGMA journal_mode").fetchone() == (journal,)


def test_rows_depend_on_the_seed_and_the_profile(make_world):
    def texts(home):
        return ask(home / "state.db", "SELECT group_concat(content) FROM messages")

    world = make_world(profiles=["work"])
    assert list(world.homes) == ["default", "work"]
    assert texts(world.root) == texts(make_world().root)
    assert len({texts(world.root), texts(world.homes["work"]), texts(make_world(seed=2).root)}) == 3


@pytest.mark.parametrize("database", [{}, {"size": "2MB"}, {"wal": "1MB"}])
@pytest.mark.parametrize("days", [0.01, 105, 900])
def test_a_snapshot_holds_the_older_rows(make_world, database, days):
    world = make_world(database=database, snapshots=[{"label": "pre-update", "age": days * DAY}])
    (folder,) = (world.root / "state-snapshots").iterdir()
    manifest = json.loads((folder / "manifest.json").read_text())
    taken = calendar.timegm(time.strptime(manifest["timestamp"], "%Y%m%d-%H%M%S"))
    assert folder.name == manifest["id"] == f"{manifest['timestamp']}-pre-update"
    assert taken == pytest.approx(time.time() - days * DAY, abs=600)
    names = "state.db config.yaml .env auth.json cron/jobs.json pairing/telegram-approved.json response_store.db"
    assert manifest["files"] == {name: (folder / name).stat().st_size for name in names.split()}
    assert ask(folder / "state.db", "SELECT max(timestamp) FROM messages")[0] < taken
    live = world.pristine_databases[world.root / "state.db"]
    assert compare_rows(folder / "state.db", live) == []
    assert "sessions" in [loss.table for loss in compare_rows(live, folder / "state.db")]


def test_snapshots_go_to_their_profiles_and_may_be_twins(make_world):
    world = make_world(profiles=["work"], snapshots=[{"profile": "work"}, {"profile": "work"}])
    assert len(list(world.homes["work"].glob("state-snapshots/*/manifest.json"))) == 2
    assert set(world.pristine_databases) == set(world.root.rglob("state.db"))


@pytest.mark.parametrize("size", [1, 30_000, 150_000, 2**20, 11 * 2**20])
def test_a_wal_has_its_size_and_rows_of_its_own(make_world, size):
    world = make_world(database={"sessions": 5, "messages": 50, "wal": size})
    database = world.root / "state.db"
    pristine = world.pristine_databases[database]
    frames = -(-(size - 32) // 4120)
    assert (world.root / "state.db-wal").stat().st_size == 32 + 4120 * max(frames, 2)
    assert database.stat().st_size < 2**20
    only_in_wal = {loss.table for loss in compare_rows(pristine, database)}
    assert only_in_wal >= ({"state_meta", "messages"} if size >= 2**20 else {"state_meta"})
    assert examine(database).state == "sound"
    assert compare_rows(pristine, database) == compare_rows(database, pristine) == []
    assert ask(pristine, "SELECT count(*), count(DISTINCT session_id) FROM messages") == (50, 5)


def test_pristine_files_outlive_the_cache_and_the_case(make_world, tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HARNESS_CACHE", str(tmp_path / "cache"))
    world = make_world(origin="ahead", provider={}, snapshots=[{}])
    assert all(path.lstat().st_nlink == 1 for path in world.folder.rglob("*") if not path.is_dir())
    shutil.rmtree(tmp_path / "cache")
    shutil.rmtree(world.folder)
    assert [examine(path, deep=False).state for path in world.pristine_databases.values()] == ["sound", "sound"]


def test_config_and_files(make_world):
    settings = {"updates.pre_update_backup": "off", "security.allow_lazy_installs": False, "a.b.c": [1, "no"]}
    world = make_world(profiles=["work"], config=settings, files={"cron/jobs.json": "{}"})
    text = (world.homes["work"] / "config.yaml").read_text(encoding="utf-8")
    config = load(f"%YAML 1.1\n---\n{text}")
    assert config["updates"] == {"pre_update_backup": "off", "backup_keep": 5}
    assert (config["security"]["allow_lazy_installs"], config["a"]) == (False, {"b": {"c": [1, "no"]}})
    assert "# Réglé" in text
    assert (world.root / "cron/jobs.json").read_text() == "{}"


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"snapshots": [{"profile": "work"}]}, "unknown profile 'work'"),
        ({"snapshots": [{"age": "99 years"}]}, "at most"),
        ({"profiles": ["default"]}, "always there"),
        ({"database": {"wal": "1MB", "journal": "delete"}}, "cannot have a WAL"),
        ({"database": {"size": "20KB"}}, "too small"),
        ({"config": {"updates.backup_keep.more": 1}}, "not a section"),
        ({"files": {"memories": "text"}}, "clashes"),
        ({"files": {"SOUL.md/inner": "text"}}, "clashes"),
    ],
)
def test_impossible_worlds_are_refused(make_world, given, cause):
    with pytest.raises((UsageError, ValidationError), match=cause):
        make_world(**given)


@pytest.mark.parametrize(("origin", "version", "pin"), [("unchanged", "0.22.5", "1.0.0"), ("ahead", "0.22.6", "1.1.0")])
def test_git_and_uv_update_the_checkout_offline(make_world, origin, version, pin):
    world = make_world(origin=origin)
    assert run(world, "git", "status", "--porcelain", "--branch").stdout == "## main...origin/main\n"
    assert wire_version(world) == "1.0.0"
    run(world, "git", "pull", "--ff-only")
    install(world, "-e", ".")
    assert (
        run(world, "git", "rev-parse", "HEAD").stdout
        == run(world, "git", "-C", world.origin, "rev-parse", "main").stdout
    )
    assert tomllib.loads((world.checkout / "pyproject.toml").read_text())["project"]["version"] == version
    assert wire_version(world) == pin
    assert run(world, "git", "status", "--porcelain").stdout == ""
    assert wire_version(make_world(origin=origin)) == "1.0.0"


@pytest.mark.parametrize(
    ("code", "before", "after"),
    [("bundled", True, True), ("removed-by-update", True, False), ("gone", False, False), ("installed", False, False)],
)
def test_where_the_provider_is(make_world, code, before, after):
    world = make_world(origin="ahead", profiles=["work"], provider={"code": code})
    bundled = world.checkout / "plugins/memory"
    assert (bundled / "honcho").exists() == before
    run(world, "git", "pull", "--ff-only")
    assert (bundled / "honcho").exists() == after
    assert (bundled / "holographic/__init__.py").exists()
    for home in world.homes.values():
        memory = load(home / "config.yaml")["memory"]
        assert (memory["provider"], memory["honcho"]["workspace"]) == ("honcho", "personal")
        assert (home / "honcho/facts.jsonl").exists()
        assert (home / "plugins/honcho/plugin.yaml").exists() == (code == "installed")


def install_from_catalog(world):
    """Does what an installer does, and returns the step that stopped it."""
    catalog = world.checkout / "plugin-catalog"
    if not (catalog / "honcho.yaml").exists():
        return "lookup"
    entry, clone = load(catalog / "honcho.yaml"), world.folder / "clone"
    if any(item["name"] == "honcho" for item in load(catalog / "removed.yaml")["removed"]):
        return "kill list"
    if run(world, "git", "clone", "--depth=1", entry["repo"], clone, check=False).returncode:
        return "clone"
    if run(world, "git", "-C", clone, "fetch", "--depth=1", "origin", entry["sha"], check=False).returncode:
        return "pin"
    run(world, "git", "-C", clone, "checkout", entry["sha"])
    manifest = load(clone / entry.get("subdir", ".") / "plugin.yaml")
    assert manifest["version"] == entry["version"]
    if install(world, "-r", "pyproject.toml", *manifest["pip_dependencies"], check=False).returncode:
        return "dependencies"
    run(world, "venv/bin/python", "-c", "import honcho_client")
    return None


@pytest.mark.parametrize(
    ("provider", "stopped_by"),
    [
        ({}, None),
        ({"subdir": True}, None),
        ({"catalog": "missing"}, "lookup"),
        ({"catalog": "kill-listed"}, "kill list"),
        ({"catalog": "unreachable"}, "clone"),
        ({"catalog": "bad-pin"}, "pin"),
        ({"catalog": "conflicting"}, "dependencies"),
    ],
)
def test_installing_from_the_catalog(make_world, provider, stopped_by):
    assert install_from_catalog(make_world(origin="unchanged", provider=provider | {"code": "gone"})) == stopped_by


def test_a_provider_brings_no_checkout(make_world):
    world = make_world(provider={"code": "gone"})
    assert world.checkout is None
    assert not (world.root / "hermes-agent").exists()
    (entry,) = json.loads((world.root / "cache/plugin-catalog.json").read_text())["entries"]
    assert "refs/heads/main" in run(world, "git", "ls-remote", entry["repo"]).stdout


def test_a_warm_world_needs_neither_faker_nor_a_subprocess(tmp_path):
    code = """
import sys
from pathlib import Path
from harness.packs.hermes.world.build import build_world
from harness.world.texts import sample_texts
from harness.packs.hermes.world.given import HermesGiven
started = []
sys.addaudithook(lambda event, arguments: event == "subprocess.Popen" and started.append(arguments))
build_world(HermesGiven(origin="ahead", provider={}, snapshots=[{}]), Path(sys.argv[1]), seed=1)
sample_texts(1, 5)
print("faker" in sys.modules, started)
"""
    for name in ("cold", "warm"):
        done = subprocess.run([sys.executable, "-c", code, tmp_path / name], capture_output=True, text=True, check=True)
    assert done.stdout == "False []\n"


def test_sample_texts_are_seeded_and_varied():
    texts = sample_texts(3, 50)
    assert texts == sample_texts(3, 50) != sample_texts(4, 50)
    assert len(set(texts)) == 50
    assert not all(text.isascii() for text in texts)
