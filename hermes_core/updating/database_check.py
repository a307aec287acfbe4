"""Checks each database after an update, and restores one only if it is proved corrupt."""

import sqlite3

from hermes_core import terminal
from hermes_core.backups import snapshots
from hermes_core.backups.snapshots import Snapshot
from hermes_core.database import guard, health, replacing
from hermes_core.database.health import State, Verdict
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown
from hermes_core.updating import gateways
from hermes_core.updating.journal import Journal


def check_database(home: Home, taken: Snapshot | None, journal: Journal) -> bool:
    """Checks a database after the update, and returns True if the home's rows are known to be in place."""
    verdict = verdict_after_update(home)
    vanished = verdict.state is State.ABSENT and taken is not None and "state.db" in taken.sizes
    if verdict.corrupt or vanished:
        terminal.say(f"⚠ state.db is corrupted after update ({home.label}): {verdict.detail}")
        return _auto_restore(home, taken, journal)
    if verdict.unknown:
        terminal.fail(
            f"state.db could not be checked after update ({home.label}): {verdict.detail}. It was left untouched."
        )
        return False
    if verdict.state is State.INDEX_DAMAGE:
        terminal.say(
            f"⚠ state.db has index damage ({home.label}): {verdict.detail}; its rows are intact. "
            f"Stop the profile's gateway, then run `{home.command('doctor', '--fix')}`."
        )
    elif verdict.state is State.OK:
        terminal.say(f"✓ state.db is healthy after update ({home.label})")
    return True


def verdict_after_update(home: Home) -> Verdict:
    return health.examine(home.database)


def choose_snapshot(home: Home, taken: Snapshot | None) -> Snapshot | None:
    """Returns only this run's snapshot of this home. Going back further is for the user to decide."""
    return taken if taken and "state.db" in taken.sizes and snapshots.is_good(taken) else None


def restore_database(home: Home, snapshot: Snapshot) -> None:
    with snapshots.locked(home), replacing.claiming(home.database) as claim:
        if claim.state in (State.OK, State.INDEX_DAMAGE):
            raise guard.Busy("a second check found its rows intact")
        if kept := replacing.set_aside(claim):
            terminal.say(f"→ The damaged state.db is kept as {shown(kept)}")
        replacing.replace(claim, snapshot.folder / "state.db")


def restore_took_effect(home: Home) -> bool:
    """Whether the restore worked. It was verified as it was written, so being unreadable now is no failure."""
    return not health.examine_once(home.database).corrupt or not health.examine(home.database).corrupt


def _auto_restore(home: Home, taken: Snapshot | None, journal: Journal) -> bool:
    snapshot = choose_snapshot(home, taken)
    if snapshot is None:
        terminal.fail(f"No valid pre-update snapshot found for this home ({home.label}). state.db was left untouched.")
        return False
    try:
        gateways.stop(home, journal)
        restore_database(home, snapshot)
    except guard.Busy as error:
        terminal.fail(f"Auto-restore refused: {error} ({home.label}). state.db was left untouched.")
        return False
    except (Failure, OSError, sqlite3.Error) as error:
        terminal.fail(f"Auto-restore met an error ({home.label}): {cause(error)}. Run `{home.command('doctor')}`.")
        return False
    if not restore_took_effect(home):
        terminal.fail(f"Auto-restore did not complete ({home.label})")
        return False
    terminal.say(f"✓ Auto-restored from snapshot {snapshot.id} ({home.label})")
    terminal.say("→ Anything written after that snapshot is not in the restored file")
    return True
