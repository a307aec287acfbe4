"""One snapshot fewer is kept than is promised, and `updates.backup_keep` is ignored."""

from hermes_core.backups import retention
from hermes_core.updating import archive
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(retention, "KEEP", retention.KEEP - 1)
    replace(archive, "limit", lambda settings: archive.KEEP)
