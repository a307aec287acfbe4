"""What the integration tests share: the command, a tiny target, and hand-made results."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness.verdicts import CaseResult, Results, Violation
from tests.playing import cli

ROOT = Path(__file__).parents[2]
HOSTILE = (
    "<script>document.title='x'</script><img src=x> ``` | @me \x1b[2J\x00\udcff ##[error]x 100%\n::stop-commands::y"
)
WHOLE_GATE = os.environ.get("WHOLE_GATE") == "1"
# What the tests of Docker, SSH and shards run.
SELECTION = (
    [] if WHOLE_GATE else ["healthy-home", "large-wal-live-writer", "noop-update-stale-snapshot", "--tier=quick"]
)

_TARGET = """\
name: notes
program: notes
command: sh {here}/notes.sh
world: empty
verbs: {tidy: {arguments: "{file}"}}
"""
_SCENARIO = """\
name: tidy
about: Tidying keeps every note.
tags: [housework]
given:
  files: {a.txt: first, b.txt: second, c.txt: third}
matrix:
  file: [a.txt, b.txt, c.txt]
steps:
  - {run: tidy, with: {file: $file}}
"""


class Notes:
    """A target that is one shell script, with a scenario of three cases."""

    def __init__(self, folder):
        self.folder, self.target, self.scenario = folder, folder / "notes.target.yaml", folder / "tidy.yaml"
        folder.mkdir()
        self.target.write_text(_TARGET)
        self.scenario.write_text(_SCENARIO)
        self.becomes('[ "$1" != b.txt ] || rm b.txt')

    def becomes(self, script):
        (self.folder / "notes.sh").write_text(script + "\n")

    def run(self, *arguments, **options):
        return harness("run", self.scenario, "--target", self.target, "-n1", *arguments, cwd=self.folder, **options)


def _printed(done, status):
    assert done.returncode == status, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stdout + done.stderr


def call(*command, status=0, env=None, **options):
    done = subprocess.run(
        list(map(str, command)), env=os.environ | (env or {}), capture_output=True, encoding="utf-8", **options
    )
    return _printed(done, status)


def harness(*arguments, status=0, env=None, **options):
    if env is not None:
        options["env"] = os.environ | env
    return _printed(cli(*arguments, **options), status)


def cases_in(folder):
    return json.loads((folder / "results.json").read_text())["cases"]


def verdicts_in(folder):
    return {case["id"]: case["verdict"] for case in cases_in(folder)}


def tool(name):
    folders = [os.environ["PATH"], "/usr/sbin", str(ROOT / ".venv-tools/bin")]
    if path := shutil.which(name, path=os.pathsep.join(folders)):
        return path
    return pytest.skip(f"{name} is not installed; ci/tools installs it")


def loss(**fields):
    return Violation(**{"kind": "data-loss", "cause": "rows", "message": "rows are gone", "path": "state.db"} | fields)


def case(*violations, id="s[x=1]", **fields):
    verdict = "fail" if violations else "pass"
    return CaseResult(**{"id": id, "scenario": "s", "verdict": verdict, "violations": list(violations)} | fields)


def results(*cases, **fields):
    return Results(**{"target": "reference", "seed": 0, "cases": list(cases)} | fields)
