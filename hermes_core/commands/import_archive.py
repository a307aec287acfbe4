"""`import`: restores a home from an archive."""

import time
import zipfile
from argparse import Namespace
from pathlib import Path

from hermes_core import edits, files, interruptions, terminal
from hermes_core.backups import archives, contents, restore, retention, snapshots
from hermes_core.errors import Failure, cause
from hermes_core.home import Home


def run(home: Home, arguments: Namespace) -> int:
    home = home.default  # As in Hermes, an archive covers every profile, whichever is selected.
    interruptions.note("Nothing was restored.")
    started = time.monotonic()
    path = Path(arguments.archive).expanduser().absolute()
    files.make_folder(home.path)
    with snapshots.locked(home), edits.locked(home), files.partial(home.path / "import") as stage:
        names, folders = _unpack(home, path, stage, force=arguments.force)
        kept = restore.put_back(home, stage, names)
        for name in folders:
            files.make_folder(home.path / name)
        terminal.say(f"Import complete: {len(names)} files restored in {time.monotonic() - started:.1f}s")
        if any(name.startswith("_external/") for name in names):
            terminal.say(f"⚠ Provider files that belong outside the home were put in {home.path / '_external'}")
        if kept:
            retention.prune(home, kept)
    terminal.say("Done. Your Hermes configuration has been restored.")
    return 0


def _unpack(home: Home, path: Path, stage: Path, *, force: bool) -> tuple[list[str], list[str]]:
    """Returns the files and the folders to restore."""
    try:
        with files.open_to_read(path) as file, zipfile.ZipFile(file) as archive:
            members, folders = archives.plan(archive, home)
            wanted = (name for name in members if not contents.is_of_processes(name))
            if not force and any(files.exists(home.path / name) for name in wanted):
                again = home.command("import", "--force", str(path))
                raise Failure(f"it would replace files in {home.path}; to do that, run `{again}`")
            archives.unpack(archive, members, stage)
            return restore.restorable(home, stage, list(members)), folders
    except (Failure, OSError, ValueError, *archives.ZIP_ERRORS) as error:
        raise Failure(f"Cannot import {path}: {cause(error)}. Nothing was changed.") from error
