"""The archive of the whole home that `--backup` or `updates.pre_update_backup: full` asks for."""

import re
import time

from hermes_core import config, files, terminal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, shown

KEEP = 5
_NAME = re.compile(r"pre-update-(\d{4}-\d\d-\d\d-\d{6})(?:-(\d+))?\.zip")


def take_if_wanted(home: Home, *, asked: bool) -> None:
    try:
        settings = config.load(home)
    except Failure:
        if asked:
            raise
        return  # The migration reports it, and an update must be possible with a broken config.
    mode = str(config.get(settings, "updates.pre_update_backup")).strip().lower()
    if not asked and mode not in ("full", "zip", "true"):
        return
    from hermes_core.backups import archives

    keep, folder = limit(settings), home.root / "backups"
    try:
        files.make_folder(folder)
        fresh = archives.write(home.default, folder / time.strftime("pre-update-%Y-%m-%d-%H%M%S.zip"), replace=False)
    except (Failure, OSError, *archives.ZIP_ERRORS) as error:
        raise Failure(f"Pre-update backup failed: {cause(error)}. The update was not started.") from error
    terminal.say(f"  Saved:    {shown(fresh)} ({files.size(fresh)} bytes)")
    found = filter(None, (_NAME.fullmatch(name) for name in files.names_in(folder) if name != fresh.name))
    for old in sorted(found, key=lambda name: (name[1], int(name[2] or 1)), reverse=True)[keep - 1 :]:
        files.remove(folder / old[0])
        terminal.say(f"→ Removed old archive: {shown(folder / old[0])}")


def limit(settings: config.Settings) -> int:
    keep = config.get(settings, "updates.backup_keep")
    if keep is not None and not re.fullmatch("[0-9]{1,9}", str(keep)):
        raise Failure(f"updates.backup_keep in config.yaml must be a number, not {keep!r}")
    return KEEP if keep is None else max(int(keep), 1)
