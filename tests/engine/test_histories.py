"""A saved history, judged again, gives what its run gave."""

import json
from pathlib import Path

import pytest

import harness
from harness.checks.judge import judge
from harness.history import History, Printed
from harness.targets.load import built_in_target
from harness.verdicts import Violation
from tests.integration.support import ROOT
from tests.playing import cli, executable, scenario_file

# `ci/nightly mutants` runs those, for minutes each. One short sweep shows how their histories are judged.
LONG_SWEEPS = {"every-crash-point", "wal-reset-under-checkpoint"}
ALL_BUT_THE_LONG_SWEEPS = sorted({path.stem for path in ROOT.glob("scenarios/*/*.yaml")} - LONG_SWEEPS)


def assert_judged_alike(folder):
    cases = json.loads((folder / "results.json").read_text())["cases"]
    for case in cases:
        again = judge(History.load(folder / case["history"]), built_in_target("reference"))
        violations = [Violation.from_json(each) for each in case["violations"]]
        assert (again.verdict, again.violations, again.reasons) == (case["verdict"], violations, case["reasons"])
    return [case["verdict"] for case in cases]


@pytest.mark.nightly
def test_over_the_quick_tier(tmp_path):
    assert cli("run", "--tier", "quick", "--keep-histories", "--out", tmp_path).returncode == 0
    assert len(assert_judged_alike(tmp_path)) > 30


@pytest.mark.parametrize(
    "scenarios",
    [["memory-provider-moved"], pytest.param(ALL_BUT_THE_LONG_SWEEPS, marks=pytest.mark.nightly)],
    ids=["one", "all"],
)
def test_over_the_mutants(tmp_path, scenarios):
    done = cli("mutants", *scenarios, "--out", tmp_path)
    assert done.returncode == 0, done.stdout
    assert set(assert_judged_alike(tmp_path)) == {"fail"}


def test_only_a_case_that_does_not_pass_saves_one_unasked_and_a_merge_keeps_it(tmp_path):
    scenario = scenario_file(tmp_path, "matrix: {n: [0, 1]}\nsteps: [{run: doctor, expect: {exits: $n}}]")
    cli("run", scenario, "--shard", "1/1", "--out", tmp_path / "shard")
    cli("merge", tmp_path / "shard", "--out", tmp_path / "all")
    passed, failed = json.loads((tmp_path / "all/results.json").read_text())["cases"]
    assert passed["history"] is None
    assert judge(History.load(tmp_path / "all" / failed["history"]), built_in_target("reference")).verdict == "fail"


@pytest.mark.parametrize(("expected", "keep"), [(1, False), (0, True)])
def test_with_no_folder_it_is_in_the_cache_with_the_whole_output(tmp_path, expected, keep):
    scenario = scenario_file(tmp_path, f"steps: [{{run: dump, expect: {{exits: {expected}}}}}]")
    program = executable(tmp_path, 'seq 1500; printf "%05000d\\n" 7; core "$@"')
    (case,) = harness.run_scenario(scenario, exe=program, keep_histories=keep).cases
    lines = [each.text for each in History.load(Path(case.history)).of(Printed)]
    assert lines[:1501] == [*map(str, range(1, 1501)), "7".zfill(5000)]
