"""A failed install is left as it is, and the next update calls it current because there is nothing to pull.

Incident: half-update-says-current.
"""

from hermes_core.updating import code
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(code, "roll_back", lambda pull, journal, *, packages: None)
    replace(code, "environment_is_behind", lambda folder, journal: False)
