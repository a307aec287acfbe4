import os
import subprocess
import sys
from contextlib import contextmanager
from unittest.mock import Mock

import pytest

from harness.checks.judge import judge
from harness.engine.monitor import Monitor
from harness.history import FileEvent, History, Holding, Printed, Wrote
from harness.runner import run_job
from harness.targets.load import built_in_target
from tests.playing import any_program, causes, job, play, scenario_file

BUSY_HOME = """
given: {origin: ahead, snapshots: [{age: 9 days}]}
schedule: {seed: %d, density: 0.3}
steps:
  - start: gateway
  - start: desktop
  - start: cron
  - {run: backup --quick, background: true}
  - run: doctor
"""
AND_AN_UPDATE = "  - run: update\n  - run: sessions export\n"


def history_of(scenario, **choice):
    records = []
    result = run_job(job(scenario, **choice), inspect=lambda history: records.extend(history.records))
    assert result.verdict == "pass", result
    return records


@contextmanager
def every_core_loaded():
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in os.sched_getaffinity(0)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


@pytest.mark.parametrize("more", ["", pytest.param(AND_AN_UPDATE, marks=pytest.mark.nightly)], ids=["short", "update"])
def test_the_same_plan_gives_the_same_history_on_a_loaded_machine(tmp_path, more):
    scenario = scenario_file(tmp_path, BUSY_HOME % 1 + more)
    first = history_of(scenario)
    with every_core_loaded():
        assert history_of(scenario) == first
    assert sum(isinstance(each, FileEvent) and "gives way" in each.text for each in first) > 10
    assert sum(isinstance(each, Wrote) for each in first) > (20 if more else 10)
    assert history_of(scenario_file(tmp_path, BUSY_HOME % 2 + more)) != first


def test_holders_are_recorded_in_one_order_however_the_back_end_lists_them(tmp_path):
    database = tmp_path / "state.db"
    held = [Mock(path=str(database))]
    processes = [Mock(owner=owner, pid=pid, open_files=lambda: held) for pid, owner in enumerate("ab")]
    for listed in (processes, processes[::-1]):
        history = History.create(tmp_path / "history.jsonl")
        Monitor(history, tmp_path, {"default": database}, Mock(), bool).catch_up(listed)
        assert [each.owners for each in history.records if isinstance(each, Holding)] == [["a"], ["a", "b"]]


def test_sleeps_are_skipped_and_the_clock_shows_them(tmp_path):
    code = "import threading, time; a = time.time(); time.sleep(86400)"
    code += "; threading.Event().wait(0.01); print(int(time.time() - a))"
    program = any_program(tmp_path, f"date +%F; sleep 86400; date +%F; {sys.executable} -c '{code}'")
    records = history_of(scenario_file(tmp_path, "schedule: {}\nsteps: [run: go]"), **program)
    assert [each.text for each in records if isinstance(each, Printed)] == ["2026-07-01", "2026-07-02", "86400"]


def test_an_interrupted_wait_does_not_pass_its_deadline_on(tmp_path):
    (tmp_path / "waits.py").write_text(
        "import signal, threading\n"
        "signal.signal(signal.SIGALRM, signal.default_int_handler)\n"
        "signal.setitimer(signal.ITIMER_REAL, 0.2)\n"
        "try: threading.Event().wait(9999)\n"
        "except KeyboardInterrupt: threading.Event().wait(0.01)\n"
    )
    program = any_program(tmp_path, f"{sys.executable} {tmp_path}/waits.py")
    script = "schedule: {}\nsteps: [{run: go, timeout: 10s, expect: {exits: 0}}]"
    assert play(tmp_path, script, **program).verdict == "pass"


@pytest.mark.parametrize(("mutants", "found"), [((), set()), (("guard-released-early",), {("data-loss", "writes")})])
def test_a_switch_lets_a_writer_in_at_one_exact_call(tmp_path, mutants, found):
    script = """
    given: {database: {wal: 51MB}}
    schedule: {switches: [{before: destructive, to: cron}]}
    steps: [{start: cron, idle: true}, run: doctor --fix]
    """
    assert causes(play(tmp_path, script, mutants=mutants)) == found


def test_a_saved_history_can_be_judged_again(tmp_path):
    scenario, saved = (
        scenario_file(tmp_path, "steps: [start: gateway, run: backup --quick]"),
        tmp_path / "history.jsonl",
    )
    result = run_job(
        job(scenario, mutants=["loses-one-row"]), inspect=lambda each: saved.write_bytes(each.path.read_bytes())
    )
    assert result.violations
    assert judge(History.load(saved), built_in_target("reference")).violations == result.violations


def test_a_schedule_whose_switch_never_falls_does_not_pass(tmp_path):
    result = play(tmp_path, "schedule: {switches: [{before: rename, nth: 99}]}\nsteps: [run: doctor]")
    assert result.verdict == "unknown" and "a switch of the schedule" in result.reasons[0]


def test_whether_a_child_has_ended_does_not_depend_on_how_fast_it_is(tmp_path):
    (tmp_path / "polls.py").write_text(
        "import os\n"
        "child = os.fork() or os._exit(sum(range(3_000_000)) * 0)\n"
        "print(os.waitpid(child, os.WNOHANG)[0] == child)\n"
    )
    program = any_program(tmp_path, f"{sys.executable} {tmp_path}/polls.py")
    records = history_of(scenario_file(tmp_path, "schedule: {}\nsteps: [run: go]"), **program)
    assert [each.text for each in records if isinstance(each, Printed)] == ["True"]
