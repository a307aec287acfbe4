"""Options that several commands share."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from harness import backends
from harness.targets.choice import Choice

Command = Callable[..., Any]


def target_options(command: Command) -> Command:
    """Adds the options that choose a target, and passes them to the command as one `choice`."""

    @click.option("--target", metavar="T", help="reference (default), hermes, hermes==VERSION or a target file.")
    @click.option("--exe", metavar="PATH", help="Run this executable in the target's place.")
    @click.option("--checkout", metavar="DIR", help="Test this source tree, uncommitted changes included.")
    @click.option("--from", "from_ref", metavar="REF", help="With --checkout: the commit that `update` starts from.")
    @click.option("--python", metavar="PATH", help="With --checkout: an interpreter that has its dependencies.")
    @click.option("--mutant", "mutants", metavar="NAME", multiple=True, help="Put a known defect back. Repeatable.")
    @wraps(command)
    def with_choice(
        target: str | None,
        exe: str | None,
        checkout: str | None,
        from_ref: str | None,
        python: str | None,
        mutants: tuple[str, ...],
        **others: Any,
    ) -> Any:
        mutants = tuple(dict.fromkeys(name.lower() for name in mutants))
        choice = Choice(
            target=target or "reference", exe=exe, checkout=checkout, from_ref=from_ref, python=python, mutants=mutants
        )
        return command(choice=choice.anchored(), **others)

    return with_choice


def checked_minutes(context: click.Context, parameter: click.Parameter, value: float | None) -> float | None:
    if value is not None and not 0 < value <= 10**5:  # click's own range would let `nan` through.
        raise click.BadParameter("give a number above 0, and up to 100000")
    return value


def _choose_backend(context: click.Context, parameter: click.Parameter, name: str | None) -> None:
    if name:
        os.environ[backends.VARIABLE] = name
    backends.backend()


backend_option = click.option(
    "--backend",
    type=click.Choice(backends.NAMES, case_sensitive=False),
    callback=_choose_backend,
    expose_value=False,
    help="How to watch the target (default: trace on Linux, portable elsewhere).",
)
minutes_option = click.option(
    "--minutes", default=1.0, metavar="M", callback=checked_minutes, help="For how long (default: 1)."
)
seed_option = click.option(
    "--seed", type=int, default=0, metavar="N", help="Decides each world's content (default: 0)."
)
out_option = click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Write report.html, results.json, junit.xml and each failure's plan and history.",
)
histories_option = click.option("--keep-histories", is_flag=True, help="Save the history of a case that passes, too.")
tier_option = click.option(
    "--tier", type=click.Choice(["quick", "gate", "nightly"], case_sensitive=False), help="Which cases (default: gate)."
)
tag_option = click.option("--tag", "tags", metavar="T", multiple=True, help="Only scenarios with this tag. Repeatable.")
