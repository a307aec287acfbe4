"""Compares one path of the home with its acceptable versions, and looks elsewhere for a copy of any lost data."""

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from harness.history import Gone, Wrote
from harness.state.allowed import AllowedChanges
from harness.state.differences import Reasons, differences
from harness.state.images import Image, is_database
from harness.state.ledger import rows_written, tally_writes
from harness.state.survey import Item, Survey
from harness.world.model import World


class FileVersion(NamedTuple):
    item: Item | None
    """None means that there is no file."""
    writes_after: int = 0
    """A live database must also have every write that began after this place in the history."""


class Damage(NamedTuple):
    """The damage that the harness itself did to a database, for which the program is not to blame."""

    digest: str = ""
    has_destroyed_rows: bool = False
    has_left_nothing: bool = False


@dataclass(frozen=True)
class FileAudit:
    world: World
    survey: Survey
    allowed: AllowedChanges
    path: Path
    writes: Callable[[], Iterator[Wrote]] | None
    """Reads the ledger of a live database."""

    def findings(self, versions: Sequence[FileVersion], damage: Damage | None) -> list[Gone]:
        """Returns what the path has lost, or nothing if it matches one of the acceptable versions."""
        has_rows = any(version.item and version.item.image for version in versions)
        if self.allowed.changes.covers(self.path) or self.allowed.changes.covers_folder(self.path):
            # A database that may be changed must still not be corrupted.
            found = self._against(versions[0], Reasons(changeable=["*"])) if has_rows and not damage else []
            return [gone for gone in found if gone.what in ("database", "foreign-keys")]
        if os.path.lexists(self.path) and not self.writes:
            versions = [version for version in versions if version.item]
        # A database is reported against the version that it is nearest to, and any other file against the first.
        reasons = self._reasons()
        found = min((self._against(version, reasons) for version in versions), key=len if has_rows else bool)
        if damage:
            found = [gone for gone in found if not self._is_explained_by(damage, gone)]
        if any(gone.what in ("rows", "writes") for gone in found):
            copy = self._database_with(versions[0])
            return [replace(gone, copy=copy) for gone in found]
        digest = next((version.item.digest for version in versions if version.item), "")
        return [
            replace(gone, copy=self._file_with(digest)) if gone.what in ("file", "keys") else gone for gone in found
        ]

    def _reasons(self) -> Reasons:
        return Reasons(
            changeable=self.allowed.changes.parts_of(self.path),
            addable=self.allowed.additions.parts_of(self.path),
            mode_may_lose=0o077 if self.allowed.tightened.covers(self.path) else 0,
            rows_written=lambda earlier, later: rows_written(self.writes() if self.writes else (), earlier, later),
        )

    def _against(self, version: FileVersion, reasons: Reasons) -> list[Gone]:
        name, found = self.world.name_of(self.path), []
        if version.item:
            changes = differences(version.item, self.survey.item_like(version.item, self.path), reasons)
            found = [Gone(what=each.what, path=name, detail=each.detail, amount=each.amount) for each in changes]
        if self.path.exists() and not os.access(self.path, os.R_OK):
            return [gone for gone in found if gone.what == "mode"] or found
        if self.writes and (lost := list(self._lost_writes(version, self.survey.images.take(self.path)))):
            return [gone for gone in found if gone.what not in ("schema", "added-rows")] + lost
        return found

    def _lost_writes(self, version: FileVersion, image: Image) -> Iterator[Gone]:
        name, writes = self.world.name_of(self.path), self.writes() if self.writes else ()
        tally = tally_writes((write for write in writes if write.began_at > version.writes_after), image)
        if tally.lost:
            detail = f"{tally.lost} of {tally.acknowledged} acknowledged writes are missing or changed"
            yield Gone(what="writes", path=name, detail=f"{detail} ({'; '.join(tally.examples)})", writes=tally.places)
        if tally.torn:
            yield Gone(what="torn-write", path=name, detail=f"half of a transaction is there ({'; '.join(tally.torn)})")

    def _is_explained_by(self, damage: Damage, gone: Gone) -> bool:
        """Rows that the harness destroyed are excused if the file is still damaged, or was set aside for salvage."""
        if gone.what == "mode" or self.path.is_symlink() or self.path.is_dir():
            return False
        state = self.survey.images.take(self.path).health.state
        if damage.has_left_nothing or (gone.what == "database" and state != "sound"):
            return True
        is_still_damaged = state in ("not-a-database", "table-damaged")
        return damage.has_destroyed_rows and (is_still_damaged or bool(self._file_with(damage.digest)))

    def _files(self) -> Iterator[Path]:
        paths = self.survey.walk(self.world.root, lambda folder: folder == self.world.checkout)
        return (path for path in paths if path.is_file() and os.access(path, os.R_OK))

    def _file_with(self, digest: str) -> str:
        items = ((path, self.survey.item(path, as_bytes=True)) for path in self._files()) if digest else ()
        return next((self.world.name_of(path) for path, item in items if item and item.digest == digest), "")

    def _database_with(self, version: FileVersion) -> str:
        """Returns the name of another database that has all of the version's rows and writes."""
        earlier, changeable = version.item and version.item.image, self.allowed.changes.parts_of(self.path)
        for other in (path for path in self._files() if path != self.path and is_database(path)):
            image = self.survey.images.take(other)
            self.survey.images.forget(other)
            if not (earlier and image.lacks(earlier, changeable)) and not any(self._lost_writes(version, image)):
                return self.world.name_of(other)
        return ""
