"""`hermes-harness replay`: repeats one saved run, and judges it afresh."""

import shlex
from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from harness.plans import job_from_file, read_plan
from harness.runner import run_job
from harness.running.options import backend_option, histories_option, target_options
from harness.running.reporting import Reporting, reporting_options
from harness.targets.choice import Choice, resolve
from harness.verdicts import Results

_CHOOSING = ("target", "exe", "checkout", "mutants")


@click.command(epilog="Example: hermes-harness replay results/plans/explore-1.json --target reference")
@click.argument("plan", type=click.Path(path_type=Path))
@target_options
@backend_option
@histories_option
@reporting_options
@click.pass_context
def replay(context: click.Context, plan: Path, choice: Choice, keep_histories: bool, reporting: Reporting) -> int:
    """Repeat the run that PLAN records.

    A plan records its target and mutants. Giving --target or --mutant replaces both, so that one plan shows the bug
    and then the fix.
    """
    document = read_plan(plan)
    if document.get("kind") == "sweep":
        from harness import sweep

        results = sweep.replay(document, shows_progress=True)
        return reporting.conclude(results, {case.id: document for case in results.cases})
    given = {name for name in _CHOOSING if context.get_parameter_source(name) is ParameterSource.COMMANDLINE}

    def choose(recorded: Choice) -> Choice:
        # Another build of the same program is still called, and read, by the plan's target file.
        keeps_target = not given & {"target", "mutants"}
        return recorded if not given else replace(choice, target=recorded.target) if keeps_target else choice

    job = job_from_file(plan, document, choose)
    resolve(job.choice)
    result = run_job(job, forgiving=True, keep_history=keep_histories)
    result.repeat = shlex.join(["hermes-harness", "replay", str(plan), *(job.choice.arguments() if given else ())])
    results = Results(target=job.choice.target, seed=job.seed, cases=[result], mutants=list(job.choice.mutants))
    return reporting.conclude(results, {job.case.id: job.plan()})
