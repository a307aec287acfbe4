"""The gateway never notices that its database was replaced, and goes on saving to the file that has gone.

Incident: import-swaps-live-inode.
"""

from hermes_core.gateway import store
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(store.Store, "_has_same_files", lambda self: True)
