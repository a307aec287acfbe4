"""Worlds against the published Hermes, which runs with no network and a process table of its own."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest

from harness.packs.hermes.world.schema import schema_of
from harness.programs.checkouts import program_from_checkout
from harness.programs.git import git
from harness.programs.releases import find_distribution, install_release
from harness.rows import compare_rows, examine

pytestmark = pytest.mark.nightly

CONFINED = ["unshare", "-Urnpf", "--mount-proc"]


@pytest.fixture(autouse=True)
def namespaces():
    if subprocess.run([*CONFINED, "true"]).returncode:
        pytest.skip("this machine refuses namespaces")


def run(world, *command):
    done = subprocess.run(
        [*CONFINED, *command],
        cwd=world.user_home,
        env=world.environment | {"PATH": os.defpath},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def definitions(schema):
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.executescript(schema)
        return sorted("".join(line.split()) for line in connection.iterdump())


def test_the_shipped_schema_is_the_real_one():
    assert definitions(schema_of(None)) == definitions(schema_of(install_release("hermes-agent==0.19.0")))


@pytest.mark.parametrize("version", ["0.13.0", "0.16.0", "0.19.0"])
@pytest.mark.parametrize("own_schema", [False, True])
def test_hermes_opens_a_home_and_loses_nothing(make_world, version, own_schema):
    program = install_release(f"hermes-agent=={version}")
    world = make_world(program=program if own_schema else None, database={"wal": "2MB"})
    assert "Exported 12 sessions" in run(world, program.bin / "hermes", "sessions", "export", "out.jsonl")
    database = world.root / "state.db"
    assert examine(database).state == "sound"
    assert compare_rows(world.pristine_databases[database], database) == []


@pytest.mark.parametrize("version", ["0.13.0", "0.19.0"])
@pytest.mark.parametrize(("origin", "line"), [("unchanged", "Already up to date"), ("ahead", "Update complete")])
def test_hermes_updates_offline(make_world, version, origin, line):
    program = install_release(f"hermes-agent=={version}")
    files = {path: path.lstat().st_mtime_ns for path in program.bin.parent.rglob("*")}
    world = make_world(program=program, origin=origin, provider={"code": "removed-by-update"})
    assert line in run(world, world.executable, "update", "--yes")
    assert ("NOT installed" in run(world, world.executable, "memory", "status")) == (origin == "ahead")
    assert {path: path.lstat().st_mtime_ns for path in program.bin.parent.rglob("*")} == files


def test_hermes_loads_our_provider(make_world):
    program = install_release("hermes-agent==0.19.0")
    world = make_world(program=program, provider={"name": "mnemo", "code": "installed"})
    assert "available ✓" in run(world, program.bin / "hermes", "memory", "status")


@pytest.mark.parametrize("with_metadata", [True, False])
def test_a_repository_made_from_the_wheel(make_world, tmp_path, with_metadata):
    release, tree = install_release("hermes-agent==0.19.0"), tmp_path / "tree"
    for file in find_distribution(release.bin.parent, release.name).files:
        if file.parts[0] != ".." and (with_metadata or not file.parts[0].endswith(".dist-info")):
            (tree / file).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(file.locate(), tree / file)
    git(tree, "init")
    git(tree, "add", ".")
    git(tree, "commit", "-m", "The wheel")
    module = tree / "hermes_cli/__init__.py"
    module.write_text(module.read_text().replace("2026.7.20", "2030.1.1"))
    program = program_from_checkout(tree, python=None, from_ref="HEAD")
    assert "2030.1.1" in run(make_world(program=program), program.bin / "hermes", "--version")
    world = make_world(program=program, origin="ahead")
    assert "2026.7.20" in run(world, world.executable, "--version")
    assert "Update complete" in run(world, world.executable, "update", "--yes")
    assert "2030.1.1" in run(world, world.executable, "--version")
