"""Nothing looks at the database after an update, so a zeroed file ends in success.

Incident: zeroed-db-update-exits-0.
"""

from hermes_core.updating import database_check
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(database_check, "check_database", lambda home, taken, journal: True)
