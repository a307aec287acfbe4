import json
import os
import re
import signal
import subprocess
import sys

import pytest

from harness.sweep import sweep
from harness.sweep.progress import Display, Report, Reports
from harness.verdicts import CaseResult, Violation
from tests.sweep.recordings import make_home, shell

SWEEP = [sys.executable, "-m", "harness", "sweep"]
LOSS = Violation(kind="data-loss", cause="rewritten-in-place:f", message="a kill leaves f\x1b empty")


def report(states, *violations):
    case = CaseResult(id="", scenario="", verdict="unknown", states=states, violations=list(violations))
    return Report(case, total=4000, seconds_left=200 - states / 10)


def test_a_log_gets_a_line_now_and_then_and_each_finding_once(tmp_path):
    reports = Reports(tmp_path, ["kill", "errno"])
    display = Display(reports, is_terminal=False)
    assert display.text_at(2) == ""
    assert display.text_at(5) == "recording the command\n"
    reports.write("kill", report(10, LOSS))
    assert display.text_at(6) == "kill: found data-loss: a kill leaves f\\x1b empty\n"
    assert display.text_at(7) == ""
    reports.write("errno", report(1500))
    assert display.text_at(20) == "errno (2 of 2): 1,500 of 4,000 states, about 50 s left\n"
    assert display.last_text() == ""


def test_a_terminal_gets_one_line_that_is_cleared_at_the_end(tmp_path):
    reports = Reports(tmp_path, ["kill"])
    display = Display(reports, is_terminal=True)
    reports.write("kill", report(10))
    assert display.text_at(0.5) == display.last_text() == ""
    assert display.text_at(1) == "\r\x1b[Kkill: 10 of 4,000 states, about 3 min left"
    assert display.last_text() == "\r\x1b[K"


@pytest.mark.parametrize(("save", "verdict"), [("echo new > f", "fail"), ("echo new > t; mv t f", "unknown")])
def test_an_interrupted_sweep_tells_what_it_knows_and_does_not_pass(tmp_path, save, verdict):
    home, (ours, theirs) = make_home(tmp_path, {"f": "old\n"}), os.openpty()
    check = "test -s f || exit 1; if test -e a -a ! -e b; then sleep 1000; fi"
    words = ["--home", home, "--out", tmp_path / "out", "--faults", "kill,errno", "--check", check, "-n", "1", "--"]
    command = [*SWEEP, *words, *shell(f"{save}; touch a; touch b")]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, text=True, env=environment) as process:
        os.close(theirs)
        shown = b""
        while (b"kill: found" if verdict == "fail" else b" states") not in shown:
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        printed = process.communicate()[0]
    os.close(ours)
    assert process.returncode == 130
    assert printed.startswith(f"{verdict.upper():8}kill: ")
    assert "UNKNOWN errno: 0 states\n        interrupted before errno was judged" in printed
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["is_interrupted"]
    assert [case["verdict"] for case in results["cases"]] == [verdict, "unknown"]
    assert bool(results["cases"][0]["plan"]) == (verdict == "fail")


def test_a_race_is_shown_when_it_is_found_and_outlasts_an_interruption(tmp_path):
    home, add = make_home(tmp_path, {"list": "first\n"}), 'old=$(cat list); echo "$old" {0} > {0}; mv {0} list'
    # The looks that follow give the search thousands of orders, so it is still going when the signal comes.
    first, second = (add.format(name) + "; for n in $(seq 30); do : >> list; test -s list; done" for name in "ab")
    words = ["--home", home, "--faults", "race", "--beside", second, "-n", "1", "--", *shell(first)]
    with subprocess.Popen([*SWEEP, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("race: found data-loss") for line in process.stderr)
        process.send_signal(signal.SIGINT)
        printed = process.communicate()[0]
    assert process.returncode == 130
    assert printed.startswith("FAIL    race: ") and "with 1 switch" in printed


def test_a_race_with_no_time_blames_the_budget_and_not_the_commands(tmp_path):
    home = make_home(tmp_path, {"list": "first\n"})
    (case,) = sweep(home, shell("echo more >> list"), faults=["race"], minutes=1e-6).cases
    assert (case.verdict, case.reasons) == ("unknown", ["--minutes ran out before any switch, so no race was tested"])


def test_a_race_that_is_cut_short_in_several_rounds_gives_one_count(tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sweep.budget.TrialPacer.takes", lambda self, number, total, kind: number % 2 == 0)
    home, command = make_home(tmp_path, {"list": "first\n"}), shell("for n in 1 2 3 4; do echo more >> list; done")
    (case,) = sweep(home, command, faults=["race"], minutes=10, limit=60).cases
    assert re.findall(r"left time for (\d+) of", " ".join([*case.notes, *case.reasons])) == [str(case.states)]


def test_a_reader_that_has_left_costs_neither_the_reports_nor_the_exit_status(tmp_path):
    home, (reader, writer) = make_home(tmp_path, {"f": "old\n"}), os.pipe()
    os.close(reader)
    words = ["--home", home, "--out", tmp_path / "out", "--faults", "kill", "--", "touch", "new"]
    ran = subprocess.run([*SWEEP, *words], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (ran.returncode, ran.stderr) == (0, b"")
    assert {"results.json", "junit.xml", "report.html"} <= set(os.listdir(tmp_path / "out"))


def test_a_budget_reaches_every_fault_and_is_no_part_of_what_repeats_a_case(tmp_path):
    home = make_home(tmp_path, {"notes": "old\n"})
    command = shell("for n in $(seq 3); do echo $n > new; mv new notes; done")
    cases = sweep(home, command, faults=["errno", "signal"], minutes=1e-6).cases
    assert [case.verdict for case in cases] == ["unknown"] * 2
    assert all("which is no fair sample" in case.reasons[0] and "--minutes" not in case.repeat for case in cases)
