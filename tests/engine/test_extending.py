"""Adds a fault, an actor, a fact and a check to a copy of the harness, as docs/architecture.md says to."""

import json
import shutil
from pathlib import Path

import pytest

import harness
from tests.playing import cli, executable, scenario_file

NEW_FILES = {
    "faults/no_deleting.py": """
import errno
from harness.engine.faults.base import Fault
from harness.backends.events import Answer, Watcher, ops

class NoDeleting(Fault):
    ops = ops("unlink")

    def describe(self):
        return "nothing can be deleted"

    def arm(self, site):
        class Refuser(Watcher):
            ops = NoDeleting.ops

            def before(self, call):
                site.fired("a deletion was refused")
                return Answer(-errno.EPERM)

        return Refuser()

FAULTS = {"no-deleting": NoDeleting}
""",
    "actors/litterer.py": """
from harness.engine.actors.base import Actor, hold_until_dismissed

class Litterer(Actor):
    def describe(self):
        return "leaves a file"

    def play(self, place):
        (place.home / "litter").touch()
        hold_until_dismissed()

ACTORS = {"litterer": Litterer}
""",
    "facts/tidiness.py": """
from harness.facts.base import Fact

class Tidy(Fact):
    def observe(self, scene, values, memo):
        return {"litter": (scene.home / "litter").exists()}

    def contradiction(self, values, evidence):
        return "the litter is still there" if evidence["litter"] else None

FACTS = {"tidy": Tidy()}
""",
    "checks/manners.py": """
from harness.history import Printed
from harness.verdicts import Violation

def check_manners(history, target):
    for line in history.of(Printed):
        if "!!" in line.text:
            yield Violation(kind="expectation", cause="manners", message="it shouts")
""",
}


@pytest.fixture
def copy(tmp_path):
    """`python -m harness`, run in `tmp_path`, finds this copy first."""
    return shutil.copytree(Path(harness.__file__).parent, tmp_path / "harness", symlinks=True)


def test_each_takes_one_file_and_at_most_one_line(copy, tmp_path):
    for name, code in NEW_FILES.items():
        (copy / name).write_text(code)
    judge = copy / "checks/judge.py"
    judge.write_text(judge.read_text().replace("_NAMES = [\n", '_NAMES = [\n    "manners:check_manners",\n'))
    (tmp_path / "maid.target.yaml").write_text(
        "name: maid\nprogram: maid\nworld: empty\nverbs: {clean: {}}\nclaims: {tidied: {says: All tidy, fact: tidy}}"
    )
    scenario = scenario_file(
        tmp_path,
        "matrix: {fault: {none: , refused: {inject: no-deleting}}}\n"
        "steps: [start: litterer, $fault, {run: clean, changes: litter}]",
    )
    program = executable(tmp_path, "rm litter || echo 'No!!'; echo All tidy")
    done = cli("run", scenario, "--target=maid.target.yaml", f"--exe={program}", "-n1", "--out=out", cwd=tmp_path)
    assert done.returncode == 1, done.stdout + done.stderr
    cases = json.loads((tmp_path / "out/results.json").read_text())["cases"]
    assert [(case["verdict"], [each["message"] for each in case["violations"]]) for case in cases] == [
        ("pass", []),
        ("fail", ["it shouts", "the litter is still there"]),
    ]


def test_a_name_cannot_be_taken_twice(copy, tmp_path):
    (copy / "faults/zealous.py").write_text('FAULTS = {"quota": object}')
    done = cli("list", cwd=tmp_path)
    assert (done.returncode, "the name 'quota' is taken" in done.stderr) == (3, True)
