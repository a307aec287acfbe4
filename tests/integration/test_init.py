"""`init` on small projects. What it writes is then run."""

import shlex
import sys

import pytest
from ruamel.yaml import YAML

from tests.integration.support import call
from tests.playing import cli

READS_FIRST = """\
import json
def set_option(folder, key, value):
    path = folder / "settings.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {key: value}))
"""
CAREFUL = """\
import os
def save(filename, text):
    with open(filename + ".new", "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    os.replace(filename + ".new", filename)
"""
UNDER_TILDE = """\
from pathlib import Path
FILE = Path.home() / ".notes"
def save(text: str):
    FILE.write_text(text)
"""
NEEDS_ITS_TABLE = """\
import sqlite3
class Notes:
    def __init__(self, path):
        self.db = sqlite3.connect(path)
    def add(self, text: str):
        self.db.execute("INSERT INTO notes VALUES (?)", [text])
        self.db.commit()
"""
WORKFLOW = ".github/workflows/hermes-harness.yml"
nightly = pytest.mark.nightly


def init(project, *arguments, status=0):
    done = cli("init", *arguments, cwd=project)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def run_the_job(project, *more, status):
    steps = YAML().load(project / WORKFLOW)["jobs"]["sweep"]["steps"]
    _, *words = shlex.split([step["run"] for step in steps if "run" in step][-1])
    return call(sys.executable, *words, "-p", "no:hypothesispytest", *more, cwd=project, status=status)


def test_it_finds_a_function_and_makes_its_sample(tmp_path):
    (tmp_path / "app.py").write_text(READS_FIRST)
    assert "sweeps set_option (app.py:2)" in init(tmp_path)
    assert "kept" in (tmp_path / "tests/sample_data/settings.json").read_text()
    (test := tmp_path / "tests/test_crash_safety.py").write_text("mine")
    (tmp_path / WORKFLOW).write_text("mine")
    assert init(tmp_path).count("Kept") == 2
    assert test.read_text() == (tmp_path / WORKFLOW).read_text() == "mine"


@nightly
@pytest.mark.parametrize("source", [READS_FIRST, UNDER_TILDE], ids=["reads-first", "under-tilde"])
def test_from_nothing_to_a_gate_with_a_baseline(tmp_path, source):
    (tmp_path / "app.py").write_text(source)
    init(tmp_path)
    assert "data-loss: a kill leaves" in run_the_job(tmp_path, status=1)
    run_the_job(tmp_path, "--hermes-write-baseline", status=0)
    assert "1 xfailed" in run_the_job(tmp_path, status=0)


@nightly
def test_a_careful_function_gets_a_test_that_passes(tmp_path):
    (tmp_path / "app.py").write_text(CAREFUL)
    init(tmp_path)
    assert "1 passed" in run_the_job(tmp_path, status=0)


@nightly
def test_a_save_through_a_library_is_found_and_must_keep_the_data(tmp_path):
    (tmp_path / "sample").mkdir()
    (tmp_path / "sample/settings.json").write_text('{"theme": "dark"}')
    (tmp_path / "_store.py").write_text(
        "import json\ndef put(path, key, value):\n"
        "    text = json.dumps({**json.load(open(path)), key: value})\n"
        "    getattr(__import__('_disk'), 'save')(path, text)\n"
    )
    (tmp_path / "_disk.py").write_text(CAREFUL.replace("def save(", "def _keep(") + "save = _keep\n")
    (tmp_path / "app.py").write_text(
        "import _store\ndef save_option(path, key, value):\n    _store.put(str(path), key, value)\n"
    )
    init(tmp_path, "--home", "sample")
    assert "1 passed" in run_the_job(tmp_path, status=0)
    (tmp_path / "_store.py").write_text((tmp_path / "_store.py").read_text().replace("**json.load(open(path)), ", ""))
    printed = run_the_job(tmp_path, status=1)
    assert "theme" in printed and "found:" not in printed


@nightly
def test_a_scratch_file_can_be_left_out_as_it_advises(tmp_path):
    (tmp_path / "sample").mkdir()
    command = "--", "sh", "-c", "echo 1 > scratch; cat scratch >> log; echo 2 > scratch; cat scratch >> log"
    (tmp_path / "sample/scratch").write_text("0\n")
    init(tmp_path, "--home", "sample", "--ignore", "scratch", *command)
    assert 'ignore=["scratch"]' in (tmp_path / "tests/test_crash_safety.py").read_text()


@nightly
def test_a_function_that_needs_the_users_sample(tmp_path):
    (tmp_path / "app.py").write_text(NEEDS_ITS_TABLE)
    assert "no such table: notes" in init(tmp_path, status=3)
    assert [each.name for each in tmp_path.iterdir()] == ["app.py"]
    (tmp_path / "sample").mkdir()
    create = "import sqlite3; sqlite3.connect('sample/my notes.db').executescript('CREATE TABLE notes (text)')"
    call(sys.executable, "-c", create, cwd=tmp_path)
    before = (tmp_path / "sample/my notes.db").read_bytes()
    init(tmp_path, "--home", "sample")
    assert "1 passed" in run_the_job(tmp_path, status=0)
    assert (tmp_path / "sample/my notes.db").read_bytes() == before


@nightly
def test_a_commands_test_works_in_another_checkout(tmp_path):
    (project := tmp_path / "first").mkdir()
    (project / "sample").mkdir()
    (project / "sample/todo.txt").write_text("draft\n")
    (project / "app.sh").write_text('old=$(cat "$1") && echo "$old, final" > "$1"\n')
    init(project, "--home", "sample", "--", "sh", "app.sh", "sample/todo.txt")
    assert "leaves todo.txt empty" in run_the_job(project.rename(tmp_path / "second"), status=1)


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 3, "no Python function here seems to save data"),
        (["--", "true"], 2, "needs --home"),
        (["--home", "missing"], 2, "no such folder"),
        (["--home", "."], 2, "a folder of its own"),
        (["--test", "../test_it.py"], 2, "in the project"),
        (["--home", "sample", "--", "true"], 3, "it changed no file"),
    ],
)
def test_what_it_cannot_do_it_says_and_writes_nothing(tmp_path, words, status, message):
    (tmp_path / "sample").mkdir()
    assert message in init(tmp_path, *words, status=status)
    assert [each.name for each in tmp_path.rglob("*")] == ["sample"]
