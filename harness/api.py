"""Runs a scenario or a sweep from Python. The `harness` package has the same names."""

import os
from collections.abc import Sequence
from typing import Any

from harness.errors import CannotJudge, UsageError
from harness.model import unknown
from harness.plans import Job
from harness.report.causes import issues
from harness.report.grouping import doubts, headline
from harness.report.story import doubt_story, issue_story, printable
from harness.report.summary import sweep_summary
from harness.runner import run_job
from harness.running.baseline.file import find_baseline, load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.sweeping import ReportedSweep
from harness.scenario.library import choose_cases, find_scenarios
from harness.scenario.model import TIERS, Tier
from harness.sweep.functions import HomeFunction
from harness.targets.choice import Choice, resolve, vocabulary
from harness.verdicts import CaseResult, Results, Violation, exit_status

__all__ = [
    "CannotJudge",
    "CaseResult",
    "Results",
    "UsageError",
    "Violation",
    "assert_passed",
    "run_scenario",
    "run_sweep",
]

_Path = str | os.PathLike[str]


def run_scenario(
    scenario: _Path,
    *,
    target: _Path = "reference",
    exe: _Path | None = None,
    checkout: _Path | None = None,
    from_ref: str | None = None,
    python: _Path | None = None,
    mutants: Sequence[str] = (),
    tier: Tier | None = None,
    seed: int = 0,
    baseline: _Path | None = None,
    keep_histories: bool = False,
) -> Results:
    """Runs the cases of a library name, a file or a folder in turn, as `hermes-harness run` does.

    Raises UsageError for a bad argument or file, and CannotJudge if the target cannot be installed.
    """
    if tier not in (None, *TIERS):
        raise UsageError(unknown("tier", tier, TIERS))
    choice = Choice(
        target=os.fspath(target),
        exe=_text(exe),
        checkout=_text(checkout),
        from_ref=from_ref,
        python=_text(python),
        mutants=(mutants,) if isinstance(mutants, str) else tuple(mutants),
    ).anchored()
    known = load_baseline(find_baseline(os.fspath(baseline))) if baseline else None
    cases = choose_cases(find_scenarios([os.fspath(scenario)], vocabulary(choice)), tier=tier, named=True)
    resolve(choice)
    outcomes = [run_job(Job(case=case, choice=choice, seed=seed), keep_history=keep_histories) for case in cases]
    results = Results(target=choice.target, seed=seed, cases=outcomes, mutants=list(choice.mutants))
    if known:
        apply_baseline(known, results)
    return results


def run_sweep(home: _Path, command: Sequence[str] | HomeFunction, **options: Any) -> Results:
    """Sweeps a command or a function in a copy of `home`, as `hermes-harness sweep` does.

    Each option of the command line is a keyword. A repeatable one takes a sequence, `env` takes a mapping, and one
    that takes a shell command takes a function too. A function is called with the copy's path, in a fork of this
    process. Raises UsageError for a bad argument or file.
    """
    return ReportedSweep.of(home, command, **options).results()


def assert_passed(results: Results) -> None:
    """Raises AssertionError, with the story of each failure, wherever the command line would not exit 0."""
    __tracebackhide__ = True
    if not exit_status(results.cases):
        return
    if results.cases and all("command" in case.data for case in results.cases):
        raise AssertionError(sweep_summary(results))
    stories = [*map(issue_story, issues(results.cases, known=False)), *map(doubt_story, doubts(results.cases))]
    raise AssertionError(printable("\n\n".join([headline(results), *stories])))


def _text(path: _Path | None) -> str | None:
    return None if path is None else os.fspath(path)
