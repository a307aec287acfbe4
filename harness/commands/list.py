"""`hermes-harness list`: what there is to run."""

import ast

import click

from harness.report.story import printable
from harness.running.options import tag_option, tier_option
from harness.scenario.library import choose_cases, find_scenarios, mutant_files
from harness.scenario.model import Tier
from harness.targets.choice import Choice, vocabulary


@click.command("list", epilog="Example: hermes-harness list --cases --tier quick")
@click.argument("scenarios", metavar="[SCENARIO]...", nargs=-1)
@tier_option
@tag_option
@click.option("--target", default="reference", metavar="T", help="The target whose library to list.")
@click.option("--cases", "show_cases", is_flag=True, help="List the id of each case.")
@click.option("--mutants", "show_mutants", is_flag=True, help="List the mutants.")
def list_scenarios(
    scenarios: tuple[str, ...],
    tier: Tier | None,
    tags: tuple[str, ...],
    target: str,
    show_cases: bool,
    show_mutants: bool,
) -> None:
    """List the scenarios, with how many cases each has."""
    names = vocabulary(Choice(target=target).anchored())
    if show_mutants:
        for name, path in mutant_files(names.library).items():
            source = path.read_bytes()  # It is read and not imported, since a mutant imports its program.
            click.echo(f"{name:<30} {(ast.get_docstring(ast.parse(source)) or '').partition(chr(10))[0]}")
        return
    for scenario in find_scenarios(scenarios, names):
        cases, header = (
            choose_cases([scenario], tier=tier, named=not show_cases or bool(scenarios), tags=tags),
            scenario.header,
        )
        if show_cases:
            click.echo("".join(printable(f"{case.id}\n") for case in cases), nl=False)
        elif cases:
            click.echo(printable(f"{header.name:<34} {len(cases):>3}  [{', '.join(header.tags)}]  {header.about}"))
