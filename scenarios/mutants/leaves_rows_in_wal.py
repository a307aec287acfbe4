"""The gateway acknowledges a row that is only in the WAL, and keeps no copy of the message."""

from hermes_core.gateway.store import Store
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(Store, "merge", lambda self: True)
