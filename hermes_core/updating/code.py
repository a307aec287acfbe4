"""Brings the checkout and its environment up to date, or back to where they were."""

from contextlib import suppress
from pathlib import Path

from hermes_core import terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home
from hermes_core.install import checkout, environment
from hermes_core.install.pulls import Pull
from hermes_core.plugins import installed, needs
from hermes_core.updating import gateways
from hermes_core.updating.journal import Journal


def bring_up_to_date(homes: list[Home], journal: Journal) -> str | None:
    """Returns the version that it started from, or None if there was nothing to do."""
    folder = homes[0].checkout
    if journal.interrupted:
        _recover(folder, journal)
    journal.save()
    terminal.say("→ Fetching updates...")
    checkout.fetch(folder)
    commits = checkout.new_commits(folder)
    if not commits and not environment_is_behind(folder, journal):
        return None
    old_version, torn = environment.version(folder), journal.installing
    pull, packages = None, None
    if commits:
        terminal.say(f"→ Found {commits} new commit(s)")
        checkout.require_untouched(folder)
        pull = Pull(folder)
        pull.require_clear_way()
        packages = None if torn else environment.stamp(folder)
    for home in homes:
        gateways.stop(home, journal)
    journal.changed_code = True
    try:
        if pull:
            _pull(pull, journal)
        _install(folder, journal, afresh=torn)
    except (Failure, OSError) as error:
        terminal.fail(f"Update failed: {cause(error)}")
        if pull:
            roll_back(pull, journal, packages=packages)
            checkout.require_untouched(folder)  # An edit made meanwhile would stop the next attempt.
        raise Failure(
            f"The update is not installed. When the cause is fixed, run `{homes[0].command('update')}`."
        ) from error
    if commits:
        terminal.say("✓ Code updated!")
    for home in homes:
        _reinstall_plugin_dependencies(home)
    return old_version


def environment_is_behind(folder: Path, journal: Journal) -> bool:
    """Whether the packages need installing, as they may after an interrupted update even with no commit to pull."""
    return journal.installing or bool(environment.unmet_pins(folder))


def roll_back(pull: Pull, journal: Journal, *, packages: environment.Stamp | None) -> None:
    """Undoes the update. `packages` is the environment before it, unless an earlier update had left that torn."""
    journal.pulling_from, journal.installing = pull.start, True  # Even a finished install is for the wrong code now.
    with suppress(OSError):  # A full disk is one reason to be here.
        journal.save()
    unchanged = pull.undo()
    journal.pulling_from = None
    if packages == environment.stamp(pull.folder) and not environment.unmet_pins(pull.folder):
        journal.installing = False
        terminal.say("✓ Rollback complete — your install is unchanged." if unchanged else "→ The code is rolled back.")


def _recover(folder: Path, journal: Journal) -> None:
    terminal.say("→ Finishing an earlier update...")
    checkout.clear_abandoned_locks(folder)
    if journal.pulling_from:
        checkout.stash_leftovers(folder)
        journal.pulling_from = None


def _pull(pull: Pull, journal: Journal) -> None:
    terminal.say("→ Pulling updates...")
    journal.pulling_from, journal.installing = pull.start, True
    journal.save()
    pull.perform()
    journal.pulling_from = None


def _install(folder: Path, journal: Journal, *, afresh: bool) -> None:
    terminal.say("→ Updating Python dependencies...")
    journal.installing = True
    journal.save()
    environment.install(folder, [], afresh=afresh)
    journal.installing = False
    journal.save()


def _reinstall_plugin_dependencies(home: Home) -> None:
    """Reinstalls them without ever raising, since the code has changed and the migration must still follow."""
    try:
        names = installed.names(home)
    except OSError as error:
        terminal.say(f"⚠ The dependencies of the plugins were not updated ({home.label}): {cause(error)}")
        return
    for name in names:
        try:
            if wanted := needs.dependencies(installed.folder(home) / name):
                environment.install(home.checkout, wanted)
        except (Failure, OSError) as error:
            terminal.say(f"⚠ The dependencies of plugin '{name}' were not updated ({home.label}): {cause(error)}")
