"""A snapshot is named by the second in which it was taken, and replaces any other of that name."""

import shutil

from hermes_core.backups import snapshots
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def new_id(home: Home, stem: str) -> str:
    shutil.rmtree(snapshots.folder(home) / stem, ignore_errors=True)
    return stem


def apply() -> None:
    replace(snapshots, "_new_id", new_id)
