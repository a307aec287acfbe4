"""The pack of what suits any program."""

from pathlib import Path
from typing import ClassVar

from harness.engine.actors.holders import LockHolder, PinnedReader
from harness.engine.actors.scanner import Scanner
from harness.engine.faults import clock, error, failing_command, invisible, quota, sharing, swap, vanishing
from harness.facts import database, files, holders, wal
from harness.packs import Pack
from harness.programs.releases import Program
from harness.world.model import Given, World


class Empty(Given):
    """Only `files`, in the user's folder. Format 1 of target files gives it Hermes's two defaults."""

    database_name: ClassVar[str] = "state.db"

    def build(self, folder: Path, *, seed: int, program: Program | None = None, now: float | None = None) -> World:
        world = super().build(folder, seed=seed)
        world.environment["HERMES_HOME"] = str(world.root)
        return world


PACK = Pack(
    worlds={"empty": Empty},
    facts={**database.FACTS, **files.FACTS, **holders.FACTS, **wal.FACTS},
    actors={"pinned-reader": PinnedReader, "lock-holder": LockHolder, "scanner": Scanner},
    faults={
        "clock": clock.ClockOffset,
        "errno": error.Errno,
        "failing-command": failing_command.FailingCommand,
        "invisible": invisible.Invisible,
        "quota": quota.Quota,
        "windows": sharing.WindowsSharing,
        "swap": swap.Swap,
        "vanishing-file": vanishing.VanishingFile,
    },
)
