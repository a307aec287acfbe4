"""Runs scenarios from tests, in this process or through the command line."""

import subprocess
import sys
import textwrap

from harness.packs.hermes.world.given import HermesGiven
from harness.plans import Job
from harness.runner import run_job
from harness.scenario.library import find_scenarios
from harness.targets.choice import Choice, vocabulary
from tests import forking

HARNESS = [sys.executable, "-m", "harness"]
REFERENCE = f"{sys.executable} -P -m hermes_core"


def cli(*arguments, cwd=".", **options):
    """With any of `subprocess.run`'s other options, it starts a new interpreter."""
    words = list(map(str, arguments))
    if forking.is_possible() and not options:
        return forking.run(words, cwd)
    limit = forking.SECONDS_MAX
    return subprocess.run([*HARNESS, *words], cwd=cwd, capture_output=True, text=True, timeout=limit, **options)


def scenario_file(folder, script, name="example"):
    path = folder / f"{name}.yaml"
    path.write_text(f"name: {name}\nabout: An example.\n{textwrap.dedent(script)}")
    return path


def job(scenario, *, seed=0, **choice):
    """For the first cell of a file or a library name."""
    choice = Choice(**choice).anchored()
    return Job(case=find_scenarios([str(scenario)], vocabulary(choice))[0].cases[0], choice=choice, seed=seed)


def play(folder, script, **choice):
    return run_job(job(scenario_file(folder, script), **choice))


def executable(folder, script):
    path = folder / "program"
    path.write_text(f'#!/bin/bash\nset -o pipefail\ncore() {{ {REFERENCE} "$@"; }}\n{textwrap.dedent(script)}\n')
    path.chmod(0o755)
    return str(path)


def any_program(folder, script):
    """The choice of a target that runs this script for its one verb, `go`, and claims nothing."""
    (folder / "any.target.yaml").write_text("name: any\nprogram: any\nverbs: {go: {}}")
    return {"target": str(folder / "any.target.yaml"), "exe": executable(folder, script)}


def causes(result):
    return {(violation.kind, violation.cause) for violation in result.violations}


def given_of(case):
    return HermesGiven.model_validate(case.script.given)
