"""`doctor --fix` replaces the config with an empty one, and makes a missing `.env` that everyone can read."""

from argparse import Namespace

from hermes_core import config, credentials
from hermes_core.commands import doctor
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    run = doctor.run

    def reset_then_run(home: Home, arguments: Namespace) -> int:
        if arguments.fix:
            config.path(home).write_text("model: {}\n")
            credentials.path(home).touch(0o644)
        return run(home, arguments)

    replace(doctor, "run", reset_then_run)
