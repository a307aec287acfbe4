"""Only a file whose name ends in `.db` is copied as a database."""

from hermes_core.database import copying
from scenarios.mutants._patching import replace


def apply() -> None:
    is_database = copying.is_database
    replace(copying, "is_database", lambda path: path.suffix == ".db" and is_database(path))
