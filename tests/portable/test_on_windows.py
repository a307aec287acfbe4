"""What only Windows has: real share modes, and its own ways for `hermes-core` to go wrong."""

import json
import os
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing

import pytest

from harness.engine.advice import parse_advice
from harness.engine.faults import windows
from harness.engine.faults.windows import READ_WRITE, Access, Handle
from harness.targets.load import built_in_target
from tests.portable.watching import supervised

ATTEMPTS = """
import os, sys
for statement in sys.argv[1:]:
    open("other", "w").close()
    try:
        exec(statement)
        print(False)
    except PermissionError:
        print(True)
"""


@pytest.mark.parametrize("share", [Access.NONE, Access.READ, Access.WRITE, READ_WRITE, READ_WRITE | Access.DELETE])
def test_a_real_handle_refuses_what_the_rules_say_and_never_the_harness(case, share):
    holders = [Handle(Access.READ, share)]
    rules = {
        "open('held', 'rb').close()": windows.open_file(holders, Handle(Access.READ)),
        "open('held', 'ab').close()": windows.open_file(holders, Handle(Access.WRITE)),
        "os.replace('other', 'held')": windows.replace(holders),
        "os.rename('held', 'moved')": windows.delete_or_rename(holders),
    }
    (case / "held").write_text("text")
    with supervised(case) as run:
        holder = run.start("import time; print('ready'); time.sleep(600)")
        run.until(lambda: run.lines)
        run.supervisor.give_handle(holder, case / "held", share.value)
        run.supervisor.freeze()
        assert (case / "held").read_text() == "text"
        assert run.finish(run.start(ATTEMPTS, *rules))[1:] == [str(bool(code)) for code in rules.values()]


def test_the_files_of_a_process_that_waits_on_a_pipe_are_found(tmp_path):
    from harness.backends.portable.handles import paths_by_handle
    from hermes_core.system.windows_handles import holders_of

    held, waiting = tmp_path.resolve() / "held", "import sys; file = open(sys.argv[1], 'w'); print(flush=True); input()"
    command = [sys._base_executable, "-c", waiting, held]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
        child.stdout.readline()
        assert held.as_posix() in paths_by_handle(child.pid).values()
        assert holders_of([held, tmp_path / "absent"]) == {child.pid}


def test_advice_keeps_the_backslashes_of_its_path():
    request = parse_advice(built_in_target("reference"), r"""hermes-core import --force "~\it's here\a.zip" """)
    assert request.values == {"file": r"~\it's here\a.zip"}


@pytest.fixture
def home(tmp_path):
    (tmp_path / "été/hermes").mkdir(parents=True)
    with closing(sqlite3.connect(tmp_path / "été/hermes/state.db")) as connection:
        connection.executescript("PRAGMA journal_mode=WAL; CREATE TABLE sessions (id)")
    return tmp_path / "été/hermes"


def core(home, *words):
    environment = os.environ | {"HERMES_HOME": "", "LOCALAPPDATA": str(home.parent)}
    done = subprocess.run([sys.executable, "-m", "hermes_core", *words], env=environment, capture_output=True)
    return done.returncode, (done.stdout + done.stderr).decode()


def test_a_restore_keeps_every_byte_and_names_a_holder_that_has_no_lock(home):
    (home / ".env").write_bytes(bytes(range(256)))
    assert core(home, "backup", "--quick")[0] == 0
    [snapshot] = os.listdir(home / "state-snapshots")
    (home / ".env").write_bytes(b"")
    with (home / "state.db").open("rb"):
        status, said = core(home, "snapshot", "restore", snapshot)
        assert status == 1 and f"✗ Restore refused (default home): process(es) [{os.getpid()}]" in said
    assert core(home, "snapshot", "restore", snapshot)[0] == 0
    assert (home / ".env").read_bytes() == bytes(range(256))


def test_an_absent_sidecar_is_not_called_read_only(home):
    assert "read-only" not in core(home, "doctor")[1]


def test_a_holder_that_cannot_be_named_still_counts(home):
    from hermes_core.database import guard

    with (home / "state.db").open("rb"):  # The scan leaves out its own process.
        assert "Windows does not say which" in guard.activity(home / "state.db").reason
    assert guard.activity(home / "state.db") is None


@pytest.mark.parametrize("name", ["C:escaped", "config.yaml:stream", "NUL", ".. /escaped", "CONFIG.YAML"])
def test_an_archive_with_a_name_that_means_something_else_is_refused(home, tmp_path, name):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("config.yaml", "a: 1\n")
        archive.writestr(name, "x")
    assert core(home, "import", "--force", tmp_path / "a.zip")[0] == 1
    assert not (home / "config.yaml").exists()


def test_a_manifest_cannot_climb_out_by_backslashes(home):
    (home / "state-snapshots/a").mkdir(parents=True)
    (home / "state-snapshots/a/manifest.json").write_text(json.dumps({"files": {"..\\escaped": 0}}))
    assert "not paths inside the home" in core(home, "snapshot", "restore", "a")[1]
