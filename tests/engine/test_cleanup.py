"""However a run ends, no process survives it, and nothing outside its cases is touched."""

import gc
import os
import resource
import signal
import subprocess
import sys

import pytest

from harness.state.images import Images
from tests.engine.stalling import Stall, alive, eventually
from tests.playing import HARNESS, any_program, causes, cli, executable, play, scenario_file
from tests.sweep.recordings import make_database

TWO_CASES = "matrix: {n: [1, 2]}\nsteps: [start: gateway, start: paused-gateway, run: doctor]"


@pytest.mark.parametrize(
    ("number", "workers", "namespaces"),
    [
        (signal.SIGINT, 1, "off"),
        (signal.SIGINT, 2, "on"),
        pytest.param(signal.SIGTERM, 2, "off", marks=pytest.mark.nightly),
        pytest.param(signal.SIGKILL, 1, "on", marks=pytest.mark.nightly),
        (signal.SIGKILL, 2, "off"),
    ],
)
def test_an_interrupted_run_leaves_no_process(tmp_path, number, workers, namespaces):
    scenario = scenario_file(tmp_path, TWO_CASES)
    with Stall(tmp_path, "run", scenario, "-n", workers, HERMES_HARNESS_NAMESPACES=namespaces) as stall:
        processes = stall.wait_for_targets(workers)
        assert len(processes) >= 7 * workers
        # Ctrl-C goes to the terminal's whole group; the others, to one process.
        (os.killpg if number == signal.SIGINT else os.kill)(stall.harness.pid, number)
        status = stall.harness.wait(120)
        if number == signal.SIGKILL:
            eventually(lambda: not alive(processes), seconds=30)
            assert (
                cli(
                    "run",
                    scenario_file(tmp_path, "steps: [run: doctor]"),
                    env=os.environ | {"TMPDIR": str(stall.scratch)},
                ).returncode
                == 0
            )
        else:
            assert (status, alive(processes)) == (130, [])
            assert "Traceback" not in stall.harness.stderr.read()
        assert list(stall.scratch.glob("hermes-harness-*")) == []


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.nightly
def test_a_background_job_that_is_terminated_leaves_nothing(tmp_path, send):
    scenario = scenario_file(tmp_path, TWO_CASES)
    handler = signal.signal(signal.SIGINT, signal.SIG_IGN)  # As a shell's `&` does.
    stall = Stall(tmp_path, "run", scenario, "-n", 2)
    signal.signal(signal.SIGINT, handler)
    with stall:
        processes = stall.wait_for_targets(2)
        send(stall.harness.pid, signal.SIGTERM)
        assert (stall.harness.wait(120), alive(processes)) == (130, [])
        assert list(stall.scratch.glob("hermes-harness-*")) == []


def test_a_target_that_hangs_is_a_hang_and_is_ended(tmp_path):
    scenario = scenario_file(tmp_path, "steps: [{run: doctor, timeout: 2s}]")
    with Stall(tmp_path, "run", scenario, HERMES_HARNESS_NAMESPACES="off") as stall:
        processes = stall.wait_for_targets(1)
        assert stall.harness.wait(120) == 1
        assert alive(processes) == []


@pytest.mark.parametrize(
    "endless", ["yes", "cat /dev/zero", "while :; do true & done", "yes 'Exported 1 sessions to x'"]
)
def test_a_target_that_never_ends_takes_bounded_memory(tmp_path, endless):
    scenario = scenario_file(tmp_path, "steps: [{run: doctor, timeout: 1s}]")
    limit = 2**30
    done = cli(
        "run",
        scenario,
        "--exe",
        executable(tmp_path, endless),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert len(done.stdout) < 20_000


def test_a_sweep_of_dated_copies_takes_bounded_disk_space(tmp_path, monkeypatch):
    def counting(images):
        image, copy = blank(images)
        gc.collect()
        os.write(counts, b"%d " % len(list(copy.parent.glob("*.db"))))
        return image, copy

    blank, counts = Images.blank, os.open(tmp_path / "counts", os.O_WRONLY | os.O_CREAT)
    monkeypatch.setattr(Images, "blank", counting)
    monkeypatch.setattr("harness.state.images.TICK_NANOSECONDS", 0)  # Or a copy this fresh would never be cached.
    make_database(tmp_path, "create table t(n)")
    script = f'cd "$HERMES_HOME" && for n in 1 2 3; do cp {tmp_path}/db $$-$n.db || exit; done'
    steps = "steps: [{sweep: go, faults: errno, states: 20, changes: '*.db', recover: [run: go]}]"
    result = play(tmp_path, steps, **any_program(tmp_path, script))
    os.close(counts)
    kept = [int(count) for count in (tmp_path / "counts").read_text().split()]
    assert result.states == 20 and len(kept) > 40 and max(kept) < 15


def test_a_time_out_is_reported_with_the_last_line(tmp_path):
    result = play(
        tmp_path, "steps: [{run: doctor, timeout: 1s}]", exe=executable(tmp_path, "echo Checking; sleep 9999")
    )
    assert causes(result) == {("hang", "doctor")}
    assert result.violations[0].details == ("Its last line was: Checking",)


def test_a_home_and_a_gateway_outside_the_case_are_untouched(tmp_path):
    home = tmp_path / "real-home"
    environment = os.environ | {"HERMES_HOME": str(home), "HERMES_HARNESS_NAMESPACES": "off"}
    core = [sys.executable, "-m", "hermes_core"]
    with subprocess.Popen([*core, "gateway", "run"], env=environment, stdout=subprocess.PIPE) as gateway:
        try:
            assert b"running" in gateway.stdout.readline()
            files = {path: path.read_bytes() for path in home.rglob("*") if path.is_file() and "-shm" not in path.name}
            careless = (
                f'HERMES_HOME={home} core gateway stop; kill -9 {gateway.pid}; rm -rf {home}; exec 2>&1; core "$@"'
            )
            scenario = scenario_file(tmp_path, "steps: [run: doctor]")
            done = cli(
                "run",
                scenario,
                "--exe",
                executable(tmp_path, f"exec 3>&1 >/dev/null 2>&1; {careless} >&3"),
                env=environment,
            )
            assert done.returncode == 0, done.stdout
            assert gateway.poll() is None
            assert {path: path.read_bytes() for path in files} == files
        finally:
            gateway.terminate()


def test_two_runs_share_an_empty_cache_through_awkward_paths(tmp_path):
    real = tmp_path / "a folder, déjà vu"
    real.mkdir()
    (tmp_path / "link").symlink_to(real)
    awkward = str(tmp_path / "link")
    environment = os.environ | {
        "TMPDIR": awkward,
        "HERMES_HARNESS_CACHE": f"{awkward}/ca che",
        "LANG": "C",
        "LC_ALL": "C",
    }
    scenario = scenario_file(
        real,
        "given: {origin: ahead, provider: {code: removed-by-update}}\n"
        "steps: [start: gateway, {run: update, expect: {exits: 0, holds: provider-active}}, run: backup]",
    )
    runs = [
        subprocess.Popen([*HARNESS, "run", scenario], env=environment, cwd=awkward, stdout=subprocess.PIPE)
        for _ in range(2)
    ]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0], outputs
