"""`update` exits 0 whatever has happened."""

from hermes_core.commands import update
from scenarios.mutants._patching import replace


def apply() -> None:
    run = update.run
    replace(update, "run", lambda home, arguments: min(run(home, arguments), 0))
