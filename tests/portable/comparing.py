"""Runs the command line in two ways, and compares the verdicts case by case."""

import json
import subprocess


def verdicts(command, *arguments, out):
    subprocess.run([*command, *arguments, "--out", out], check=False)
    cases = json.loads((out / "results.json").read_text(encoding="utf-8"))["cases"]
    return {case["id"]: case["verdict"] for case in cases}


def judged(found):
    return {name: verdict for name, verdict in found.items() if verdict != "not-applicable"}


def assert_same_where_judged(portable, traced):
    # Against agreeing by judging nothing. A quarter of the mutants need a shell step or the tracer.
    assert len(judged(portable)) >= 0.7 * len(traced)
    assert judged(portable) == {name: traced[name] for name in judged(portable)}
