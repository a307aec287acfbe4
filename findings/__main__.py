"""`python -m findings`: replays the recipes."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path

import click

from findings import page, recipe, replaying
from findings.installing import installed
from findings.sandbox import Sandbox
from harness.errors import CannotJudge, UsageError
from harness.scratch import scratch_folder

_WAYS = {"sweep": replaying.swept, "real": replaying.reproduced, "confirm": replaying.confirmed}


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME[:WORK]]...")
@click.option("--sweep", is_flag=True, help="Sweep, and compare the alarms with the recipe's.")
@click.option("--real", is_flag=True, help="Show each harm with no harness: under strace, or on a full disk.")
@click.option("--confirm", is_flag=True, help="Cut the power in a virtual machine, where only that does the harm.")
@click.option("--quiet", is_flag=True, help="Print only the outcomes, as when no NAME is given.")
@click.option("--write-page", is_flag=True, help="Only rewrite the tables of docs/findings.md from the recipes.")
def main(names: tuple[str, ...], quiet: bool, write_page: bool, **chosen: bool) -> None:
    """Installs and replays the recipes named, or all; by default with --sweep and --real. NAME may be a .toml file.

    Exits 1 if a finding no longer shows or a new alarm does, and otherwise 3 if a recipe could not be run.
    """
    ways = [way for way in _WAYS if chosen[way]] or ["sweep", "real"]
    try:
        if write_page:
            page.PAGE.write_text(page.renewed())
            return
        selected = {name: _selected(name) for name in names or recipe.names()}
    except UsageError as error:
        raise click.UsageError(str(error)) from error
    say = click.echo if names and not quiet else lambda text: None
    outcomes = []
    for name, each in selected.items():
        started = time.monotonic()
        try:
            lines = list(_differences(each, ways, say))
            outcomes.append("differs" if lines else "ok")
        except (CannotJudge, OSError) as error:
            lines = [str(error)]
            outcomes.append("not run")
        click.echo("\n    ".join([f"{outcomes[-1]:8}{name} ({time.monotonic() - started:.0f} s)", *lines]))
    click.echo(f"{outcomes.count('ok')} of {len(outcomes)} as expected")
    sys.exit(1 if "differs" in outcomes else 3 if "not run" in outcomes else 0)


def _selected(text: str) -> recipe.Recipe:
    name, _, only = text.partition(":")
    whole = recipe.load(name)
    if not (work := [each for each in whole.work if only in ("", each.name)]):
        raise UsageError(f"{name} has no work {only}; it has {', '.join(each.name for each in whole.work)}")
    return whole.model_copy(update={"work": work})


def _differences(each: recipe.Recipe, ways: list[str], say: replaying.Say) -> Iterator[str]:
    with installed(each.install) as programs, scratch_folder() as scratch:
        sandbox = Sandbox(each, programs, scratch)
        for number, work in enumerate(each.work):
            say(f"== {each.program} {each.version}: {work.command}")
            for way in ways:
                found = _WAYS[way](sandbox, work, Path(scratch, f"{way}-{number}"), say)
                yield from (f"{work.name}: {line}" for line in found)


if __name__ == "__main__":
    main()
