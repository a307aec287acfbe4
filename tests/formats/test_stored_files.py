"""Files that a release wrote or read. They are never edited: a change that breaks one needs a migration."""

import json
from pathlib import Path

import pytest

from harness.checks.judge import judge
from harness.history import History, Wrote
from harness.report.reading import read_results
from harness.running.baseline.file import load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.targets.load import built_in_target, load_target_file
from tests.playing import cli

VERSION_1 = Path(__file__).parent / "version-1"


def test_a_scenario_a_target_file_and_a_baseline_still_run_together():
    arguments = ["run", "scenario.yaml", "--target", "target.yaml", "--mutant", "loses-one-row", "-n", "1"]
    assert cli(*arguments, cwd=VERSION_1).returncode == 1
    assert cli(*arguments, "--baseline", "baseline.yaml", cwd=VERSION_1).returncode == 0


def test_a_baseline_of_format_2_and_a_killed_run_still_open():
    killed = read_results(VERSION_1 / "unfinished.jsonl")
    assert (killed.is_interrupted, [case.verdict for case in killed.cases]) == (True, ["fail", "unknown"])
    apply_baseline(load_baseline(VERSION_1.parent / "version-2/baseline.yaml"), killed)
    assert killed.cases[0].standing == "known"


def test_a_target_file_allows_additions_only_in_format_1():
    old, new = (load_target_file(VERSION_1.parent / f"version-{number}/target.yaml") for number in (1, 2))
    assert (old.adds, new.adds) == (("*", "*:*"), ())
    assert (old.verbs, old.claims) == (new.verbs, new.claims)


def test_a_plan_still_replays():
    assert cli("replay", VERSION_1 / "plan.json").returncode == 1


def test_a_history_still_opens_whole():
    history = History.load(VERSION_1 / "history.jsonl")
    assert len(history.records) == len((VERSION_1 / "history.jsonl").read_text().splitlines()) - 1
    assert {write.outcome for write in history.of(Wrote)} == {"acknowledged"}


def test_a_history_with_a_sweep_is_judged_as_its_run_was():
    (case,) = read_results(VERSION_1 / "swept/results.json").cases
    again = judge(History.load(VERSION_1 / "swept/history.jsonl"), built_in_target("reference"))
    assert (again.verdict, again.violations) == ("fail", case.violations)


def test_a_shard_still_merges(tmp_path):
    assert cli("merge", VERSION_1 / "swept", "--out", tmp_path).returncode == 1
    assert cli("replay", *(tmp_path / "plans").iterdir()).returncode == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "newer"),
        ({"sead": 1}, "did you mean 'seed'"),
        ({"script": {"steps": [{"run": "dotor"}]}}, "'doctor'"),
    ],
)
def test_a_bad_plan_gives_status_2_and_its_cause(tmp_path, change, cause):
    (tmp_path / "plan.json").write_text(
        json.dumps(json.loads((VERSION_1 / "plan.json").read_text()) | change, indent=1)
    )
    done = cli("replay", tmp_path / "plan.json")
    assert done.returncode == 2
    assert done.stderr.startswith(f"error: {tmp_path / 'plan.json'}:")
    assert cause in done.stderr
