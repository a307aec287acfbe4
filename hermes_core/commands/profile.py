"""`profile create`, `rename`, `delete` and `export`."""

import sys
from argparse import Namespace
from pathlib import Path

from hermes_core import edits, interruptions, profiles, terminal
from hermes_core.home import Home, select, shown


def create(home: Home, arguments: Namespace) -> int:
    interruptions.note("The new profile is either whole or absent.")
    with edits.locked(home):
        new = profiles.vacant(home.root, arguments.name)
        profiles.create(new, home if arguments.clone else None)
    terminal.say(f"Profile '{new.profile}' created at {shown(new.path)}")
    if arguments.clone:
        terminal.say(f"Cloned config, .env, SOUL.md, and skills from {home.profile}.")
    return 0


def rename(home: Home, arguments: Namespace) -> int:
    interruptions.note("The profile is whole, under one name or the other.")
    with edits.locked(home.default):
        old, new = profiles.named(arguments.name), profiles.vacant(home.root, arguments.new_name)
        profiles.rename(old, new)
    terminal.say(f"✓ Renamed {old.profile} → {new.profile}")
    return 0


def delete(home: Home, arguments: Namespace) -> int:
    interruptions.note("The profile is either whole or gone.")
    doomed = profiles.named(arguments.name)
    if not arguments.yes and not is_confirmed(doomed):
        terminal.say("Cancelled.")
        return 0
    with edits.locked(doomed):
        profiles.delete(doomed)
    terminal.say(f"Profile '{doomed.profile}' deleted.")
    return 0


def is_confirmed(doomed: Home) -> bool:
    terminal.say(f"This deletes {shown(doomed.path)} for good, with its sessions and keys. To go on, type its name:")
    return sys.stdin is not None and sys.stdin.readline().strip() == doomed.profile


def export(home: Home, arguments: Namespace) -> int:
    interruptions.note("The home is unchanged, and the export is either whole or absent.")
    source = select(arguments.name)
    target = Path(arguments.output or source.profile).expanduser().absolute()
    if not target.name.endswith((".tar.gz", ".tgz")):
        # With the suffix added, a slip such as `-o config.yaml` cannot replace a file of the home.
        target = target.with_name(f"{target.name}.tar.gz")
    profiles.export(source, target)
    terminal.say(f"✓ Exported '{source.profile}' to {target}")
    return 0
