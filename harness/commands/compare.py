"""`hermes-harness compare`: one commit against the one before it."""

import shlex
from functools import partial
from pathlib import Path

import click

from harness.compare import running
from harness.compare.versions import prepare
from harness.running.options import checked_minutes, out_option, seed_option
from harness.running.parallel_options import workers_option
from harness.running.reporting import Reporting
from harness.verdicts import Results

_MINUTES = f"For how long (default: {running.WARM_MINUTES}, or {running.COLD_MINUTES} with an empty cache)."


@click.command(epilog="Example: hermes-harness compare --checkout . --base origin/main")
@click.option("--checkout", required=True, type=Path, metavar="DIR", help="The source tree, with uncommitted changes.")
@click.option("--base", required=True, metavar="REF", help="The branch or commit that it would be merged into.")
@click.option("--target", metavar="T", help="A target file (default: a pack's, or else the project's own script).")
@click.option("--python", type=Path, metavar="PATH", help="An interpreter that has the tree's dependencies.")
@click.option("--minutes", type=float, metavar="M", callback=checked_minutes, help=_MINUTES)
@seed_option
@workers_option(per_core=1, help="Commands to run at once [one a core].")
@out_option
@click.option("--github", is_flag=True, help="In GitHub Actions, add annotations and a job summary.")
def compare(
    checkout: Path,
    base: str,
    target: str | None,
    python: Path | None,
    minutes: float | None,
    seed: int,
    workers: int,
    out: Path | None,
    github: bool,
) -> int:
    """Find what a change does to users' data that the commit before it does not.

    Both commits run the same commands on the same homes. The commands are discovered from the program's --help.
    """
    reporting = Reporting.begin(out=out, baseline=None, write_baseline=None, github=github)
    versions = prepare(checkout, base, target, python)
    tell = partial(click.echo, err=True)
    case = running.compare(versions, running.Settings(minutes=minutes, workers=workers, seed=seed, out=out, tell=tell))
    given = {"--checkout": checkout, "--base": base, "--target": target, "--python": python}
    case.repeat = shlex.join(
        ["hermes-harness", "compare", *(str(x) for pair in given.items() if pair[1] for x in pair)]
    )
    return reporting.conclude(Results(target=versions.new.target.file.name, seed=seed, cases=[case]), {})
