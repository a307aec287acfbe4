"""`doctor` passes a database that it can read, and nobody can write."""

from hermes_core.checkup import database
from scenarios.mutants._patching import replace


def apply() -> None:
    replace(database, "check_writable", lambda home, findings: None)
