import json
import shlex
from xml.etree import ElementTree

import pytest

from tests.playing import cli

MUTANTS = ["unreadable-means-corrupt", "noop-skips-snapshot", "restores-any-snapshot", "recheck-misreports"]
CELL = "noop-update-stale-snapshot[obstacle=scanner,lasts=whole-run,snapshot=old]"


@pytest.mark.nightly
def test_the_four_update_mutants_replay_the_incident_and_its_plan_shows_the_fix(tmp_path):
    done = cli("run", CELL, *(f"--mutant={name}" for name in MUTANTS), "--out", tmp_path)
    assert done.returncode == 1
    (case,) = json.loads((tmp_path / "results.json").read_text())["cases"]
    lies = [each["line"] for each in case["violations"] if each["kind"] == "false-claim"]
    assert any("is corrupted after update" in line for line in lies)
    assert any("Auto-restore did not complete" in line for line in lies)
    (loss,) = [each for each in case["violations"] if each["kind"] == "data-loss"]
    assert "of 24 sessions rows are missing (id=" in loss["message"]
    assert all(words in done.stdout for words in ("obstacle holds the database open", *lies, "of 24 sessions, "))
    assert "written after the snapshot that was restored; no whole copy survives" in done.stdout
    assert ElementTree.parse(tmp_path / "junit.xml").getroot().get("failures") == "1"

    assert cli(*shlex.split(case["repeat"])[1:]).returncode == 1
    assert cli("replay", tmp_path / case["plan"]).returncode == 1
    assert cli("replay", tmp_path / case["plan"], "--target", "reference").returncode == 0
