"""`hermes-harness sweep`: every fault of any command."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from harness.errors import UsageError
from harness.running.spreading import shard_option, workers_option
from harness.sweep.options import Options
from harness.sweep.printing import lines_of
from harness.sweep.running import Interrupted, run
from harness.sweep.sharing import Sharing
from harness.sweep_options import OPTIONS, Option
from harness.verdicts import Results, exit_status


def _split(context: click.Context, parameter: click.Parameter, text: str) -> tuple[str, ...]:
    return tuple(word.strip() for word in text.split(","))


def _click_option(option: Option) -> Callable[..., Any]:
    flags = option.flag
    settings: dict[str, Any] = {"default": option.default, "metavar": option.usage.metavar, "help": option.usage.help}
    if option.value_type is bool:
        settings["is_flag"] = True
        if option.default is not False:
            flags = f"{option.flag}/{option.negative_flag}"
    elif option.is_comma_separated:
        settings.update(default=",".join(option.default), callback=_split, show_default=True)
    elif option.takes_many:
        settings.update(multiple=True, help=f"{option.usage.help} Repeatable.")
    else:
        settings["type"] = click.Choice(option.choices) if option.choices else option.value_type
        settings["show_default"] = True
    return click.option(flags, **settings)


def _declared_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(OPTIONS.values()):
        function = _click_option(option)(function)
    return function


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  hermes-harness sweep --home notes --disk posix -- sed -i s/draft/final/ todo.txt",
)
@click.option("--home", required=True, metavar="DIR", help="The folder that holds the state. It is never changed.")
@_declared_options
@workers_option(per_core=1, help="States to judge at once [one a core].")
@shard_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write reports and plans.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
def sweep(out: Path | None, workers: int, part: tuple[int, int] | None, **given: Any) -> None:
    """Find the kills, power cuts, errors, signals and races after which COMMAND has lost or damaged data.

    COMMAND runs confined in a copy of DIR, which is its working directory and $HERMES_HOME. Each state is compared
    with DIR before the command and after a clean run.
    """
    options = Options(**given).checked()
    sharing = Sharing(workers, part).checked()
    if out and out.resolve().is_relative_to(options.home):
        raise UsageError(f"--out {out} is inside --home, which a sweep never changes")
    if out:
        from harness.report import files  # Only here, so that a sweep with no reports starts sooner.

        files.prepare_folder(out)
    try:
        results = run(options, sharing, shows_progress=True, out=out)
    except Interrupted as interruption:
        results = interruption.results
    try:
        if out:
            failed = [case for case in results.cases if case.verdict == "fail"]
            files.write_results(
                results,
                out,
                {case.id: options.for_case(case.cell["fault"], case.data.get("order")).plan() for case in failed},
            )
    finally:
        _print(results)  # A file that cannot be written must not cost the user the run.
    if results.is_interrupted:
        raise click.Abort
    sys.exit(exit_status(results.cases))


def _print(results: Results) -> None:
    try:
        for line in lines_of(results):
            click.echo(line)
    except BrokenPipeError:
        # A reader such as `head` has seen enough, which changes no verdict. Python would flush again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
