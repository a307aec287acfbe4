"""An import makes no folder but those that a file needs."""

import zipfile

from hermes_core.backups import archives
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    plan = archives.plan

    def files_alone(archive: zipfile.ZipFile, home: Home) -> tuple[dict[str, zipfile.ZipInfo], list[str]]:
        return plan(archive, home)[0], []

    replace(archives, "plan", files_alone)
