"""An interrupted command does not say how far it got."""

from hermes_core import interruptions
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(interruptions, "note", lambda text: None)
