import re
import sys
from pathlib import Path

import pytest

import harness
from tests.integration.support import ROOT, call


@pytest.fixture
def run_pytest(notes):
    def run(*arguments, **options):
        # Another installed plugin, which takes longer to load than these tests take to run.
        common = ["-q", "-p", "no:hypothesispytest", f"--hermes-target={notes.target}"]
        return call(sys.executable, "-m", "pytest", *common, *arguments, cwd=notes.folder, **options)

    return run


def test_cases_are_tests_that_pytest_can_select(run_pytest):
    printed = run_pytest("-x", status=1)
    assert "1 failed, 1 passed" in printed
    assert "b.txt: was deleted" in printed
    assert "passed" not in run_pytest("--lf", status=1).splitlines()[-1]
    assert "1 passed, 2 deselected" in run_pytest("-k", "housework and c.txt")


def test_workers_and_a_baseline(run_pytest, notes):
    entry = "{kind: data-loss, cause: file, reason: Reported., cases: ['tidy[file=a.txt]', 'tidy[file=b.txt]']}"
    (notes.folder / "known.yaml").write_text(f"known: [{entry}]")
    printed = run_pytest("-n2", "--hermes-baseline=known.yaml")
    assert "2 passed, 1 xfailed" in printed
    assert "fixed, so remove from the baseline" in printed


def test_a_bad_scenario_is_a_collection_error_with_its_line(run_pytest, notes):
    notes.scenario.write_text(notes.scenario.read_text().replace("tags", "tgas"))
    assert "tidy.yaml:3: unknown key 'tgas'" in run_pytest(status=2)


def test_unused_it_imports_nothing_and_displaces_nothing(tmp_path):
    (tmp_path / "workflow.yaml").write_text("name: ours\nsteps: []\n")
    (tmp_path / "harness.py").write_text("OURS = True\n")
    (tmp_path / "test_it.py").write_text(
        "import sys, harness\n"
        "def test_it(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('hermes_harness') and harness.OURS\n"
        "    assert not {'pydantic', 'ruamel', 'rich', 'click', 'scenarios'} & set(sys.modules)\n"
    )
    assert "1 passed" in call(sys.executable, "-m", "pytest", "-q", "-p", "no:hypothesispytest", cwd=tmp_path)


def test_workers_import_nothing_from_the_working_folder(notes):
    (notes.folder / "queue.py").write_text("raise SystemExit('this is not the standard module')\n")
    command = [Path(sys.executable).with_name("hermes-harness"), "run", notes.scenario, "--target", notes.target]
    assert "2 pass" in call(*command, "-n2", cwd=notes.folder, status=1)


def test_the_api_runs_a_scenario(notes):
    results = harness.run_scenario(notes.scenario, target=notes.target)
    assert [case.verdict for case in results.cases] == ["pass", "fail", "pass"]
    with pytest.raises(AssertionError, match=r"b\.txt: was deleted"):
        harness.assert_passed(results)
    harness.assert_passed(harness.run_scenario(f"{notes.scenario}[file=a.txt]", target=notes.target))


def test_the_api_does_not_pass_a_run_of_nothing(notes):
    with pytest.raises(AssertionError, match="nothing was judged"):
        harness.assert_passed(harness.run_scenario(notes.scenario, target=notes.target, tier="quick"))
    with pytest.raises(harness.UsageError, match="did you mean 'healthy-home'"):
        harness.run_scenario("healthy-hom")


def test_the_manuals_example_passes(tmp_path):
    (source,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/pytest.md").read_text(), re.DOTALL)
    example = {}
    exec(source, example)
    example["test_doctor_is_honest_beside_a_reader"]()
    example["test_a_kill_never_tears_the_list"](tmp_path)
