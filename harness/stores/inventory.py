"""What a case began with, and the audit that looks for all of it at the end."""

import os
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path

from harness.history import Gone, History, Wrote
from harness.stores.backups import Backup, KeptCopy, digest_of, kept_copies
from harness.stores.documents import lost_keys, parse_document
from harness.stores.exemptions import Exemptions
from harness.stores.images import Image, Images, describe_losses, is_database
from harness.stores.ledger import tally_writes
from harness.world.model import World

_SIDECARS = ("-wal", "-shm", "-journal")


@dataclass(frozen=True)
class _Contents:
    """The rows of an image, and every write that began after this place in the history."""

    image: Image
    writes_after: int = 0


@dataclass
class _Database:
    acceptable: list[_Contents]
    """More than one after a restore that may or may not have happened."""
    wreck: str | None = None
    """The digest of the file as the harness damaged it."""
    rows_destroyed: bool = False
    nothing_left: bool = False


@dataclass(kw_only=True)
class Inventory:
    world: World
    images: Images
    exemptions: Exemptions
    database_name: str
    documents: Sequence[str]
    retention: Mapping[str, int]
    _databases: dict[Path, _Database] = field(default_factory=dict)
    _files: dict[Path, list[str]] = field(default_factory=dict)
    _texts: dict[Path, bytes] = field(default_factory=dict)
    _snapshots: dict[KeptCopy, Path] = field(default_factory=dict)
    """With the home of each."""

    def fork(self) -> "Inventory":
        """One that can go its own way."""
        return deepcopy(self, {id(each): each for each in (self.world, self.images, self.exemptions)})

    def capture(self) -> None:
        self._databases, self._files, self._texts, self._snapshots = {}, {}, {}, {}
        for path in self._walk():
            self.adopt(path)
        self.adopt_snapshots()

    def adopt(self, path: Path) -> None:
        if not path.is_symlink() and is_database(path):
            self._databases[path] = _Database([_Contents(self.images.take(path))])
        else:
            self._files[path] = [_content(path)]
            if self.world.matches(path, self.documents):
                self._texts[path] = path.read_bytes()

    def adopt_snapshots(self) -> None:
        """One that the user made during the case is theirs as well."""
        for home in self.world.homes.values():
            self._snapshots |= dict.fromkeys(kept_copies(home), home)

    def harmed(self, path: Path, state: str) -> None:
        if database := self._databases.get(path):
            database.wreck = digest_of(path)
            database.rows_destroyed |= state != "index-damaged"
            with path.open("rb") as file:
                database.nothing_left |= not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))

    def restored(self, home: Path, backup: Backup, *, at: int, certainly: bool) -> None:
        for name, image in backup.databases.items():
            contents = _Contents(image, writes_after=at)
            if certainly or home / name not in self._databases:
                self._databases[home / name] = _Database([contents])
            else:
                self._databases[home / name].acceptable.append(contents)
        for name, digest in backup.digests.items():
            self._files.get(home / name, []).append(digest)

    def audit(self, history: History) -> Iterator[Gone]:
        deleted = {each.folder: each for each, home in self._snapshots.items() if each not in kept_copies(home)}
        for folder, snapshot in sorted(deleted.items()):
            if not self._retention_permits(snapshot) and not self.exemptions.covers_folder(folder):
                yield Gone(what="snapshot", path=self._name(folder), detail="was deleted")

        def is_judged(path: Path) -> bool:
            return not self.exemptions.covers(path) and deleted.keys().isdisjoint(path.parents)

        for path in filter(is_judged, self._databases):
            yield from self._audit_database(path, history)
        for path in filter(is_judged, self._files):
            yield from self._audit_file(path)

    def _walk(self, *, everything: bool = False) -> Iterator[Path]:
        """The files that are data or, with `everything`, all that might hold a copy of some."""

        def is_skipped(folder: Path) -> bool:
            return folder == self.world.checkout if everything else self.exemptions.covers_folder(folder)

        for folder, folders, names in os.walk(self.world.root):
            folders[:] = sorted(name for name in folders if not is_skipped(Path(folder, name)))
            sidecars = {name + end for name in names for end in _SIDECARS}
            for path in (Path(folder, name) for name in sorted(set(names) - sidecars)):
                if (path.is_file() or path.is_symlink()) and (everything or not self.exemptions.covers(path)):
                    yield path

    def _name(self, path: Path) -> str:
        return path.relative_to(self.world.root).as_posix()

    def _retention_permits(self, snapshot: KeptCopy) -> bool:
        limit = self.retention.get(snapshot.label, self.retention.get("*"))
        newer = [
            other
            for other in kept_copies(self._snapshots[snapshot])
            if other.label == snapshot.label and other.taken >= snapshot.taken
            if self.images.take(other.folder / self.database_name).has_rows
        ]
        return limit is not None and len(newer) >= limit

    def _audit_file(self, path: Path) -> Iterator[Gone]:
        exists = path.is_file() or path.is_symlink()
        if exists and _content(path) in self._files[path]:
            return
        before = parse_document(self._texts[path]) if path in self._texts else None
        if exists and isinstance(before, dict):
            keys = list(lost_keys(before, parse_document(path.read_bytes()), self.exemptions.parts_of(path)))
            if keys:
                detail = f"lost or changed {', '.join(keys[:10])}" + (", …" if keys[10:] else "")
                copy = self._twin_of(self._files[path][0])
                yield Gone(what="keys", path=self._name(path), detail=detail, copy=copy, amount=len(keys))
        else:
            detail = "has other content" if exists else "was deleted"
            yield Gone(what="file", path=self._name(path), detail=detail, copy=self._twin_of(self._files[path][0]))

    def _twin_of(self, digest: str) -> str:
        return next((self._name(path) for path in self._walk(everything=True) if _content(path) == digest), "")

    def _audit_database(self, path: Path, history: History) -> Iterator[Gone]:
        database, now = self._databases[path], self.images.take(path)
        if database.nothing_left or (database.rows_destroyed and _has_same_damage(path, now)):
            return
        losses = min((list(self._losses(path, each, now, history)) for each in database.acceptable), key=len)
        if database.wreck and database.rows_destroyed and losses and self._twin_of(database.wreck):
            return  # The rows that the harness put out of reach were set aside, for whoever can salvage them.
        was_sound = database.acceptable[0].image.health.state == "sound" and not database.wreck
        if was_sound and now.health.state in ("not-a-database", "table-damaged", "index-damaged"):
            yield Gone(what="database", path=self._name(path), detail=f"is {now.health.state}: {now.health.detail}")
        for gone in losses:
            gone.copy = self._copy_with_everything(path, database.acceptable[0], history)
            yield gone

    def _losses(self, path: Path, contents: _Contents, now: Image, history: History) -> Iterator[Gone]:
        name = self._name(path)
        if lost := now.lacks(contents.image, self.exemptions.parts_of(path)):
            readable = "" if now.has_rows else f"it is {now.health.state}, so "
            amount = sum(each.missing + each.changed for each in lost)
            yield Gone(what="rows", path=name, detail=readable + describe_losses(lost), amount=amount)
        profiles = [profile for profile, home in self.world.homes.items() if home / self.database_name == path]
        writes = (
            each for each in history.of(Wrote) if each.profile in profiles and each.began_at > contents.writes_after
        )
        tally = tally_writes(writes, now)
        if tally.lost:
            detail = f"{tally.lost} of {tally.acknowledged} acknowledged writes are missing or changed"
            yield Gone(what="writes", path=name, detail=f"{detail} ({'; '.join(tally.examples)})")
        if tally.torn:
            yield Gone(what="torn-write", path=name, detail=f"half of a transaction is there ({'; '.join(tally.torn)})")

    def _copy_with_everything(self, path: Path, contents: _Contents, history: History) -> str:
        for other in self._walk(everything=True):
            if other != path and other.is_file() and is_database(other):
                image = self.images.take(other)
                self.images.forget(other)
                if not any(self._losses(path, contents, image, history)):
                    return self._name(other)
        return ""


def _content(path: Path) -> str:
    return f"-> {os.readlink(path)}" if path.is_symlink() else digest_of(path)


def _has_same_damage(path: Path, now: Image) -> bool:
    return path.is_file() and now.health.state in ("not-a-database", "table-damaged")
