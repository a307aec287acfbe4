"""A restore lets everyone read the files that it makes, credentials included."""

from pathlib import Path

from hermes_core.backups import restore
from scenarios.mutants._patching import replace


def apply() -> None:
    restore_file = restore._restore_file

    def with_default_mode(source: Path, target: Path) -> None:
        restore_file(source, target)
        target.chmod(target.stat().st_mode | 0o044)

    replace(restore, "_restore_file", with_default_mode)
