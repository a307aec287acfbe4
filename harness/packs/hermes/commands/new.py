"""`hermes-harness new`: a scenario to start from."""

from collections.abc import Iterable
from datetime import date

import click

from harness.errors import UsageError
from harness.packs.hermes.drafting import account
from harness.packs.hermes.drafting.draft import TEMPLATES, draft, starter
from harness.packs.hermes.drafting.paste import read_report
from harness.packs.hermes.drafting.reading import read
from harness.packs.hermes.drafting.trial import Attempt, try_draft
from harness.report.story import printable
from harness.running.options import backend_option, target_options
from harness.targets.choice import Choice, resolve, target_file


@click.command(epilog="Example: hermes-harness new --from-report issue.md --target hermes > incident.yaml")
@click.option(
    "--from-report", "report", metavar="FILE", help="A pasted issue, log or `hermes dump`; - is standard input."
)
@click.option("--no-run", is_flag=True, help="Do not try a report's draft on the target.")
@target_options
@backend_option
def new(report: str | None, no_run: bool, choice: Choice) -> None:
    """Write a scenario to standard output: a short one to edit, or one drafted from a report.

    A report's draft is run on the target, and standard error says whether the report's lines appeared.
    """
    click.echo(starter() if report is None else _from_report(report, choice, runs=not no_run), nl=False)


def _tell(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo("\n".join(map(printable, line.split("\n"))), err=True)


def _show(attempt: Attempt) -> None:
    result = attempt.result
    found = dict.fromkeys([*(f"{each.kind} ({each.cause})" for each in result.violations), *result.reasons[:1]])
    _tell([f"{'Ran':<10}{result.id}: {', '.join([result.verdict, *found])}"])


def _from_report(report: str, choice: Choice, *, runs: bool) -> str:
    target = target_file(choice.target)
    reading = read(read_report(report), target, [claim for claims in TEMPLATES.values() for claim in claims])
    _tell(account.pointers(reading, choice))
    drafted = draft(reading, date.today(), target)
    if drafted is None:
        names = ", ".join(dict.fromkeys(f"`hermes {each.words}`" for each in reading.commands[:10]))
        cause = f"the target cannot run {names}, and any draft would be about something else."
        cause = cause if names else "nothing was recognised. Paste the commands and the program's own lines."
        raise UsageError(f"{report}: {cause} Plain `hermes-harness new` gives a scenario to edit.")
    _tell(account.what_was_read(drafted))
    conclusion = account.NOT_RUN
    if runs:
        resolve(choice)
        attempts = try_draft(drafted, choice, _show)
        _tell(account.what_appeared(drafted, attempts))
        conclusion = account.conclusion(drafted, attempts, choice)
    _tell([f"\n{conclusion}"])
    if runs and choice == Choice():
        _tell(["The reference is meant to have no fault. Name the report's release with --target hermes==VERSION."])
    return f"# {conclusion}\n{drafted.text}"
