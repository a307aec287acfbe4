import os
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from harness.errors import UsageError
from harness.packs.hermes.commands.new import new
from harness.packs.hermes.drafting.from_home import feasible_size
from harness.packs.hermes.drafting.measuring import measure_homes
from harness.packs.hermes.world.build import Synthetic
from harness.report.story import story
from harness.runner import run_job
from tests.playing import given_of, job

nightly = pytest.mark.nightly
MARK = "zqmarker"
WRITER = """
import sqlite3, sys
db = sqlite3.connect(sys.argv[1], isolation_level=None)
db.execute("PRAGMA journal_mode=WAL")
db.executemany("INSERT INTO messages VALUES (?)", [["zqmarker"]] * 7)
print(flush=True)
for _ in sys.stdin:
    db.execute("INSERT INTO messages VALUES ('later')")
    print(flush=True)
"""


def write(path, text=MARK):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def database(home, sessions, messages):
    home.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(home / "state.db")) as connection, connection:
        connection.executescript(
            f"CREATE TABLE sessions (id); CREATE TABLE messages (content); CREATE TABLE {MARK} (a)"
        )
        connection.executemany("INSERT INTO sessions VALUES (?)", [[MARK]] * sessions)
        connection.executemany("INSERT INTO messages VALUES (?)", [[MARK * 2000]] * messages)


@pytest.fixture
def home(tmp_path):
    """With the marker in every text and in every name that a user can choose."""
    root, away = tmp_path / MARK / ".hermes", tmp_path / f"{MARK}-disk"
    database(root, 3, 40)
    database(profile := root / "profiles" / MARK, 2, 9)
    for name in (".env", "auth.json", f"{MARK}.txt", f"{MARK}/{MARK}", f"plugins/{MARK}/plugin.yaml", "logs/agent.log"):
        write(root / name)
    for number in range(6):
        write(root / f"skills/{MARK}-{number}/SKILL.md", MARK * 100)
    write(away / "config.yaml", f"memory: {{provider: {MARK}}}")
    (root / "config.yaml").symlink_to(away / "config.yaml")
    (root / "skills" / MARK).symlink_to(away)
    (root / f"{MARK}-link").symlink_to(away / MARK)
    (profile / "skills").symlink_to(root / "skills")
    os.mkfifo(root / f"{MARK}.pipe")
    write(root / os.fsdecode(f"{MARK}\xe9".encode("latin-1")))
    for days, label in ((30, MARK), (3, "pre-update")):
        folder = (
            root / "state-snapshots" / time.strftime(f"%Y%m%d-%H%M%S-{label}", time.gmtime(time.time() - days * 86400))
        )
        write(folder / "manifest.json")
        write(folder / "state.db")
    return root


