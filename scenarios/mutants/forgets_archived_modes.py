"""An import takes no mode from the archive, so a script comes back unable to run."""

import zipfile
from pathlib import Path

from hermes_core.backups import archives
from scenarios.mutants._patching import replace

_unpack = archives.unpack


def unpack(archive: zipfile.ZipFile, planned: dict[str, zipfile.ZipInfo], stage: Path) -> None:
    _unpack(archive, planned, stage)
    for name in planned:
        (stage / name).chmod(0o600)


def apply() -> None:
    replace(archives, "unpack", unpack)
