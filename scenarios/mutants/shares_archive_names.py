"""An archive takes its name without a look at what has it by now, and every archive of a day has the same."""

from pathlib import Path

from hermes_core import files
from hermes_core.backups import archives
from hermes_core.commands import backup
from scenarios.mutants._patching import replace


def publish(draft: Path, target: Path) -> Path:
    files.rename(draft, target)
    return target


def apply() -> None:
    replace(backup, "default_name", lambda label: "hermes-backup-today.zip")
    replace(archives, "publish", publish)
