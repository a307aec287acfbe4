"""The options `-n` and `--shard`. They are apart from the others so that a sweep need not import the targets."""

import os
import re
from collections.abc import Callable
from typing import Any

import click


def workers_option(*, per_core: int = 2, help: str = "Cases to run at once (default: auto).") -> Callable[..., Any]:
    """Returns the `-n` option. The default is two a core, since cases spend much of their time waiting."""

    def count(context: click.Context, parameter: click.Parameter, value: str) -> int:
        if value.lower() == "auto":
            return min(
                per_core * len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1, 32
            )
        if not value.isdecimal() or int(value) > 256:
            raise click.BadParameter("give a number up to 256, or auto")
        return int(value)

    return click.option("-n", "workers", default="auto", metavar="WORKERS", callback=count, help=help)


def _shard(context: click.Context, parameter: click.Parameter, value: str | None) -> tuple[int, int] | None:
    if value is None:
        return None
    match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", value)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise click.BadParameter(f"{value!r} is not I/N with I from 1 to N, such as 1/4")
    return int(match[1]), int(match[2])


shard_option = click.option(
    "--shard", "part", metavar="I/N", callback=_shard, help="Do the Ith of N parts. See `merge`."
)
