"""Breaks the harness on purpose. Each break must give `unknown` or an error, and never a pass."""

import json
import os
import signal
import subprocess

import psutil
import pytest

from harness.checks import judge
from harness.engine import stage
from harness.facts.base import FACTS
from harness.packs.hermes import writers
from tests.engine.stalling import Stall
from tests.playing import HARNESS, cli, executable, play, scenario_file

WITH_A_WRITER = "steps: [start: gateway, run: doctor]"


def test_the_unbroken_case_passes(tmp_path):
    assert play(tmp_path, WITH_A_WRITER).verdict == "pass"


def assert_unknown(result, reason):
    assert (result.verdict, result.violations) == ("unknown", [])
    assert reason in " ".join(result.reasons)


def test_an_actor_is_killed(tmp_path):
    kill_it = """for p in /proc/[0-9]*; do ls -l $p/fd 2>&1 | grep -q state.db && kill -9 ${p#/proc/}; done"""
    result = play(tmp_path, WITH_A_WRITER, exe=executable(tmp_path, f'{kill_it}; core "$@"'))
    assert_unknown(result, "gateway ended by itself")


def test_an_actor_crashes_as_it_starts(tmp_path, monkeypatch):
    monkeypatch.setattr(writers.MessageWriter, "play", lambda *_: 1 / 0)
    assert_unknown(play(tmp_path, WITH_A_WRITER), "ZeroDivisionError")


def test_a_writer_never_writes(tmp_path, monkeypatch):
    monkeypatch.setattr(writers._Store, "save", lambda *_: None)
    assert_unknown(play(tmp_path, WITH_A_WRITER), "a write by gateway never happened")


def test_the_tracer_dies(tmp_path, monkeypatch):
    monkeypatch.setattr(stage.Stage, "audit", lambda _: os._exit(0))
    assert_unknown(play(tmp_path, WITH_A_WRITER), "the tracer died")


def test_the_audit_is_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(stage.Stage, "audit", lambda _: None)
    assert_unknown(play(tmp_path, WITH_A_WRITER), "never compared")


def test_a_check_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(judge, "CHECKS", [*judge.CHECKS, lambda history, target: 1 / 0])
    assert_unknown(play(tmp_path, WITH_A_WRITER), "a check crashed")


def test_an_observation_raises(tmp_path, monkeypatch):
    monkeypatch.setattr(FACTS["count"], "observe", lambda *_: 1 / 0)
    assert_unknown(play(tmp_path, WITH_A_WRITER), "ZeroDivisionError")


@pytest.mark.parametrize(
    "step",
    [
        "{inject: errno, code: EIO, call: open, path: nothing.db}",
        "{at: {call: rename, path: nothing}, do: [kill: target]}",
    ],
)
def test_a_fault_misses(tmp_path, step):
    assert_unknown(play(tmp_path, f"steps: [{step}, run: doctor]"), "never happened")
    result = play(tmp_path, f"steps: [{step[:-1]}, optional: true}}, run: doctor]")
    assert result.verdict == "pass"
    assert "never happened" in result.notes[0]


def test_no_case_is_selected():
    done = cli("run", "healthy-home", "--tag", "no-such-tag")
    assert done.returncode in (2, 3)
    assert "pass" not in done.stdout


def test_a_worker_is_killed(tmp_path):
    scenario = scenario_file(tmp_path, "matrix: {n: [1, 2]}\nsteps: [run: doctor]")
    with Stall(tmp_path, "run", scenario, "-n", "2", "--out", tmp_path / "out") as stall:
        stall.wait_for_targets(2)
        for worker in psutil.Process(stall.harness.pid).children():
            worker.send_signal(signal.SIGKILL)
        assert stall.harness.wait(120) == 3
    assert [case["verdict"] for case in json.loads((tmp_path / "out/results.json").read_text())["cases"]] == [
        "unknown"
    ] * 2


@pytest.mark.parametrize("fault", ["", "{inject: errno, code: EIO, call: open, path: x, optional: true}, "])
def test_the_disk_was_full_for_the_target_alone(tmp_path, fault):
    program = executable(tmp_path, 'echo x > /dev/full; rm "$HERMES_HOME/SOUL.md"; core "$@"')
    assert_unknown(play(tmp_path, f"steps: [{fault}run: doctor]", exe=program), "is full")


@pytest.mark.parametrize(
    "kilobytes", [pytest.param(64, marks=pytest.mark.nightly), 900, pytest.param(1500, marks=pytest.mark.nightly)]
)
def test_the_scratch_disk_is_full(tmp_path, kilobytes):
    """A real file system, too small by turns for the world, for the target and for the harness's own copies."""
    scenario = scenario_file(
        tmp_path, "steps: [start: gateway, {run: backup --quick, expect: {exits: 0}}, run: backup --quick]"
    )
    (tmp_path / "small").mkdir()
    script = f'mount -t tmpfs -o size={kilobytes}k none "$TMPDIR" && exec "$@"'
    done = subprocess.run(
        ["unshare", "-Urm", "sh", "-c", script, "sh", *HARNESS, "run", scenario],
        env=os.environ | {"TMPDIR": str(tmp_path / "small")},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3, done.stdout + done.stderr
    assert "full" in done.stdout
    assert "Traceback" not in done.stdout + done.stderr
