"""An import takes each backslash in a name for the end of a folder's."""

from hermes_core.backups import members
from scenarios.mutants._patching import replace


def apply() -> None:
    name_of = members.name_of
    replace(members, "name_of", lambda member: name_of(member).replace("\\", "/"))
