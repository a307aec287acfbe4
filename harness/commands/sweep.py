"""`hermes-harness sweep`: every fault of any command."""

import os
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import click

from harness.running.parallel_options import shard_option, workers_option
from harness.running.sweeping import ReportedSweep
from harness.sweep.options import Options
from harness.sweep.parallelism import Parallelism
from harness.sweep.printing import lines_of, printable
from harness.sweep_options import OPTIONS, Option
from harness.verdicts import exit_status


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
@click.option("--baseline", metavar="FILE", help="Known findings, which do not fail.")
@click.option("--write-baseline", metavar="FILE", help="Record this sweep's findings as known.")
@click.option("--name", metavar="NAME", help="What the baseline calls this sweep [the command].")
@click.option("--github", is_flag=True, help="In GitHub Actions, add annotations and a job summary.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
def sweep(workers: int, part: tuple[int, int] | None, github: bool, **given: Any) -> None:
    """Find the kills, power cuts, errors, signals and races after which COMMAND has lost or damaged data.

    COMMAND runs confined in a copy of DIR, which is its working directory and $HERMES_HOME. Each state is compared
    with DIR before the command and after a clean run.
    """
    summary = None
    if github:
        from harness.running.reporting import job_summary_file  # Only here, so that a sweep starts sooner.

        summary = job_summary_file()
    files = {name: given.pop(name) for name in ("name", "baseline", "write_baseline", "out")}
    reported = ReportedSweep(Options(**given), Parallelism(workers, part), **files)
    results = reported.run(shows_progress=True)
    try:
        reported.conclude(results)
    finally:
        # The results are printed even if a file cannot be written.
        _print([*lines_of(results), *map(printable, reported.remarks)])
    if summary:
        from harness.report.github import annotations, job_summary

        _print(annotations(results, reported.out))
        with summary.open("a", encoding="utf-8") as file:
            file.write(job_summary(results, reported.out))
    if results.is_interrupted:
        raise click.Abort
    sys.exit(exit_status(results.cases))


def _print(lines: Iterable[str]) -> None:
    try:
        for line in lines:
            click.echo(line)
    except BrokenPipeError:
        # A reader such as `head` has seen enough, which changes no verdict. Python would flush again at its exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
