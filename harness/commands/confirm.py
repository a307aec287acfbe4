"""`hermes-harness confirm`: shows a power-cut finding on a real kernel."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import click

from harness.disks import FILE_SYSTEMS
from harness.errors import UsageError
from harness.plans import read_plan
from harness.state.wording import counted
from harness.sweep.disk.folder import StateFolder
from harness.sweep.kernel import confirming
from harness.sweep.options import from_plan
from harness.sweep.printing import printable


@click.command(epilog="Example: hermes-harness confirm results/plans/sweep-power-*.json")
@click.argument("plan", type=click.Path(path_type=Path))
@click.option("--disk", type=click.Choice(FILE_SYSTEMS), help="The file system [the plan's; all three for posix].")
@click.option("--trials", type=click.IntRange(min=1), default=10, metavar="N", help="Runs on each, at most [10].")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="Keep each damaged home in a folder here.")
def confirm(plan: Path, disk: str | None, trials: int, out: Path | None) -> int:
    """Run the command of a power-cut finding on a real file system, in a virtual machine, and cut the power.

    PLAN is one that `sweep --out` has written. Exits 1 if a damaged state showed, and otherwise 3: trials cannot
    show that a program is safe.
    """
    document = read_plan(plan)
    if document.get("kind") != "sweep":
        raise UsageError(f"{plan} is not the plan of a `hermes-harness sweep`")
    options = from_plan(document).checked()
    if "power" not in options.faults:
        raise UsageError(f"{plan} is about {' and '.join(options.faults)}, not power cuts; `replay` repeats it")
    file_systems: list[str] = [disk] if disk else [name for name in FILE_SYSTEMS if options.disk in (name, "posix")]
    if out:
        _prepare(out, file_systems, options.home)
    found = confirming.confirm(options, file_systems, trials, partial(click.echo, err=True))
    for each in found:
        for line in _lines(each):
            click.echo(printable(line))
        if out and each.damaged:
            StateFolder(out / each.file_system).materialize(each.damaged.tree)
            click.echo(f"  The damaged home is in {out / each.file_system}.")
    return 1 if any(each.damaged for each in found) else 3


def _prepare(out: Path, file_systems: list[str], home: str) -> None:
    if out.resolve().is_relative_to(home):
        raise UsageError(f"--out {out} is inside the plan's home, which is never changed")
    for folder in (out / name for name in file_systems):
        if folder.exists() or folder.is_symlink():
            raise UsageError(f"--out: {folder} is in the way")
    out.mkdir(parents=True, exist_ok=True)


def _lines(found: confirming.Confirmation) -> Iterator[str]:
    place = f"{found.file_system}, Linux {found.kernel_version}"
    if not found.damaged:
        tried = f"{counted(found.states, 'state')} from {counted(found.trials, 'trial')}"
        yield f"UNKNOWN {place}: no damage showed in {tried}, which does not make the command safe"
        yield from (f"        {doubt}" for doubt in found.doubts)
        return
    yield f"FAIL    {place}: confirmed in trial {found.trials}, by a power cut {found.damaged.when}"
    for problem in found.damaged.problems:
        yield f"  {problem.kind}: {problem.sentence('a power cut')}"
        yield from (f"    {line}" for line in problem.details)
