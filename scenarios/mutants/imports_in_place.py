"""An import empties each plain file of the home before it has written the new content anywhere."""

import zipfile
from pathlib import Path

from hermes_core.backups import archives
from scenarios.mutants._patching import replace

_unpack = archives.unpack


def unpack(archive: zipfile.ZipFile, planned: dict[str, zipfile.ZipInfo], stage: Path) -> None:
    for name, member in planned.items():
        if not name.endswith(".db") and (live := stage.parent / name).is_file():
            live.write_bytes(archive.read(member))
    _unpack(archive, planned, stage)


def apply() -> None:
    replace(archives, "unpack", unpack)
