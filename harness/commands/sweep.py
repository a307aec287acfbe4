"""`hermes-harness sweep`: every kill, power cut and I/O error of any command."""

import sys
from pathlib import Path
from typing import Any

import click

from harness.disks import DISKS
from harness.errors import UsageError
from harness.running.spreading import shard_option, workers_option
from harness.sweep.options import FAULTS, LIMITS, TIMEOUT_SECONDS, Options
from harness.sweep.printing import lines_of
from harness.sweep.running import run
from harness.sweep.sharing import Sharing
from harness.verdicts import exit_status

_LIMITS = ", ".join(f"{limit:,} for {fault}" for fault, limit in LIMITS.items())


@click.command(
    context_settings={"allow_interspersed_args": False},
    epilog="\b\nExample:\n  hermes-harness sweep --home notes --disk posix -- sed -i s/draft/final/ todo.txt",
)
@click.option("--home", required=True, metavar="DIR", help="The folder that holds the state. It is never changed.")
@click.option("--faults", default=",".join(FAULTS), show_default=True, metavar="LIST", help="The faults to sweep.")
@click.option("--disk", type=click.Choice(DISKS), default="ext4", help="What a power cut may lose [ext4].")
@click.option("--durable", is_flag=True, help="Finished work must also survive a power cut after the exit.")
@click.option("--recover", metavar="CMD", help="A shell command to run on each state before it is judged.")
@click.option("--check", metavar="CMD", help="A shell command that judges each state instead: 0 means good.")
@click.option("--view", metavar="CMD", help="A shell command that prints the records to judge, as KEY<tab>VALUE lines.")
@click.option("--ack", metavar="REGEX", help="A printed line that matches promises its group's text, or all the work.")
@click.option("--atomic", is_flag=True, help="Every state must equal the one before or the one after, as a whole.")
@click.option("--rerun", is_flag=True, help="On every state, COMMAND must succeed again and complete the work.")
@click.option("--serve", metavar="CMD", help="A server that owns the home. COMMAND is its client.")
@click.option("--ready", metavar="CMD", help="A shell command that exits 0 once the server is up.")
@click.option("--ignore", multiple=True, metavar="GLOB", help="Paths that are not judged. Repeatable.")
@click.option("--env", multiple=True, metavar="NAME=VALUE", help="A variable, like 'HOME=$HERMES_HOME'. Repeatable.")
@click.option("--seed", type=int, default=0, metavar="N", help="Picks the sample, where there are too many states.")
@click.option("--limit", type=int, metavar="N", help=f"Sample past this many [{_LIMITS}].")
@click.option("--timeout", default=TIMEOUT_SECONDS, metavar="S", help=f"Seconds for one run [{TIMEOUT_SECONDS:g}].")
@workers_option(per_core=1, help="States to judge at once [one a core].")
@shard_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Write reports and plans.")
@click.argument("command", nargs=-1, type=click.UNPROCESSED, metavar="-- COMMAND...")
def sweep(faults: str, out: Path | None, workers: int, part: tuple[int, int] | None, **given: Any) -> None:
    """Find the kills, power cuts and I/O errors after which COMMAND has lost or damaged data.

    COMMAND runs confined in a copy of DIR, which is its working directory and $HERMES_HOME. Each state is compared
    with DIR before the command and after a clean run.
    """
    options = Options(faults=tuple(fault.strip() for fault in faults.split(",")), **given).checked()
    sharing = Sharing(workers, part).checked()
    if out and out.resolve().is_relative_to(options.home):
        raise UsageError(f"--out {out} is inside --home, which a sweep never changes")
    if out:
        from harness.report import files  # Only here, so that a sweep with no reports starts sooner.

        files.prepare_folder(out)
    results = run(options, sharing)
    for line in lines_of(results):
        click.echo(line)
    if out:
        failed = [case for case in results.cases if case.verdict == "fail"]
        files.write_results(results, out, {case.id: options.only(case.cell["fault"]).plan() for case in failed})
    sys.exit(exit_status(results.cases))
