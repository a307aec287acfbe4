"""Looks at what a command has left: a restore that was asked for, and things that its user must be told of."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from harness.facts.restore import find_restore
from harness.history import Happened
from harness.stores import install, snapshots
from harness.stores.snapshots import Backup

if TYPE_CHECKING:
    from harness.engine.commands import Command
    from harness.engine.stage import Stage


def read_requested(stage: "Stage", command: "Command") -> Backup | None:
    """Read before the command runs, since it might change its source."""
    name = stage.target.file.database
    if command.verb.restores == "archive":
        path = stage.world.user_home / command.values["file"].removeprefix("~/")
        return snapshots.read_archive(path, name, stage.images)
    folder = command.verb.restores and snapshots.find_snapshot(stage.world.homes[command.profile], command.values["id"])
    return snapshots.read_snapshot(folder, name, stage.images) if folder else None


def note_restore(stage: "Stage", command: "Command") -> None:
    """Unless the command said that it was done, the old contents and the new are both acceptable."""
    if command.requested and command.finished:
        claims = stage.target.file.claims
        done = [each.at for each in command.claimed if claims[each.claim].confirms_restore]
        home = stage.world.homes[command.profile]
        stage.baseline.restored(
            home, command.requested, at=min(done, default=command.finished.at), certainly=bool(done)
        )


def note_happenings(stage: "Stage", command: "Command") -> None:
    for profile in stage.world.homes:
        for happened in _happenings(stage, command, profile):
            stage.history.add(happened)


def _happenings(stage: "Stage", command: "Command", profile: str) -> Iterator[Happened]:
    watched, home = command.verb.must_tell_of, stage.world.homes[profile]
    # Beside another command, what has changed may be that one's doing.
    if any(not other.verb.serves for other in stage.commands.overlapping(command)):
        return
    if "deleted-snapshot" in watched:
        for name in sorted(set(command.windows[profile].snapshots) - set(snapshots.list_snapshots(home))):
            yield Happened(command=command.name, what="deleted-snapshot", profile=profile, name=name)
    if "restore" in watched and (source := find_restore(stage.witness.scene(profile, command))):
        yield Happened(command=command.name, what="restore", profile=profile, name=source)
    if "dead-provider" in watched and (profile == command.profile or command.verb.every_profile):
        name = install.configured_provider(home)
        if name and install.why_provider_is_dead(stage.world, home, name) and not _never_got_that_far(command, profile):
            yield Happened(command=command.name, what="dead-provider", profile=profile, name=name)


def _never_got_that_far(command: "Command", profile: str) -> bool:
    """A command that failed owes no word about a provider which was dead before it started."""
    at_start = command.windows[profile].memos.get("provider-missing")
    return bool(command.process.status and (at_start is None or at_start["dead"]))
