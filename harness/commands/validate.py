"""`hermes-harness validate`: checks files without running anything."""

from pathlib import Path

import click

from harness.document import read_document
from harness.errors import UsageError
from harness.plans import job_from_file, read_plan
from harness.report.story import printable
from harness.running.baseline.file import load_baseline
from harness.scenario.library import find_scenarios
from harness.targets.choice import Choice, vocabulary
from harness.targets.load import load_target_file

_ANY_FORMAT = 10**9


@click.command(epilog="Example: hermes-harness validate my-incident.yaml")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--target", default="reference", metavar="T", help="The target whose verbs the scenarios use.")
def validate(files: tuple[str, ...], target: str) -> int:
    """Check scenarios, target files, plans and baselines. A mistake is given with its file, line and cause."""
    choice, status = Choice(target=target).anchored(), 0
    for name in files:
        try:
            click.echo(printable(f"{name}: ok, {_check(name, choice)}"))
        except UsageError as error:
            click.echo(printable(f"error: {error}"), err=True)
            status = 2
    return status


def _check(name: str, choice: Choice) -> str:
    path = Path(name)
    keys = read_document(path, what="scenario", newest_format=_ANY_FORMAT).keys() if path.is_file() else {}.keys()
    if "steps" not in keys and keys & {"verbs", "program", "extends"}:
        return f"a target with {len(load_target_file(path).verbs)} verb(s)"
    if "known" in keys:
        return f"a baseline with {len(load_baseline(path).entries)} entries"
    if "kind" in keys and "script" in keys:
        return f"a plan for {job_from_file(path, read_plan(path), lambda recorded: recorded).case.id}"
    found = find_scenarios([name], vocabulary(choice))
    if not found:
        raise UsageError(f"{name}: there is no scenario in this folder")
    return f"{sum(len(scenario.cases) for scenario in found)} case(s)"
