"""A gateway that a supervisor brought back in the middle of an update is left on the old code."""

from hermes_core.gateway import records
from hermes_core.updating import gateways
from scenarios.mutants._patching import replace


def apply() -> None:
    restart = gateways.restart
    replace(gateways, "restart", lambda home, journal: None if records.find(home) else restart(home, journal))
