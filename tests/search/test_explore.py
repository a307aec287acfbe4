import json
import re

import pytest
from hypothesis import find, given, settings
from hypothesis import strategies as st

from harness.checks import judge
from harness.commands.explore import _result
from harness.packs.hermes.world import build
from harness.plans import Job
from harness.report.story import story
from harness.runner import run_job
from harness.scenario.library import find_scenarios
from harness.scenario.references import checked_script
from harness.search import explorer
from harness.search.strategies import runnable_verbs, scripts_about, variations_of
from harness.targets.choice import Choice, resolve, vocabulary
from tests.playing import cli, job, scenario_file


@pytest.fixture(scope="module")
def scripts():
    target = resolve(Choice())
    cases = [case for each in find_scenarios([], vocabulary(Choice())) for case in each.cases]
    return st.sampled_from(runnable_verbs(target)).flatmap(lambda verb: scripts_about(target, verb)) | variations_of(
        target, cases
    )


@settings(derandomize=True, deadline=None, max_examples=200, database=None)
@given(data=st.data())
def test_every_drawn_plan_is_a_valid_script(scripts, data):
    script = checked_script(data.draw(scripts), vocabulary(Choice()))
    assert script.schedule is not None


@pytest.mark.parametrize(
    "verb",
    [
        pytest.param(verb, marks=() if verb.startswith("config set") else pytest.mark.nightly)
        for verb in runnable_verbs(resolve(Choice()))
    ],
)
def test_the_plainest_plan_of_each_verb_passes_on_the_reference(tmp_path, verb):
    plainest = find(scripts_about(resolve(Choice()), verb), lambda _: True, settings=settings(database=None))
    script = "\n".join(f"{key}: {json.dumps(value)}" for key, value in plainest.items())
    result = run_job(job(scenario_file(tmp_path, script)), forgiving=True)
    assert result.verdict == "pass", story(result)


def explored(out, *arguments):
    done = cli("explore", *arguments, "--out", out)
    cases = json.loads((out / "results.json").read_text())["cases"]
    return done, [out / case["plan"] for case in cases if case["verdict"] == "fail"]


def test_a_failure_is_shrunk_to_the_scenario_that_has_it_and_saved(tmp_path):
    scenario = scenario_file(tmp_path, "steps: [run: backup --quick]")
    done, (plan,) = explored(tmp_path, scenario, "--mutant", "loses-one-row", "--seed", "1", "-n", "1")
    assert done.returncode == 1
    assert json.loads(plan.read_text())["script"] == {"steps": [{"run": "backup --quick"}], "schedule": {}}
    assert cli("replay", plan).returncode == 1


def test_a_search_that_finds_nothing_stops_and_says_what_it_covered(tmp_path):
    done, plans = explored(tmp_path, "healthy-home", "--minutes", "0.05", "--seed", "1", "-n", "1")
    switches = int(re.search(r"Covered.*\nhealthy-home +\d+ +(\d+)", done.stdout)[1])
    assert (done.returncode, plans) == (0 if switches else 3, [])
    assert ("no switch happened" in done.stdout) == (not switches)


@pytest.mark.parametrize("broken", ["a check", "the world"])
def test_a_failure_of_the_harness_in_one_plan_is_not_outweighed_by_others(tmp_path, monkeypatch, broken):
    def refuse(*_, **__):
        raise PermissionError("refused")

    healthy, coverage = job(scenario_file(tmp_path, "steps: [run: doctor]")), explorer.Coverage()
    explorer._run(healthy, coverage)
    assert _result("doctor", coverage).verdict == "pass"
    if broken == "a check":
        monkeypatch.setattr(judge, "CHECKS", [*judge.CHECKS, refuse])
    else:
        monkeypatch.setattr(build, "build_world", refuse)
    explorer._run(healthy, coverage)
    assert _result("doctor", coverage).verdict == "unknown"


@pytest.mark.parametrize("option", ["--minutes=nan", "--minutes=0", "--minutes=inf", "-nmany"])
def test_a_bad_option_is_refused(option):
    done = cli("explore", option)
    assert (done.returncode, "give a number" in done.stderr) == (2, True)


@pytest.mark.nightly
@pytest.mark.parametrize("seed", range(1, 11))
@pytest.mark.parametrize("mutant", ["restore-swaps-file", "guard-released-early"])
def test_a_hundred_plans_find_each_mutant_and_its_plan_replays(tmp_path, mutant, seed):
    """Plans are counted, since the time that they take depends on the machine."""
    done, plans = explored(tmp_path, "--minutes", "9", "--mutant", mutant, "--seed", seed, "-n", "2")
    assert done.returncode == 1, done.stdout
    progress = done.stdout.splitlines()[1]
    assert "F" in progress[:100], done.stdout
    plan = json.loads(plans[0].read_text())
    assert [run_job(Job.from_plan(plan), forgiving=True).verdict for _ in range(20)] == ["fail"] * 20
    assert cli("replay", plans[0], "--target", "reference").returncode == 0
