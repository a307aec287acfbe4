"""`hermes-harness containers`: doctor in one container, and a writer in another."""

import shlex

import click

from harness.running.options import seed_option, target_options
from harness.running.reporting import Reporting, reporting_options
from harness.targets.choice import Choice
from harness.verdicts import Results


@click.command(epilog="Example: hermes-harness containers --mutant advises-fix-blindly")
@target_options
@seed_option
@reporting_options
def containers(choice: Choice, seed: int, reporting: Reporting) -> int:
    """Run doctor in one Docker container, beside a writer in another that shares its volume."""
    from harness.packs.hermes.containers.pair import run_pair

    result = run_pair(choice, seed)
    result.repeat = shlex.join(["hermes-harness", "containers", *choice.arguments(), "--seed", str(seed)])
    results = Results(target=choice.target, seed=seed, cases=[result], mutants=list(choice.mutants))
    return reporting.conclude(results, {})
