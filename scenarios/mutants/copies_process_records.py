"""The gateway's record of its own state is archived and restored like the user's data."""

from hermes_core.backups import contents
from scenarios.mutants._patching import replace


def apply() -> None:
    is_of_processes = contents.is_of_processes
    replace(contents, "is_of_processes", lambda name: is_of_processes(name) and name != "gateway_state.json")
