"""A home that has lost its database is taken for a new one."""

from hermes_core.backups import archives, snapshots
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(snapshots, "why_missed", lambda home: None)
    replace(archives, "require_no_loss", lambda home, target, names: None)
