"""`providers[0].url` makes a section that is called `providers[0]`."""

from hermes_core import keys
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(keys, "steps", lambda settings, key: key.split("."))
