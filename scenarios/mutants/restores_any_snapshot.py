"""The restore after an update copies the newest snapshot of any age over the live file, and keeps nothing.

Incident: locked-header-stale-restore.
"""

from contextlib import suppress

from hermes_core.backups import snapshots
from hermes_core.backups.snapshots import Snapshot
from hermes_core.home import Home
from hermes_core.updating import database_check
from scenarios.mutants._patching import overwrite, remove_sidecars, replace


def choose_snapshot(home: Home, taken: Snapshot | None) -> Snapshot | None:
    return snapshots.newest_good(home)


def restore_database(home: Home, snapshot: Snapshot) -> None:
    with suppress(OSError):
        remove_sidecars(home.database)
    overwrite(snapshot.folder / "state.db", home.database)


def apply() -> None:
    replace(database_check, "choose_snapshot", choose_snapshot)
    replace(database_check, "restore_database", restore_database)
