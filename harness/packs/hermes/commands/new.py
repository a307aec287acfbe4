"""`hermes-harness new`: a scenario to start from."""

import os
import time
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import click

from harness.backends import backend
from harness.errors import UsageError
from harness.packs.hermes.drafting import account
from harness.packs.hermes.drafting.draft import TEMPLATES, draft, starter
from harness.packs.hermes.drafting.from_home import scenario_like
from harness.packs.hermes.drafting.measuring import measure_homes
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
@click.option("--from-home", "home", metavar="DIR", help="A Hermes home, whose shape the scenario's world is to have.")
@click.option("--no-run", is_flag=True, help="Do not try a report's draft on the target.")
@target_options
@backend_option
def new(report: str | None, home: str | None, no_run: bool, choice: Choice) -> None:
    """Write a scenario to standard output: a short one to edit, one from a report, or one in a home like yours.

    A report's draft is run on the target, and standard error says whether the report's lines appeared.
    """
    if report is not None and home is not None:
        raise UsageError("give one of --from-report and --from-home")
    if report is not None:
        click.echo(_from_report(report, choice, runs=not no_run), nl=False)
    else:
        click.echo(starter() if home is None else _from_home(Path(os.path.expanduser(home)).absolute()), nl=False)


def _from_home(root: Path) -> str:
    homes = measure_homes(root, time.time())
    text, differences = scenario_like(homes, has_checkout=os.path.exists(root / "hermes-agent/.git"))
    _tell(f"The real home differs: {each}." for each in differences)
    return text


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
        names = ", ".join(dict.fromkeys(f"`hermes {each.name}`" for each in reading.commands[:10]))
        cause = f"{names} would never end, and any other draft would be about something else."
        cause = cause if names else "nothing was recognised. Paste the commands and the program's own lines."
        raise UsageError(f"{report}: {cause} Plain `hermes-harness new` gives a scenario to edit.")
    _tell(account.what_was_read(drafted))
    conclusion = account.NOT_RUN
    if runs and drafted.has_unlisted_commands and "confine a shell" not in backend().abilities:
        _tell(["This back end cannot confine the report's commands. Read the draft before you run it."])
    elif runs:
        resolve(choice)
        attempts = try_draft(drafted, choice, _show)
        _tell(account.what_appeared(drafted, attempts))
        conclusion = account.conclusion(drafted, attempts, choice)
    _tell([f"\n{conclusion}"])
    if runs and choice == Choice():
        _tell(["The reference is meant to have no fault. Name the report's release with --target hermes==VERSION."])
    return f"# {conclusion}\n{drafted.text}"
