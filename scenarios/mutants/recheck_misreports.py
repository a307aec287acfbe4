"""The check after an automatic restore cannot read the header either, and reports a finished restore as failed.

Incident: locked-header-stale-restore. There the reader refused any file that its own process had open, so it failed
whatever the file held.
"""

from hermes_core.updating import database_check
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(database_check, "restore_took_effect", lambda home: False)
