import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile

import psutil
import pytest
from click.testing import CliRunner

from harness.commands.sweep import sweep as command
from harness.errors import UsageError
from harness.state.tree import scan
from harness.sweep import replay, session, sweep
from tests.sweep.recordings import make_home, python, shell

MAP = "import mmap; f = open('g', 'w+b'); f.truncate(27); m = mmap.mmap(f.fileno(), 0)"


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Every test also shows that the home and the temporary folder are left as they were."""
    (tmp_path / "scratch é").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch é"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    home = make_home(tmp_path, {"f": "old\n"})
    before = scan(home)["f"]
    yield home
    assert scan(home)["f"][1:] == before[1:]
    assert not os.listdir(tmp_path / "scratch é")


def invoke(home, *words):
    return CliRunner().invoke(command, ["--home", str(home), *map(str, words)], catch_exceptions=False)


def test_a_finding_shows_the_calls_the_state_and_the_cure(home):
    result = invoke(home, "--faults", "power", "--disk", "posix", "--", *shell("echo new > t; mv t f"))
    assert result.exit_code == 1
    for words in (
        "write 4 bytes to t at 0   <- did not reach",
        "rename t -> f",
        "on disk: empty",
        "btrfs can reach it",
        "fsync",
    ):
        assert words in result.output


def test_a_plan_shows_the_fault_and_then_its_fix(home, tmp_path):
    script, out = tmp_path / "save.sh", tmp_path / "out"
    script.write_text("echo new > f")
    assert invoke(home, "--faults", "kill,errno", "--seed", 7, "--out", out, "--", "sh", script).exit_code == 1
    results = json.loads((out / "results.json").read_text())
    assert (results["target"], results["seed"]) == ("command", 7)
    assert [(case["id"], case["verdict"]) for case in results["cases"]] == [
        ("sweep-kill", "fail"),
        ("sweep-errno", "fail"),
    ]
    assert results["cases"][0]["states"] == 3
    plan = json.loads((out / results["cases"][0]["plan"]).read_text())
    (case,) = replay(plan).cases
    assert case.data["states"] == [[0, "", -1], [1, "", 0], [2, "", -1]]
    script.write_text("echo new > t && mv t f")
    assert replay(plan).cases[0].verdict == "pass"


@pytest.mark.parametrize("change", [{"format": 2}, {"command": "true"}, {"command": [1]}, {"sed": 1}, {"disk": "zfs"}])
def test_a_bad_plan_is_refused(home, change):
    with pytest.raises(UsageError):
        replay({"format": 1, "kind": "sweep", "home": str(home), "command": ["true"], **change})


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "no command"),
        (["--faults", "kil", "true"], "not one of kill"),
        (["--home", "/no/such/home", "true"], "no such folder"),
        (["--home", "/", "true"], "inside --home"),
        (["./missing"], "starts from --home"),
        (["--check", "no-such-check", "touch", "x"], "--check cannot be run"),
        (["--limit", "0", "true"], "above 0"),
    ],
)
def test_bad_usage(home, words, message):
    with pytest.raises(UsageError, match=message):
        invoke(home, *words)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (shell("echo new > f; echo oops; exit 4"), "exited 4\n        it said: oops"),
        (["true"], "changed nothing"),
        (["--check", "touch ../../outside", "touch", "x"], "runs confined"),
        (shell('rm -r "$HERMES_HOME"'), "itself was removed"),
        (["--timeout", "0.5", "yes"], "did not end within 0.5 s"),
        (
            [
                "--faults",
                "kill",
                *python(f"{MAP}; open('f', 'rb', 0).readinto(m); m[:] = b'new' * 9"),
            ],
            "a mapping",
        ),
        (shell("touch x; sleep 1000 &"), "background process"),
    ],
)
def test_what_cannot_be_judged_is_unknown(home, monkeypatch, words, message):
    monkeypatch.setattr(session, "BACKGROUND_SECONDS", 0.2)
    result = invoke(home, *words)
    assert result.exit_code == 3
    assert message in result.output
    assert "PASS" not in result.output


def test_a_fault_that_never_fires_is_unknown(home, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sweep.faults.points.PointInjector.before", lambda *_: None)
    (case,) = sweep(home, ["touch", "x"], faults=["errno"]).cases
    assert case.verdict == "unknown"
    assert "never fired" in case.reasons[0]


@pytest.mark.parametrize("fault", ["errno", "signal"])
def test_a_fault_at_a_call_that_only_the_listed_run_made_falls_on_the_last_of_its_kind(home, monkeypatch, fault):
    def one_open_more(points, limit, seed):
        return [next(each._replace(nth=3) for each in points if (each.op, each.file) == ("open", "f"))]

    monkeypatch.setattr("harness.sweep.faults.reruns.sample_points", one_open_more)
    (case,) = sweep(home, shell("echo > f; echo new >> f"), faults=[fault]).cases
    assert case.verdict == "fail", case.reasons
    assert "open number 2 on f" in str(case.violations)


def test_a_background_child_is_waited_for(home):
    script = "mkfifo ../p; (cat ../p; echo new > f) & exec 3> ../p"
    assert sweep(home, shell(script), faults=["kill"]).cases[0].verdict == "fail"


def test_a_hang_after_an_error_is_a_finding(home):
    code = "import signal\ntry: os.mkdir('x')\nexcept OSError: signal.pause()"
    (case,) = sweep(home, python(code), faults=["errno:EIO"], limit=1, timeout=3).cases
    assert [violation.kind for violation in case.violations] == ["hang"]


def test_the_command_sees_a_faithful_copy_and_folders_of_its_own(home, tmp_path):
    (tmp_path / "outside").write_text("shared")
    (home / "out").symlink_to("../outside")
    (home / "absolute").symlink_to(home / "f")
    (home / "tool").write_text("#!/bin/sh\n")
    (home / "tool").chmod(0o750)
    os.utime(home / "tool", (9, 9))
    os.link(home / "tool", home / "twin")
    script = """
        test "$HERMES_HOME" -ef .; test "$(stat -c '%a %Y' tool)" = '750 9'; test tool -ef twin; ./tool
        grep -q shared out; test absolute -ef f; touch "$HOME/x" "$TMPDIR/x"; echo more >> absolute
    """
    assert sweep(home, shell(script), faults=["kill"]).cases[0].verdict == "pass"


@pytest.mark.parametrize("script", ["echo new > out", "echo new > {home}/f", "echo new > up/home/f"])
def test_no_path_leads_a_change_out_of_the_copy(home, tmp_path, script):
    (tmp_path / "outside").write_text("kept")
    (home / "out").symlink_to("../outside")
    (home / "up").symlink_to("..")
    (case,) = sweep(home, shell(f"touch x; {script.format(home=home)} || true"), faults=["kill"]).cases
    assert case.verdict == "unknown"
    assert "outside the copy" in case.reasons[0]
    assert (tmp_path / "outside").read_text() == "kept"


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs a C compiler")
def test_a_static_program(home, tmp_path):
    source = '#include <stdio.h>\nint main(void) { FILE *f = fopen("f", "w"); return !f || fputs("new", f) < 0; }'
    subprocess.run(["gcc", "-static", "-xc", "-", "-o", tmp_path / "static"], input=source, text=True, check=True)
    assert {case.verdict for case in sweep(home, [tmp_path / "static"]).cases if case.states} == {"fail"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_sweep_leaves_no_process_and_the_next_clears_its_folder(home, tmp_path, number):
    os.mkfifo(tmp_path / "started")
    code = f"from harness.sweep import sweep; sweep({str(home)!r}, ['sh', '-c', 'cat ../../../../started; sleep 1000'])"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as process:
        (tmp_path / "started").write_text("")
        children = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(number)
    for child in children:
        while child.is_running() and child.status() != psutil.STATUS_ZOMBIE:
            os.sched_yield()
    assert bool(os.listdir(tmp_path / "scratch é")) == (number == signal.SIGKILL)
    assert sweep(home, ["touch", "x"], faults=["kill"]).cases[0].verdict == "pass"
