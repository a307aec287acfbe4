"""`hermes-harness run`: plays scenarios against a target."""

import re
from contextlib import ExitStack
from functools import partial

import click

from harness import backends
from harness.errors import UsageError
from harness.plans import Job
from harness.report.terminal import console, progress
from harness.running.baseline.matching import IsRetired
from harness.running.options import (
    backend_option,
    histories_option,
    seed_option,
    tag_option,
    target_options,
    tier_option,
)
from harness.running.parallel_options import shard_option, workers_option
from harness.running.reporting import Reporting, reporting_options
from harness.running.shards import take_shard
from harness.running.suite.items import Task
from harness.running.suite.session import run_tasks
from harness.scenario.library import choose_cases, find_scenarios
from harness.scenario.model import Scenario, Tier
from harness.targets.choice import Choice, resolve, vocabulary
from harness.verdicts import CaseResult, Results


def _machines(context: click.Context, parameter: click.Parameter, specs: tuple[str, ...]) -> tuple[str, ...]:
    for spec in specs:
        # execnet's socket server runs whatever any client sends it, so it is not offered.
        if not re.match(r"([1-9]\d{0,2}\*)?(ssh=[^/]|popen($|//))", spec):
            raise click.BadParameter(f"{spec!r} is not like ssh=HOST//python=PATH, 4*ssh=HOST//python=PATH or popen")
    return specs


@click.command(epilog="Example: hermes-harness run 'large-wal-live-writer[holder=reading]' --target hermes==0.19.0")
@click.argument("scenarios", metavar="[SCENARIO]...", nargs=-1)
@tier_option
@tag_option
@target_options
@seed_option
@workers_option()
@shard_option
@click.option("--tx", "machines", metavar="SPEC", multiple=True, callback=_machines, help="A worker, such as ssh=HOST.")
@click.option("--docker", is_flag=True, help="Run the cases in a container, with no network.")
@backend_option
@histories_option
@reporting_options
def run(
    scenarios: tuple[str, ...],
    tier: Tier | None,
    tags: tuple[str, ...],
    choice: Choice,
    seed: int,
    workers: int,
    part: tuple[int, int] | None,
    machines: tuple[str, ...],
    docker: bool,
    keep_histories: bool,
    reporting: Reporting,
) -> int:
    """Run scenarios: library names, files or folders. With none, run the library.

    NAME[AXIS=VALUE,...] runs only those cells of the matrix.
    """
    if docker and machines:
        raise UsageError("--docker and --tx each say where the cases run; give one of them")
    if (docker or any("ssh=" in spec for spec in machines)) and "portable" in backends.arguments():
        raise UsageError("--backend portable runs cases on this machine, so it cannot go with --docker or --tx ssh")
    found = find_scenarios(scenarios, vocabulary(choice))
    cases = choose_cases(found, tier=tier, named=bool(scenarios), tags=tags)
    cases, shard = take_shard(cases, *part) if part else (cases, None)
    jobs = [Job(case=case, choice=choice, seed=seed) for case in cases]
    plans = {job.case.id: job.plan() for job in jobs}
    results = Results(target=choice.target, seed=seed, cases=[], mutants=list(choice.mutants), shard=shard)
    with ExitStack() as stack:
        if docker:
            from harness.running.containers.engine import engine_for

            play = partial(stack.enter_context(engine_for(choice)).run_tasks)
        else:
            resolve(choice)  # This finds bad usage, and installs a release once, before any worker starts.
            play = partial(run_tasks, machines=machines)
        keep = stack.enter_context(reporting.collecting(results, plans))
        advance = stack.enter_context(progress(console(), len(jobs)))
        tasks = [Task(job.case.id, [job], keep_history=keep_histories) for job in jobs]

        def finish(task: Task, result: CaseResult) -> None:
            if docker:
                result.repeat += " --docker"
            keep(result)
            advance(reporting.marked(result, seed))

        results.cases = play(tasks, workers=workers, on_result=finish)
    whole = [] if any("[" in name for name in scenarios) else found
    return reporting.conclude(results, plans, _retired_from(whole))


def _retired_from(found: list[Scenario]) -> IsRetired:
    names = {scenario.header.name for scenario in found}
    ids = {case.id for scenario in found for case in scenario.cases}
    return lambda case_id: case_id.partition("[")[0] in names and case_id not in ids
