"""No check looks at anything: every database and copy is sound, and every provider is there."""

from hermes_core.database import copying, health
from hermes_core.database.health import State, Verdict
from hermes_core.plugins import providers
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(health, "examine", lambda path: Verdict(State.OK, sessions=0))
    replace(copying, "verify", lambda copy: None)
    replace(providers, "locate", lambda home, name, settings: providers.Found.BUNDLED)
