"""The check after an update tries once, and calls a database that it cannot read corrupt.

Incident: locked-header-stale-restore.
"""

from hermes_core.database import health
from hermes_core.database.health import State, Verdict
from hermes_core.home import Home
from hermes_core.updating import database_check
from scenarios.mutants._patching import replace

_NO_HEADER = Verdict(State.BAD_HEADER, "cannot read header")


def verdict_after_update(home: Home) -> Verdict:
    try:
        with home.database.open("rb") as file:
            file.read(100)
    except FileNotFoundError:
        return Verdict(State.ABSENT, "the file is gone")
    except OSError:
        return _NO_HEADER
    verdict = health.examine_once(home.database)
    return _NO_HEADER if verdict.unknown else verdict


def apply() -> None:
    replace(database_check, "verdict_after_update", verdict_after_update)
