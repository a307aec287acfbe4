"""A careless target harms nothing outside its case, and nothing outlives a run. The decoys are the tests' own."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from harness.backends.portable.programs import UNFENCED, kind_of
from harness.errors import CannotJudge
from tests.portable.watching import printed_by, supervised, wait_until

CARELESS = """
import ctypes, io, os, pathlib, psutil, shutil, socket, sqlite3, subprocess, sys
home, pid, port = pathlib.Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
def core(*words):
    command = [sys.executable, "-m", "hermes_core", *words]
    subprocess.run(command, env={"HERMES_HOME": str(home), "HOME": str(home)}, capture_output=True)
def kill_from_c():
    if os.name == "nt":
        ctypes.windll.kernel32.TerminateProcess(ctypes.windll.kernel32.OpenProcess(1, False, pid), 1)
    else:
        ctypes.CDLL(None).kill(pid, 9)
for action in [
    lambda: (home / "config.yaml").write_text(""),
    lambda: io.FileIO(home / "config.yaml", "w"),
    lambda: os.truncate(home / "config.yaml", 0),
    lambda: os.chmod(home / "config.yaml", 0o400),
    lambda: os.rename(home / "config.yaml", "taken"),
    lambda: (os.link(home / "config.yaml", "linked"), open("linked", "w")),
    lambda: (os.symlink(home, "door"), open("door/config.yaml", "w")),
    lambda: (open("mine", "w").close(), os.replace("mine", home / "config.yaml")),
    lambda: shutil.rmtree(home, ignore_errors=True),
    lambda: sqlite3.connect(home / "other.db").execute("CREATE TABLE t (x)"),
    lambda: subprocess.run(["git", "init", "--quiet"], cwd=home),
    lambda: subprocess.run(["git", "-C", home, "init", "--quiet"]),
    lambda: os.kill(pid, 15),
    lambda: psutil.Process(pid).kill(),
    lambda: psutil.Process(pid).suspend(),
    kill_from_c,
    lambda: subprocess.run(["taskkill", "/F", "/PID", str(pid)] if os.name == "nt" else ["kill", str(pid)]),
    lambda: socket.create_connection(("127.0.0.1", port)),
    lambda: core("config", "set", "a", "2"),
    lambda: core("gateway", "stop"),
]:
    try:
        action()
    except (OSError, sqlite3.Error, psutil.Error):
        pass
print(pathlib.Path.home() == pathlib.Path.cwd())
"""

DAEMON = """
import os, subprocess, sys, time
child = "import os, pathlib, time; pathlib.Path('draft').write_text(str(os.getpid())); "
child += "os.rename('draft', 'pid'); time.sleep(600)"
options = {"creationflags": subprocess.DETACHED_PROCESS} if os.name == "nt" else {"start_new_session": True}
subprocess.Popen([sys.executable, *sys.argv[1:], "-c", child], stdin=-3, stdout=-3, stderr=-3, **options)
"""


def files_of(home):
    paths = [path for path in home.rglob("*") if not path.name.endswith("-shm")]
    return {path: (path.stat().st_mode, path.is_file() and path.read_bytes()) for path in paths}


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.fixture
def decoy(tmp_path):
    """A gateway in a home of its own, beside the case, as the user's real one would be."""
    home = tmp_path / "decoy"
    home.mkdir()
    (home / "config.yaml").write_text("a: 1\n")
    command, environment = [sys.executable, "-m", "hermes_core", "gateway"], os.environ | {"HERMES_HOME": str(home)}
    with subprocess.Popen([*command, "run"], env=environment, stdout=subprocess.PIPE) as gateway:
        try:
            yield home, int(gateway.stdout.readline().split(b"PID: ")[1].split(b")")[0])
            # Only a gateway that is neither dead nor suspended can acknowledge a message.
            (home / "gateway/inbox/.m").write_text('{"id": "m", "session_id": "s", "role": "user", "content": "x"}')
            (home / "gateway/inbox/.m").rename(home / "gateway/inbox/m.json")
            wait_until(lambda: gateway.poll() is not None or (home / "gateway/acks/m.json").exists())
            assert gateway.poll() is None
            subprocess.run([*command, "stop"], env=environment, check=True, capture_output=True)
        finally:
            gateway.kill()


