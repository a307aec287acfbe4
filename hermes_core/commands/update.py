"""`update`: lock, snapshot, fetch, stop gateways, pull, install, migrate, check, restart."""

from argparse import Namespace

from hermes_core import interruptions, terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, everyone
from hermes_core.install import checkout, environment
from hermes_core.plugins import migration
from hermes_core.system import owners
from hermes_core.updating import archive, code, database_check, gateways, jobs, lock, restore_points
from hermes_core.updating.journal import Journal


def run(home: Home, arguments: Namespace) -> int:
    checkout.require(home.checkout)
    interruptions.note(f"The update may be unfinished. To finish it, run `{home.command('update')}`.")
    with lock.held(home.root):
        terminal.say("⚕ Updating Hermes Agent...")
        homes, journal = everyone(home.root), Journal(home.root)
        try:
            completion = _update(home, homes, journal, with_archive=arguments.backup)
        finally:
            restarted = gateways.restart_all(homes, journal)
            journal.close()
            owners.hand_over_tree(home.checkout)
    if completion is None or not restarted:
        return 1
    terminal.say(completion)
    return 0


def _update(selected: Home, homes: list[Home], journal: Journal, *, with_archive: bool) -> str | None:
    """Returns the line to end on, or None after printing a failure."""
    taken = restore_points.take_all(homes)
    archive.take_if_wanted(selected, asked=with_archive)
    completion = None
    try:
        old_version = code.bring_up_to_date(homes, journal)
        for home in homes:
            migration.migrate(home)
        completion = _completion_line(homes[0], old_version)
    except (Failure, OSError) as error:
        terminal.fail(cause(error))
        if journal.installing:  # A rollback can fail too, and leave a provider's code removed.
            for home in homes:
                migration.warn_if_missing(home)
    sound = [database_check.check_database(home, taken.get(home), journal) for home in homes]
    sound += [jobs.restore_if_emptied(home, taken.get(home)) for home in homes]
    return completion if all(sound) else None


def _completion_line(home: Home, old_version: str | None) -> str:
    if old_version is None:
        return "✓ Already up to date!"
    return f"✓ Update complete! (v{old_version} → v{environment.version(home.checkout)})"
