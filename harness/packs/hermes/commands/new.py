"""`hermes-harness new`: a scenario to start from."""

from datetime import date

import click

from harness.errors import UsageError
from harness.packs.hermes.drafting.draft import TEMPLATES, draft, starter
from harness.packs.hermes.drafting.paste import read_report
from harness.packs.hermes.drafting.reading import read
from harness.targets.choice import Choice, target_file


@click.command(epilog="Example: hermes-harness new --from-report issue.md > incident.yaml")
@click.option(
    "--from-report", "report", metavar="FILE", help="A pasted issue, log or `hermes dump`; - is standard input."
)
@click.option(
    "--target", default="reference", metavar="T", help="Whose claims to recognise lines by. The default knows Hermes's."
)
def new(report: str | None, target: str) -> None:
    """Write a scenario to standard output: a short one to edit, or one drafted from a report."""
    if report is None:
        click.echo(starter(), nl=False)
        return
    wanted = [claim for claims in TEMPLATES.values() for claim in claims]
    reading = read(read_report(report), target_file(Choice(target=target).anchored().target), wanted)
    if not reading.claims:
        raise UsageError(
            f"{report}: nothing was recognised. Paste the program's own lines, or start from `hermes-harness new`."
        )
    click.echo(draft(reading, date.today()), nl=False)
