"""`snapshot list` and `snapshot restore`."""

from argparse import Namespace

from hermes_core import edits, interruptions, terminal
from hermes_core.backups import restore, retention, snapshots
from hermes_core.errors import Failure
from hermes_core.home import Home


def list_all(home: Home, arguments: Namespace) -> int:
    stored = snapshots.stored(home)
    for snapshot in reversed(stored):
        contents = "with state.db" if "state.db" in snapshot.sizes else "without state.db"
        terminal.say(f"{snapshot.id}  {len(snapshot.sizes)} file(s), {contents}")
    if not stored:
        terminal.say("No snapshots found.")
    return 0


def restore_one(home: Home, arguments: Namespace) -> int:
    interruptions.note("Nothing was restored.")
    snapshot = snapshots.load(home, arguments.id)
    names = restore.restorable(home, snapshot.folder, list(snapshot.sizes))
    if not names:
        raise Failure(f"Snapshot {snapshot.id} has nothing to restore")
    with snapshots.locked(home), edits.locked(home):
        snapshots.verify(snapshot)
        kept = restore.put_back(home, snapshot.folder, names)
        terminal.say(f"✓ Restored state from: {snapshot.id} ({home.label})")
        if "state.db" not in names:
            terminal.say("⚠ That snapshot has no state.db, so the database was not restored")
        if kept:
            retention.prune(home, kept, spare=snapshot)
    return 0
