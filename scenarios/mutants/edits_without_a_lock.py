"""Commands that change the config do not take turns, so the later save undoes the earlier one."""

from contextlib import nullcontext

from hermes_core import edits
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(edits, "locked", lambda home: nullcontext())
