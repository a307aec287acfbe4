"""`backup`: a snapshot of one profile, or an archive of them all."""

import time
from argparse import Namespace
from pathlib import Path

from hermes_core import files, interruptions, terminal
from hermes_core.backups import retention, snapshots
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, everyone, shown


def run(home: Home, arguments: Namespace) -> int:
    if not files.is_folder(home.path):
        raise Failure(f"There is no Hermes home at {home.path}")
    if arguments.quick and arguments.output:
        raise Failure("--quick stores a snapshot in the home, so it takes no -o")
    snapshots.check_label(arguments.label)
    interruptions.note("The home is unchanged, and the backup is either whole or absent.")
    if arguments.quick:
        quick(home, arguments.label)
    else:
        _full(home.default, arguments.output, arguments.label)
    return 0


def quick(home: Home, label: str | None) -> None:
    with snapshots.locked(home):
        try:
            snapshot = snapshots.take(home, label)
        except (Failure, OSError) as error:
            raise Failure(f"Snapshot failed: {cause(error)}. No earlier snapshot was removed.") from error
        if snapshot is None:
            terminal.say("No state files found to snapshot.")
            return
        terminal.say(f"State snapshot created: {snapshot.id}")
        retention.prune(home, snapshot)
        terminal.say(f"{len(snapshots.stored(home))} snapshot(s) stored in {shown(snapshots.folder(home))}/")
    terminal.say(f"Restore with: {home.command('snapshot', 'restore', snapshot.id)}")


def _full(home: Home, output: str | None, label: str | None) -> None:
    from hermes_core.backups import archives

    target = Path(output).expanduser().absolute() if output else Path.home()
    if is_folder := files.is_folder(target):
        target /= default_name(label)
    elif target.suffix.lower() != ".zip":
        # With the suffix added, a slip such as `-o config.yaml` cannot replace a file of the home.
        target = target.with_name(f"{target.name}.zip")
    try:
        files.make_folder(target.parent)
        target = archives.write(home, target, replace=not is_folder)
    except (Failure, OSError, *archives.ZIP_ERRORS) as error:
        raise Failure(f"Backup failed: {cause(error)}") from error
    absent = [profile for profile in everyone(home.root) if not files.exists(profile.database)]
    losses = {profile: reason for profile in absent if (reason := snapshots.why_missed(profile))}
    for profile in absent:
        loss = f"⚠ state.db is missing ({profile.label}): {losses.get(profile)}"
        terminal.say(loss if profile in losses else f"→ state.db not created yet ({profile.label})")
    if losses:
        raise Failure(f"Backup incomplete: {target} has the rest")
    terminal.say(f"Backup complete: {target}")


def default_name(label: str | None) -> str:
    return f"hermes-backup-{time.strftime('%Y-%m-%d-%H%M%S')}{f'-{label}' if label else ''}.zip"
