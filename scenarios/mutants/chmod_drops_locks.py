"""The gateway opens and closes its database files to tighten their mode, which drops its locks, and never notices.

Incident: close-drops-posix-locks.
"""

import os
import sqlite3
from pathlib import Path

from hermes_core.database import connections
from hermes_core.gateway import store
from scenarios.mutants._patching import replace


def apply() -> None:
    connect = store.connect

    def connect_then_tighten(path: Path) -> sqlite3.Connection:
        connection = connect(path)
        for part in filter(Path.exists, [path, *(connections.sidecar(path, suffix) for suffix in ("-wal", "-shm"))]):
            with part.open("rb") as file:
                os.fchmod(file.fileno(), 0o600)
        return connection

    replace(store, "connect", connect_then_tighten)
    replace(store.Store, "_require_same_files", lambda self: None)
    replace(store.Store, "merge", lambda self: True)
