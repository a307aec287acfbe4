"""An update stops the gateways and never starts them again.

Incident: paused-gateway-never-resumed.
"""

from hermes_core.updating import gateways
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(gateways, "restart", lambda home, journal: None)
