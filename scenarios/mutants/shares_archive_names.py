"""An archive takes its name without a look at what has it by now."""

from pathlib import Path

from hermes_core import files
from hermes_core.backups import archives
from scenarios.mutants._patching import replace


def publish(draft: Path, target: Path) -> Path:
    files.rename(draft, target)
    return target


def apply() -> None:
    replace(archives, "publish", publish)