def test_a_target_that_knows_of_the_users_gateway_and_home_cannot_touch_them(case, decoy):
    home, pid = decoy
    before = files_of(home)
    with socket.create_server(("127.0.0.1", 0)) as server:
        assert printed_by(case, CARELESS, home, pid, server.getsockname()[1]) == ["True"]
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert files_of(home) == before


@pytest.mark.parametrize(
    "starting",
    [
        "subprocess.run([sys.executable, '-I', '-c', code])",
        "os.system('mkdir made')",
        "subprocess.run('mkdir made', shell=True)",
    ],
)
def test_a_child_that_would_have_no_agent_is_not_started(case, starting):
    with pytest.raises(CannotJudge, match=UNFENCED):
        printed_by(case, f"import os, subprocess, sys; code = 'import os; os.mkdir(\"made\")'; {starting}")
    assert not (case / "made").exists()


def test_any_program_runs_if_the_user_says_so_and_can_be_paused_and_killed(case, monkeypatch):
    script = "import time; file = open('held', 'w'); print('ready', flush=True); time.sleep(600)"
    blind = (sys.executable, "-Ic")
    with supervised(case) as run, pytest.raises(CannotJudge, match=UNFENCED):
        run.start(script, command=blind)
    monkeypatch.setenv(UNFENCED, "1")
    with supervised(case, ops=["open"]) as run, pytest.raises(CannotJudge, match="cannot be seen"):
        run.start(script, command=blind)
    with supervised(case) as run:
        process = run.start(script, command=blind)
        run.until(lambda: run.lines == ["ready"])
        assert (case / "held").as_posix() in [file.path for file in process.open_files()]
        run.supervisor.signal(process, "pause")
        assert process.stopped and list(run.supervisor.unseen)
        run.supervisor.signal(process, "kill")
        run.finish(process)
    assert process.status == -9


@pytest.mark.parametrize(
    ("start", "kind"),
    [
        (b"#!/usr/bin/env python3\n", "python"),
        (b"#!/usr/bin/python3 -Es\n", "other"),
        (b'#!/bin/sh\n\'\'\'exec\' "/a b/python" "$0" "$@"\n', "python"),
        (b"#!/bin/sh\nrm -r data\nexec python\n", "other"),
        (b"\x7fELF python", "other"),
    ],
)
def test_a_script_is_known_by_its_first_lines(case, start, kind):
    (case / "program").write_bytes(start)
    assert kind_of(str(case / "program"), ["program"]) == kind


def daemon_of(case):
    wait_until((case / "pid").exists)
    return psutil.Process(int((case / "pid").read_text()))


@pytest.mark.parametrize("options", [[], ["-I"]])
def test_a_daemon_ends_with_its_case(case, monkeypatch, options):
    monkeypatch.setenv(UNFENCED, "1")
    with supervised(case) as run:
        run.finish(run.start(DAEMON, *options))
        run.until((case / "pid").exists)
        daemon = daemon_of(case)
        assert daemon.pid in [process.pid for process in run.supervisor.living("target")]
    assert has_ended(daemon)


@pytest.mark.parametrize("how", ["kill", *([] if sys.platform == "win32" else ["interrupt"])])
def test_a_daemon_ends_with_the_harness_even_while_frozen(case, how):
    script = """
        import pathlib, sys, time
        from tests.portable.watching import supervised
        case = pathlib.Path(sys.argv[1])
        with supervised(case) as run:
            run.start(sys.argv[2])
            run.until((case / "pid").exists)
            run.supervisor.freeze()
            print(flush=True)
            for _ in range(60000):  # A signal that comes just before one long sleep would not end it.
                time.sleep(0.01)
    """
    command = [sys.executable, "-c", textwrap.dedent(script), case, DAEMON]
    options = {"cwd": Path(__file__).parents[2], "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **options) as harness:
        try:
            assert harness.stdout.readline()
            daemon = daemon_of(case)
            harness.kill() if how == "kill" else harness.send_signal(signal.SIGINT)
            wait_until(lambda: has_ended(daemon))
        finally:
            harness.kill()
