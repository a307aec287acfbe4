"""Doctor --fix repeats a passive checkpoint with no guard. Beside a commit, SQLite before 3.51.3 then loses it."""

from contextlib import closing

from hermes_core.checkup import large_wal
from hermes_core.database import connections, wal
from hermes_core.home import Home
from scenarios.mutants._patching import replace


def checkpoint(home: Home) -> None:
    before = wal.size(home.database)
    with closing(connections.connect(home.database, "mode=rw")) as connection:
        for _ in range(2):
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
    large_wal.announce(before, wal.size(home.database))


def apply() -> None:
    replace(large_wal, "checkpoint", checkpoint)
