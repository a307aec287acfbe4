"""`-p default` counts as no choice, so the command works on whichever profile is implied."""

from hermes_core import home
from scenarios.mutants._patching import replace


def apply() -> None:
    select = home.select
    replace(home, "select", lambda profile: select(None if profile == home.DEFAULT else profile))
