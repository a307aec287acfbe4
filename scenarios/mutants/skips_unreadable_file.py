"""An archive leaves out a file that it cannot read, and is called complete."""

import zipfile
from contextlib import suppress
from pathlib import Path

from hermes_core.backups import archives
from hermes_core.errors import Failure
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    add = archives.add

    def add_if_possible(archive: zipfile.ZipFile, home: Home, name: str, stage: Path) -> None:
        with suppress(Failure):
            add(archive, home, name, stage)

    replace(archives, "add", add_if_possible)
