"""Removes old snapshots, within one label only."""

from hermes_core import files, terminal
from hermes_core.backups import contents, snapshots
from hermes_core.backups.snapshots import Snapshot
from hermes_core.home import Home

KEEP = 20
KEEP_PRE_UPDATE = 3


def prune(home: Home, fresh: Snapshot, *, spare: Snapshot | None = None) -> None:
    """Removes surplus snapshots. Call it holding the backup lock, with a snapshot that has just been verified."""
    for snapshot in expired(home, fresh):
        if snapshot != spare:
            with files.removing(snapshot.folder):
                announce(home, snapshot)


def expired(home: Home, fresh: Snapshot) -> list[Snapshot]:
    keep = KEEP_PRE_UPDATE if fresh.label == "pre-update" else KEEP
    older = [one for one in snapshots.stored(home) if one.label == fresh.label and one.id != fresh.id]
    surplus = older[: max(0, len(older) - (keep - 1))]
    # A file that has since vanished from the home may have its last good copy in an old snapshot.
    return [one for one in surplus if all(name in fresh.sizes for name in one.sizes if name in contents.IRREPLACEABLE)]


def announce(home: Home, snapshot: Snapshot) -> None:
    terminal.say(f"→ Removed old snapshot: {snapshot.id} ({home.label})")
