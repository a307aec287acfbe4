"""Files that a release wrote or read. They are never edited: a change that breaks one needs a migration."""

import json
from pathlib import Path

import pytest

from harness.checks.judge import judge
from harness.history import History, Wrote
from harness.report.reading import read_results
from harness.rows import TableLoss
from harness.running.baseline.file import Baseline, load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.baseline.writing import write_baseline
from harness.state.images import describe_losses
from harness.targets.load import built_in_target, load_target_file
from tests.integration.support import case, loss, results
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


@pytest.mark.parametrize(
    "scenario", [pytest.param("[wal=51MB,holder=idle]", id="one"), pytest.param("", marks=pytest.mark.nightly)]
)
def test_format_1_counts_a_line_once_though_two_commands_print_it(scenario):
    known = VERSION_1 / "baseline-of-advice.yaml"
    done = cli("run", f"large-wal-live-writer{scenario}", "--mutant=advises-fix-blindly", "--baseline", known, "-n1")
    assert done.returncode == 0, done.stdout
    assert f"{1 if scenario else 6} known" in done.stdout


@pytest.mark.parametrize(
    ("seed", "lost", "standing"), [(0, 13, "known"), (0, 14, "fail"), (1, 36, "known"), (1, 37, "fail")]
)
def test_format_2_keeps_its_room_for_another_seed_when_other_cases_are_written(tmp_path, seed, lost, standing):
    (file := tmp_path / "known.yaml").write_text((VERSION_1.parent / "version-2/baseline.yaml").read_text())
    file.write_text(file.read_text().replace(": 227", ": 227  # Reviewed."))
    before = load_baseline(file)
    after = write_baseline(file, [results(case(loss(cause="writes")))], reasons_from=Baseline())
    assert "format: 3" in file.read_text() and "# Reviewed." in file.read_text()
    found = loss(message=f"state.db: {describe_losses([TableLoss('sessions', 40, lost, 0, ('id=1',), ())])}")
    for baseline in (before, after):
        name = "noop-update-stale-snapshot[obstacle=eacces,lasts=whole-run,snapshot=old]"
        apply_baseline(baseline, run := results(case(found, id=name), seed=seed))
        assert run.cases[0].standing == standing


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
