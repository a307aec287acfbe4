"""The library as a whole: its shape, its page in the docs, and how fully it covers the reference's lines."""

import re
from pathlib import Path

import pytest

from harness.history import Claimed, Printed
from harness.plans import Job
from harness.report.story import story
from harness.runner import run_job
from harness.scenario.library import LIBRARIES, choose_cases, find_scenarios, scenario_files
from harness.targets.choice import Choice, target_file, vocabulary
from tests.playing import cli, scenario_file

PAGE = Path(__file__).parents[2] / "docs/hermes.md"
FILES = [
    path for path in scenario_files(LIBRARIES["reference"]) if path.parent.name not in ("sweeps", "large", "reports")
]
NAMES = [path.stem for path in FILES]
NO_REPORT = {"healthy-home", "healthy-update", "every-line-is-checked", "every-hint-works"}
NO_REPORT |= {"rollback-loses-edits", "unusable-db-passes", "turns-outlast-maintenance"}
NO_REPORT |= {path.stem for path in FILES if path.parent.name == "everyday"}


def load(*names):
    return find_scenarios(names, vocabulary(Choice()))


@pytest.fixture(scope="module")
def library():
    return load(*NAMES)


def test_each_scenario_has_its_name_source_and_a_mutant_to_catch(library):
    assert [each.header.name for each in library] == NAMES
    for header in (each.header for each in library):
        assert header.tags and header.matrix and header.catches, header.name
        assert bool(header.source) != (header.name in NO_REPORT), header.name
        assert all(catch.where and catch.finds for catch in header.catches), header.name


@pytest.mark.parametrize(
    ("incident", "scenario"),
    [
        ("doctor-advises-fix-under-writer", "large-wal-live-writer"),
        ("locked-header-stale-restore", "noop-update-stale-snapshot"),
        ("migration-outcome-only-in-log", "memory-provider-moved"),
    ],
)
def test_an_incident_is_found_by_its_own_name(incident, scenario):
    assert [each.header.name for each in load(incident)] == [scenario]


def test_the_tiers_have_their_sizes_and_no_two_cases_are_the_same(library):
    quick, gate, nightly = (choose_cases(library, tier=tier, named=False) for tier in ("quick", "gate", "nightly"))
    assert 60 <= len(quick) <= 100
    assert {case.scenario for case in quick} == set(NAMES)
    assert len(gate) >= 300
    scripts = {}
    for case in nightly:
        assert scripts.setdefault(repr(case.document), case.id) == case.id


def test_each_finding_names_one_case():
    cells = re.findall(r"`([\w-]+\[.*?\])`", PAGE.read_text())
    assert cells
    assert [[case.id for case in load(cell)[0].cases] for cell in cells] == [[cell] for cell in cells]


@pytest.mark.parametrize(("mutant", "status", "word"), [("loses-one-row", 0, "caught"), ("cries-wolf", 1, "SURVIVED")])
def test_mutants_fails_when_one_survives(tmp_path, mutant, status, word):
    script = f"steps: [run: backup --quick]\ncatches: {{mutants: {mutant}, finds: data-loss}}"
    done = cli("mutants", scenario_file(tmp_path, script), "-n0")
    assert (done.returncode, f"{word} " in done.stdout) == (status, True), done.stdout


@pytest.mark.nightly
@pytest.mark.parametrize("name", NAMES)
def test_on_the_reference_every_fault_fires_and_every_line_and_hint_is_known(name):
    claims = target_file("reference").claims
    unheeded = []

    def inspect(history):
        advice = {claimed.line for claimed in history.of(Claimed) if claims[claimed.claim].advice}
        lines = {each.text for each in history.of(Printed) if each.stream == "terminal"}
        unheeded.extend(line for line in lines - advice if re.search(r"hermes-core [a-z-]", line))

    for case in load(name)[0].cases:
        result = run_job(Job(case=case, choice=Choice(), seed=0), inspect=inspect)
        assert result.verdict == "pass", story(result)
        assert not [note for note in result.notes if "matches none" in note or "never happened" in note], case.id
    assert not unheeded


def test_naming_cells_runs_only_the_mutants_that_they_catch():
    done = cli("mutants", "every-crash-point[command=config,fault=damage,states=20]", "-n0")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "1 caught, 0 survived"), done.stderr
