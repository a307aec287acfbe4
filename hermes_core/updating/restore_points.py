"""The snapshots that an update takes before it changes anything."""

from hermes_core import terminal
from hermes_core.backups import retention, snapshots
from hermes_core.backups.snapshots import Snapshot
from hermes_core.errors import Failure, cause
from hermes_core.home import Home


def take_all(homes: list[Home]) -> dict[Home, Snapshot]:
    """Takes a snapshot of every profile, since all share the code, before it is known whether there is anything to
    pull.
    """
    taken = {}
    for home in homes:
        try:
            if snapshot := take(home):
                taken[home] = snapshot
        except (Failure, OSError) as error:
            raise Failure(
                f"Pre-update snapshot failed: {cause(error)}. The update was not started. "
                f"For a diagnosis, run `{home.command('doctor')}`."
            ) from error
    return taken


def take(home: Home) -> Snapshot | None:
    with snapshots.locked(home):
        snapshot = snapshots.take(home, "pre-update")
        if snapshot is None:
            terminal.say(f"→ No state files found to snapshot ({home.label})")
        else:
            terminal.say(f"◆ Pre-update snapshot: {snapshot.id} ({home.label})")
            retention.prune(home, snapshot)
    return snapshot
