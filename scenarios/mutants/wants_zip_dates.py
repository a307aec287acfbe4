"""A file that is dated before 1980 is left out of an archive, which is called complete."""

import zipfile
from pathlib import Path

from hermes_core.backups import archives
from hermes_core.home import Home
from scenarios.mutants._patching import replace

_YEAR_1980 = 315_532_800
_add = archives.add


def add(archive: zipfile.ZipFile, home: Home, name: str, stage: Path) -> None:
    if (home.path / name).stat().st_mtime >= _YEAR_1980:
        _add(archive, home, name, stage)


def apply() -> None:
    replace(archives, "add", add)
