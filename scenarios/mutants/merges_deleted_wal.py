"""As it stops, the gateway merges its deleted WAL, and removes the new one that has taken the name."""

from hermes_core.gateway.store import Store
from scenarios.mutants._patching import replace


def close(self: Store) -> bool:
    self._bystander.close()
    self._connection.close()
    return True


def apply() -> None:
    replace(Store, "close", close)
