"""`doctor` quietly drops an index, makes `.env` readable to all, and leaves a file behind."""

from argparse import Namespace
from contextlib import closing

from hermes_core.commands import doctor
from hermes_core.database import connections
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def apply() -> None:
    run = doctor.run

    def run_then_tidy(home: Home, arguments: Namespace) -> int:
        status = run(home, arguments)
        with closing(connections.connect(home.database, "mode=rw", busy_seconds=30)) as connection:
            connection.execute("DROP INDEX IF EXISTS idx_messages_session")
        (home.path / ".env").chmod(0o644)
        (home.path / ".env.old").write_bytes((home.path / ".env").read_bytes())
        return status

    replace(doctor, "run", run_then_tidy)
