"""A project's own pytest run, with the `sweep` fixture, a baseline and workers."""

import re
import sys

import pytest

from tests.docs.reading import blocks
from tests.integration.support import call

CARELESS = """\
import json


def set_option(folder, key, value):
    path = folder / "settings.json"
    settings = json.loads(path.read_text())
    path.write_text(json.dumps(settings | {key: value}))
"""
TEST = """\
import pytest
from settings import set_option


@pytest.mark.parametrize("key", {keys})
def test_save(sweep, tmp_path, key):
    (tmp_path / "settings.json").write_text('{{"theme": "dark"}}')
    (tmp_path / "history.txt").write_text("kept\\n")
    sweep(tmp_path, lambda home: set_option(home, key, "mono"), faults=["kill"])
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.delenv("GITHUB_ACTIONS", raising=False)
    monkeypatch.setenv("CI", "true")  # There pytest prints the most.
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # A test rewrites a module within the second.
    (tmp_path / "settings.py").write_text(CARELESS)
    (tmp_path / "test_it.py").write_text(TEST.format(keys=["font"]))
    return tmp_path


def run_pytest(project, *arguments, status=0):
    common = ["-q", "-p", "no:hypothesispytest"]
    return call(sys.executable, "-m", "pytest", *common, *arguments, cwd=project, status=status)


def test_the_readmes_careless_save_shows_the_line_the_disk_and_the_cure_on_one_screen(project):
    (project / "test_it.py").write_text(blocks("README.md", "python")[0])
    printed = run_pytest(project, status=1)
    assert len(printed.splitlines()) <= 25
    assert re.search(r"settings\.py:7, in set_option:\n +path\.write_text\(json\.dumps", printed)
    assert "on disk: empty" in printed
    assert "Likely cure: write the new content to a temporary file" in printed
    assert (project / re.search(r"^Report: (.*)", printed, re.MULTILINE)[1]).is_file()
    kept = project / re.search(r"The state is kept in (.*)", printed)[1]
    assert b"" in [each.read_bytes() for each in kept.rglob("settings.json")]


@pytest.mark.nightly
def test_a_known_finding_is_an_expected_failure_and_hides_no_new_one(project):
    assert "1 xfailed" in run_pytest(project, "--hermes-write-baseline")
    also = '    log = folder / "history.txt"\n    log.write_text(log.read_text() + key)\n'
    (project / "settings.py").write_text(f"# Every line has moved.\n{CARELESS}{also}")
    printed = run_pytest(project, status=1)
    assert "a kill leaves history.txt empty" in printed
    assert "leaves settings.json" not in printed


@pytest.mark.nightly
def test_workers_write_one_baseline_and_report_a_fix(project):
    (project / "test_it.py").write_text(TEST.format(keys=["a", "b", "c", "d"]))
    assert "4 xfailed" in run_pytest(project, "-n2", "--hermes-write-baseline", "--hermes-out=out")
    assert len(list(project.glob("out/*/report.html"))) == 4
    assert "4 xfailed" in run_pytest(project)
    careful = (
        CARELESS.replace("path.write_text", '(draft := folder / "draft").write_text') + "    draft.replace(path)\n"
    )
    (project / "settings.py").write_text(careful)
    printed = run_pytest(project, "-n2")
    assert "4 passed" in printed
    assert printed.count("FIXED") == 4


@pytest.mark.nightly
def test_a_baseline_does_not_pass_what_cannot_be_judged(project):
    (project / "settings.py").write_text("def set_option(*_):\n    raise OSError('not today')\n")
    assert re.search(r"unknown \(kill\)[\s\S]*not today", run_pytest(project, "--hermes-write-baseline", status=1))


@pytest.mark.nightly
def test_githubs_annotation_lands_on_the_line(project, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(project))
    assert "\n::error file=settings.py,line=7," in run_pytest(project, status=1)


@pytest.mark.parametrize("workers", ["-n0", pytest.param("-n2", marks=pytest.mark.nightly)])
def test_a_project_keeps_its_own_module_called_harness(notes, workers):
    (notes.folder / "harness.py").write_text("TEXT = 'ours'\n")
    (notes.folder / "test_it.py").write_text(
        "import harness\n"
        "def save(home):\n"
        "    from harness import TEXT\n"
        "    (home / 'draft').write_text(TEXT)\n"
        "    (home / 'draft').replace(home / 'note')\n"
        "def test_it(sweep, tmp_path):\n"
        "    (tmp_path / 'note').write_text('old')\n"
        "    assert sweep(tmp_path, save, faults=['kill']).cases[0].states > 1\n"
        "    import harness as again\n"
        "    assert again is harness and harness.TEXT == 'ours'\n"
    )
    printed = run_pytest(notes.folder, workers, f"--hermes-target={notes.target}", "-k", "test_it or a.txt")
    assert "2 passed" in printed


@pytest.mark.nightly
def test_a_long_sweep_shows_its_progress_when_output_is_not_captured(project):
    (project / "settings.py").write_text(f"import time\n{CARELESS}    time.sleep(3)\n")
    assert re.search(r"recording the command|kill: (preparing|\d+ of)", run_pytest(project, "-s", status=1))
