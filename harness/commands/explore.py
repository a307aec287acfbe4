"""`hermes-harness explore`: searches for a plan that fails."""

import json
import secrets
import shlex
from dataclasses import replace

import click

from harness.backends import backend
from harness.cache import cache_root
from harness.engine.needs import why_not_applicable
from harness.report.story import file_stem
from harness.report.terminal import console, running_marks
from harness.running.options import minutes_option, target_options
from harness.running.parallel_options import workers_option
from harness.running.reporting import Reporting, reporting_options
from harness.scenario.library import choose_cases, find_scenarios
from harness.search import searching
from harness.search.explorer import Coverage, Subject
from harness.search.strategies import drawing_for, runnable_verbs, scripts_about, variations_of
from harness.targets.choice import Choice, resolve, vocabulary
from harness.verdicts import CaseResult, Results


@click.command(epilog="Example: hermes-harness explore --minutes 2 --mutant guard-released-early --out results")
@click.argument("scenarios", metavar="[SCENARIO]...", nargs=-1)
@minutes_option
@target_options
@click.option("--seed", type=int, metavar="N", help="Decides the plans (default: a new one, which is printed).")
@workers_option(per_core=1, help="Searches to run at once (default: one a core).")
@reporting_options
def explore(
    scenarios: tuple[str, ...], minutes: float, choice: Choice, seed: int | None, workers: int, reporting: Reporting
) -> int:
    """Draw whole plans, run each in lock-step, and shrink the first that fails.

    With no scenario, plans are drawn from all that the target can do. With some, from their cells.
    """
    seed = secrets.randbelow(10**6) if seed is None else seed
    subjects = _subjects(scenarios, choice)
    click.echo(f"Exploring {len(subjects)} subject(s) for up to {minutes:g} minute(s), with seed {seed}")
    covered = searching.explore(
        subjects,
        choice,
        seed=seed,
        seconds=minutes * 60,
        workers=max(1, workers),
        is_known=lambda result: reporting.is_known(result, seed),
        on_run=running_marks(console()),
    )
    _say_coverage(covered, [subject.name for subject in subjects if subject.name not in covered])
    cases = [_result(name, coverage) for name, coverage in covered.items()]
    plans = {job.case.id: job.plan() for job, _ in filter(None, (each.failure for each in covered.values()))}
    for case in cases if not reporting.out else ():
        if case.id in plans:  # A plan is the only way to repeat what was found, so it is saved in any event.
            path = cache_root() / "plans" / f"{file_stem(f'{case.id} {seed}')}.json"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(plans[case.id], indent=2) + "\n")
            case.repeat = shlex.join(["hermes-harness", "replay", str(path)])
    if cases and not any(each.events["switches"] or each.failure for each in covered.values()):
        reason = "no switch happened, so no race was tested; `hermes-harness sweep --beside` races any two commands"
        cases = [replace(case, verdict="unknown", reasons=[*case.reasons, reason]) for case in cases]
    return reporting.conclude(
        Results(target=choice.target, seed=seed, cases=cases, mutants=list(choice.mutants)), plans
    )


def _subjects(names: tuple[str, ...], choice: Choice) -> list[Subject]:
    found = find_scenarios(names, vocabulary(choice)) if names else []
    target = resolve(choice)
    if not names:
        return [
            Subject(
                verb,
                scripts_about(target, verb),
                is_risky=bool(target.file.verbs[verb].restores) or verb in drawing_for(target).risky_verbs,
            )
            for verb in runnable_verbs(target)
        ]
    subjects = []
    for scenario in found:
        cases = [
            case
            for case in choose_cases([scenario], tier=None, named=True)
            if not why_not_applicable(case.script, target, backend()) and not case.script.has_campaign
        ]
        subjects += [Subject(scenario.header.name, variations_of(target, cases), is_risky=True)] if cases else []
    return subjects


def _result(name: str, coverage: Coverage) -> CaseResult:
    data: dict[str, object] = {"runs": dict(coverage.verdicts), "events": dict(coverage.events)}
    if coverage.failure:
        result = coverage.failure[1]
        result.repeat, result.data = "", data
        return result
    reasons = list(coverage.own_failures)
    if not coverage.verdicts["pass"] + coverage.verdicts["fail"]:
        reasons = list(coverage.reasons) or ["no plan could be judged"]
    notes = [f"{count} plan(s) could not be judged: {reason}" for reason, count in coverage.reasons.most_common(3)]
    result = CaseResult(id=f"explore[{name}]", scenario="explore", verdict="unknown", reasons=reasons, data=data)
    return result if reasons else replace(result, verdict="pass", notes=notes)


def _say_coverage(covered: dict[str, Coverage], untried: list[str]) -> None:
    click.echo(f"\n\n{'Covered':<34}{'plans':>6}{'switches':>10}{'faults':>8}")
    for name, each in covered.items():
        click.echo(
            f"{name:<34}{each.verdicts.total():>6}{each.events['switches']:>10}{each.events['faults that fired']:>8}"
        )
    if untried:
        click.echo(f"Not reached: {', '.join(untried)}")
