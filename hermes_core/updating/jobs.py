"""Puts back the scheduled jobs, if their file was emptied while an update ran."""

from pathlib import Path

from hermes_core import documents, edits, files, terminal
from hermes_core.backups.snapshots import Snapshot
from hermes_core.errors import Failure, cause
from hermes_core.home import Home

_NAME = "cron/jobs.json"


def restore_if_emptied(home: Home, taken: Snapshot | None) -> bool:
    """Returns False if the jobs are still lost. A file with some jobs left may be the user's own edit, so it stays."""
    if taken is None or _count(home.path / _NAME) != 0 or not (count := _count(taken.folder / _NAME)):
        return True
    try:
        with edits.locked(home), files.open_to_read(taken.folder / _NAME) as file:
            if _count(home.path / _NAME) != 0:
                return True  # A restore has filled it meanwhile.
            files.save(home.path / _NAME, file.read())
    except (Failure, OSError) as error:
        terminal.fail(f"{_NAME} was emptied ({home.label}): {cause(error)}. Its jobs are in the snapshot {taken.id}.")
        return False
    terminal.say(f"⚠ {_NAME} lost jobs during this update — restored {count} job(s) from {taken.id} ({home.label})")
    return True


def _count(path: Path) -> int | None:
    try:
        jobs = (documents.read_json(path) or {}).get("jobs")
    except (Failure, OSError):
        return None
    return len(jobs) if isinstance(jobs, list) else None