@contextmanager
def gateway(home):
    command = [sys.executable, "-Ic", WRITER, home / "state.db"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        process.stdout.readline()
        yield process


def likeness(home, tmp_path):
    done = CliRunner().invoke(new, ["--from-home", str(home)], catch_exceptions=False)
    assert MARK not in (done.stdout + done.stderr).lower()
    (tmp_path / "like.yaml").write_text(done.stdout)
    return tmp_path / "like.yaml"


def fingerprint(folder):
    statuses = {path: path.lstat() for path in [folder, *folder.rglob("*")]}
    return {
        path: (each.st_ino, each.st_mtime_ns, each.st_ctime_ns, path.is_file() and path.read_bytes())
        for path, each in statuses.items()
    }


def passes(path, **choice):
    result = run_job(job(path, **choice))
    assert result.verdict == "pass", story(result)


def test_beside_a_live_gateway_it_has_the_shape_and_no_marker_and_changes_nothing(home, tmp_path):
    with gateway(home) as process:
        before, wal = fingerprint(home.parent), (home / "state.db-wal").stat().st_size
        path = likeness(home, tmp_path)
        assert fingerprint(home.parent) == before
        process.stdin.write(b"\n")
        assert process.stdout.readline() == b"\n"
    given = given_of(job(path).case)
    counts = {name: (each.sessions, each.messages, each.wal, each.journal) for name, each in given.databases.items()}
    assert counts == {"default": (3, 47, wal, "wal"), "profile-1": (2, 9, 0, "delete")}
    assert [(each.label, each.age / 86400) for each in given.snapshots] == [("label-1", 30), ("pre-update", 3)]
    assert (given.folders["skills"].files, given.folders["skills"].size) == (6, 4800)
    for step in ("start: gateway", "link: config.yaml", "link: skills/link-", "profile-1/skills, to: skills}"):
        assert step in path.read_text()
    passes(path)


@pytest.mark.parametrize("sidecars", [True, False], ids=["killed", "closed"])
def test_a_wal_is_neither_merged_nor_made(home, tmp_path, sidecars):
    with gateway(home) as process:
        if sidecars:
            process.kill()
    before = fingerprint(home.parent)
    text = likeness(home, tmp_path).read_text()
    assert fingerprint(home.parent) == before
    assert ("messages: 47" in text, ", wal: " in text, "start: gateway" in text) == (True, sidecars, False)


def test_the_world_that_is_built_measures_the_same(home, tmp_path):
    given = Synthetic.model_validate(job(likeness(home, tmp_path)).case.script.given)
    (tmp_path / "case").mkdir()
    real, built = (measure_homes(each, time.time()) for each in (home, given.build(tmp_path / "case", seed=0).root))
    assert built[0].database.size == pytest.approx(real[0].database.size, rel=0.02)
    for ours, theirs in zip(built, real, strict=True):
        assert (ours.database.sessions, ours.database.messages) == (theirs.database.sessions, theirs.database.messages)
        assert [each.label for each in ours.snapshots] == [each.label for each in theirs.snapshots]
    for place in ("skills", "plugins", "other"):
        assert (built[0].files[place], built[0].sizes[place]) == (real[0].files[place], real[0].sizes[place])


def test_a_folder_that_is_no_home_is_refused(tmp_path):
    with pytest.raises(UsageError, match="no Hermes home"):
        likeness(tmp_path / "nothing", tmp_path)


@nightly
@pytest.mark.parametrize(
    ("harm", "step"),
    [
        ("rm state.db", "shell: rm state.db"),
        (": > state.db", "damage: empty-file"),
        ("echo zqmarker > state.db", "damage: zeroed-header"),
        ("rm state.db; ln -s /zqmarker state.db", "dangling: true"),
        ("mv state.db ../zqmarker.db; ln -s ../zqmarker.db state.db", "link: state.db"),
        ("ln -sf ../../state.db profiles/zqmarker/state.db", "to: state.db}"),
        ("mv state-snapshots ..; ln -s ../state-snapshots .", "link: state-snapshots"),
        ("rm state.db; mkfifo state.db", "could not be read"),
        ("mv profiles/zqmarker ..; ln -s ../../zqmarker profiles/", "its folder is a link"),
        ("mkdir -p hermes-agent/.git", "origin: unchanged"),
    ],
)
def test_an_odd_home_gives_a_scenario_that_can_be_judged(home, tmp_path, harm, step):
    subprocess.run(["sh", "-ec", harm], cwd=home, check=True)
    path = likeness(home, tmp_path)
    assert step in path.read_text()
    passes(path)


@nightly
@pytest.mark.parametrize(
    ("sessions", "messages", "size"), [(1, 0, 0), (1, 0, 10**8), (300, 10, 0), (5, 3000, 0), (3000, 0, 0)]
)
def test_any_counts_get_a_size_that_can_be_built(tmp_path, sessions, messages, size):
    wanted = {"sessions": sessions, "messages": messages, "size": feasible_size(size, sessions, messages), "wal": 32}
    (tmp_path / "case").mkdir()
    world = Synthetic.model_validate({"database": wanted, "snapshots": [{}]}).build(tmp_path / "case", seed=0)
    assert measure_homes(world.root, 0)[0].database.messages == messages
