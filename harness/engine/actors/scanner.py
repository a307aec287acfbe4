"""A virus scanner, indexer or sync client on Windows."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

from pydantic import PlainValidator

from harness.backends import backend
from harness.engine.actors.base import Actor, Place, hold_until_dismissed
from harness.engine.faults.base import Fault
from harness.engine.faults.sharing import WindowsSharing
from harness.engine.faults.windows import READ_WRITE, Access, Handle, RangeLock
from harness.model import HomePath, Size


class Scanner(Actor):
    """Holds a file open for reading, with a share mode."""

    holds: HomePath | None = None
    """Relative to the profile's home. The default is the database."""
    shares: Annotated[Access, PlainValidator(lambda text: Access.parse(str(text)), str)] = READ_WRITE
    """What others may still do: `none`, or `read`, `write` and `delete` joined by `+`."""
    locks: Size | None = None
    """It also locks this many bytes at the file's start, against reads and writes."""
    optional: bool = False
    """Whether the case is still judged if the target never comes to the file."""

    def describe(self) -> str:
        shared = " and ".join(str(access.name).lower() for access in self.shares) or "nothing"
        return f"holds {self.holds or 'the database'} open, sharing {shared}"

    def brings(self) -> Fault:
        return WindowsSharing(inject="windows", range_locks=bool(self.locks))

    def windows_handle(self) -> Handle:
        return Handle(Access.READ, self.shares, lock=RangeLock(0, self.locks, exclusive=True) if self.locks else None)

    def file(self, place: Place) -> Path:
        return place.home / self.holds if self.holds else place.database

    def play(self, place: Place) -> None:
        with nullcontext() if backend().has_share_modes else self.file(place).open("rb"):
            hold_until_dismissed()
