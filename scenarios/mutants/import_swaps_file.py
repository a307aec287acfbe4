"""Import renames the archive's database over the live one, whose holder goes on writing to the old inode.

Incident: import-swaps-live-inode.
"""

from functools import partial
from types import SimpleNamespace

from hermes_core.backups import restore
from hermes_core.commands import import_archive
from scenarios.mutants import _unguarded
from scenarios.mutants._patching import rename_over, replace


def apply() -> None:
    put_back = partial(_unguarded.put_back, rename_over)
    replace(import_archive, "restore", SimpleNamespace(put_back=put_back, restorable=restore.restorable))
