"""A setting is changed in a section that other keys share."""

from hermes_core import aliases
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(aliases, "unshared", lambda settings, parent, step: parent[step])
