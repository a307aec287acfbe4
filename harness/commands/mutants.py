"""`hermes-harness mutants`: proves that the scenarios can fail."""

from collections.abc import Iterator
from pathlib import Path

import click

from harness.backends import backend
from harness.plans import Job
from harness.report.files import prepare_folder, write_results
from harness.report.story import printable, story
from harness.report.terminal import console, progress
from harness.running.options import backend_option, out_option, seed_option
from harness.running.parallel_options import workers_option
from harness.running.suite.items import Task
from harness.running.suite.session import run_tasks
from harness.scenario.library import find_scenarios
from harness.scenario.model import Scenario
from harness.targets.choice import Choice, resolve, target_file, vocabulary
from harness.verdicts import CaseResult, Results


@click.command(epilog="Example: hermes-harness mutants noop-update-stale-snapshot")
@click.argument("scenarios", metavar="[SCENARIO]...", nargs=-1)
@seed_option
@workers_option()
@backend_option
@out_option
def mutants(scenarios: tuple[str, ...], seed: int, workers: int, out: Path | None) -> int:
    """Run each scenario on the mutants that it says it catches, and exit 1 if one survives.

    With no scenario named, also exit 1 if a mutant, a scenario or a claim is never shown to fail.
    """
    found = find_scenarios(scenarios, vocabulary(Choice()))
    resolve(Choice())
    if out:
        prepare_folder(out)
    tasks, terminal = [task for scenario in found for task in _hunts(scenario, seed)], console()
    with progress(terminal, len(tasks)) as advance:
        results = run_tasks(tasks, workers=workers, on_result=lambda _, result: advance(result))
    hunts = list(zip(tasks, results, strict=True))
    # The tracer lacks nothing, so under it a case that does not apply is a mistake in the scenario.
    skipped = [hunt for hunt in hunts if hunt[1].verdict == "not-applicable" and backend().name != "trace"]
    hunts = [hunt for hunt in hunts if hunt not in skipped]
    survivors = [(task, result) for task, result in hunts if not task.is_satisfied_by(result)]
    for task, result in skipped:
        terminal.print(printable(f"skipped   {task.name}: {result.reasons[0]}"))
    for task, result in hunts:
        kinds = ", ".join(sorted({violation.kind for violation in result.violations}))
        terminal.print(
            printable(f"caught    {task.name}: {kinds}" if task.is_satisfied_by(result) else f"SURVIVED  {task.name}")
        )
    for task, result in survivors:
        wanted = f"; it should find {', '.join(task.finds)}" if task.finds else ""
        terminal.print(printable(f"\nSURVIVED  {task.name}{wanted}\n{result.verdict}: {result.id}\n{story(result)}"))
    gaps = [] if scenarios or skipped else list(_gaps(found, results))
    for gap in gaps:
        terminal.print(gap)
    counts = f"{len(hunts) - len(survivors)} caught, {len(survivors)} survived"
    terminal.print(f"\n{counts}" + (f", {len(skipped)} not applicable" if skipped else ""), style="bold")
    if out:
        _write(tasks, results, seed, out)
    if gaps or any(result.verdict != "unknown" for _, result in survivors):
        return 1
    return 3 if survivors or not hunts else 0


def _hunts(scenario: Scenario, seed: int) -> Iterator[Task]:
    for catch in scenario.header.catches:
        cases = [case for case in scenario.cases if case.is_in(catch.where)]
        jobs = [Job(case=case, choice=Choice(mutants=catch.mutants), seed=seed) for case in cases]
        jobs.sort(key=lambda job: job.case.tier == "nightly")
        if jobs:  # The cells that the user has named may leave it none.
            yield Task(f"{' + '.join(catch.mutants)} by {scenario.header.name}", jobs, catch.finds)


def _gaps(found: list[Scenario], results: list[CaseResult]) -> Iterator[str]:
    listed = {name for scenario in found for catch in scenario.header.catches for name in catch.mutants}
    violations = (violation for result in results for violation in result.violations)
    tripped = {violation.cause for violation in violations if violation.kind in ("false-claim", "bad-advice")}
    known = vocabulary(Choice()).mutants
    yield from (f"UNPROVED  no scenario catches the mutant {name}" for name in known if name not in listed)
    yield from (
        f"UNPROVED  the scenario {each.header.name} lists no mutant" for each in found if not each.header.catches
    )
    for name, claim in target_file("reference").claims.items():
        if (claim.fact or claim.advice or claim.counts) and name not in tripped:
            yield f"UNPROVED  no mutant trips the claim {name}"


def _write(tasks: list[Task], results: list[CaseResult], seed: int, out: Path) -> None:
    plans = {}
    for number, (task, result) in enumerate(zip(tasks, results, strict=True), 1):
        job = next(job for job in task.jobs if job.case.id == result.id)
        result.id = f"{number}. {task.name}"
        plans[result.id] = job.plan()
    write_results(Results(target="reference", seed=seed, cases=results), out, plans)
