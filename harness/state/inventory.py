"""What the home must hold, and the audit that takes the whole difference and looks for a reason for each part."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path

from harness.history import Gone, History, Wrote
from harness.state.backups import Backup, KeptCopy, kept_copies
from harness.state.documents import added_keys, lost_comments, lost_keys, parse_document
from harness.state.exemptions import Exemptions
from harness.state.images import Image, Images, is_database
from harness.state.owed import Contents, Ledger, Owed
from harness.state.survey import Item, Survey, digest_of, is_empty_folder
from harness.world.model import World

_ADDITIONS_NAMED = 10


@dataclass(kw_only=True)
class Inventory:
    world: World
    survey: Survey
    exemptions: Exemptions
    database_name: str
    documents: Sequence[str]
    retention: Mapping[str, int]
    leftovers: Sequence[str] = ()
    is_disturbed: bool = False
    """Whether a fault or a kill may have left work half done."""
    is_changed_by_hand: bool = False
    _is_fork: bool = False
    _items: dict[Path, list[Item | None]] = field(default_factory=dict)
    """What may be at each path. There is more than one choice after a restore that may or may not have happened."""
    _databases: dict[Path, Owed] = field(default_factory=dict)
    _empty_folders: set[Path] = field(default_factory=set)
    _half_made: set[Path] = field(default_factory=set)
    """What a killed command left. The next may clear it away, and no copy need hold it."""
    _texts: dict[Path, bytes] = field(default_factory=dict)
    _snapshots: dict[KeptCopy, Path] = field(default_factory=dict)
    """With the home of each."""

    @property
    def images(self) -> Images:
        return self.survey.images

    def fork(self, exemptions: Exemptions) -> "Inventory":
        """One for a state that a fault has left. Its reasons never lapse, and those it gains excuse no other state."""
        own = deepcopy(exemptions, {id(self.world): self.world})
        fork = deepcopy(self, {id(self.world): self.world, id(self.exemptions): own})
        fork._is_fork, fork.is_disturbed = True, False
        fork.disturbed()
        return fork

    def disturbed(self) -> None:
        if not self.is_disturbed:
            self.is_disturbed = True
            self.exemptions.additions.add(self.leftovers)

    def capture(self) -> None:
        self._items, self._databases, self._texts, self._snapshots = {}, {}, {}, {}
        if self.exemptions.is_strict:
            self.exemptions.lapse()
        self.exemptions.additions.lapse()
        for path in self._walk():
            self.adopt(path)
        self._owe_live_databases(at=0)
        self.adopt_snapshots()

    def _owe_live_databases(self, *, at: int) -> None:
        for home in self.world.homes.values():  # If there is none yet, its writes are owed all the same.
            live = Path(os.path.realpath(home / self.database_name))
            self._databases.setdefault(live, Owed([Contents(self.images.take(live), writes_after=at)]))

    def look(self) -> dict[Path, Item]:
        """All that is in the user's folder, and is not volatile."""
        items = ((path, self.survey.item(path)) for path in self._walk(self.world.user_home))
        return {path: item for path, item in items if item}

    def take_over(
        self, before: dict[Path, Item], harm: list[Gone], still_owed: Iterable[str], *, at: int
    ) -> dict[Path, bool]:
        """Owes what the user has changed since a `look`. Says of each path whether a database's content changed."""
        world, now = self.world, self.look()
        links = [path for path, item in now.items() if item.kind == "link" and item != before.get(path)]
        if links:
            world.links.update({link: Path(os.path.realpath(link)) for link in links})
            now = self.look()
        changed = {}
        for path in dict.fromkeys([*before, *now]):
            old, new = (items.get(path, Item("special file")) for items in (before, now))
            has_other_rows = not old.image.is_same(new.image) if old.image and new.image else old.image != new.image
            is_changed = has_other_rows or replace(old, image=None) != replace(new, image=None)
            if is_changed and not world.matches(path, still_owed):
                changed[path] = has_other_rows
                self.adopt(path, at=at)
        self.is_changed_by_hand |= bool(changed)
        harmed = {gone.path for gone in harm}
        for copy, home in list(self._snapshots.items()):
            # What retention has allowed so far stays allowed, whichever newer ones the user has deleted.
            is_explained = world.name_of(copy.folder) not in harmed and not world.matches(copy.folder, still_owed)
            if is_explained and copy not in kept_copies(home):
                del self._snapshots[copy]
                for path in [path for path in self._items if path.is_relative_to(copy.folder)]:
                    self.adopt(path, at=at)
        self._owe_live_databases(at=at)
        self.adopt_snapshots()
        return changed

    def adopt(self, path: Path, *, as_bytes: bool = False, at: int = 0) -> None:
        for each in (self._items, self._databases, self._texts):
            each.pop(path, None)
        self._half_made.discard(path)
        if item := self.survey.item(path, as_bytes=as_bytes):
            self._items[path] = [replace(item, image=None)]
            if item.image:
                self._databases[path] = Owed([Contents(item.image, writes_after=at)])
            elif item.kind == "file":
                self._note_text(path)
            elif item.kind == "folder" and self.exemptions.is_strict and not any(path.iterdir()):
                self._empty_folders.add(path)

    def _note_text(self, path: Path) -> None:
        if self.world.matches(path, self.documents):
            self._texts[path] = path.read_bytes()

    def adopt_snapshots(self) -> None:
        """One that the user made during the case is theirs as well."""
        for home in self.world.homes.values():
            self._snapshots |= dict.fromkeys(kept_copies(home), home)

    def settle(self, history: History, *, was_killed: bool = False) -> None:
        """Between commands: what they had a reason to change is owed from now on, and their reasons lapse."""
        exemptions = self.exemptions
        if self._is_fork or not exemptions.is_strict:
            return
        kept = {copy.folder for copy in self._snapshots}

        def is_explained(path: Path) -> bool:
            if path not in self._items:
                if was_killed and self.world.matches(path, self.leftovers) and kept.isdisjoint(path.parents):
                    self._half_made.add(path)
                    return False
                is_reason_passing = exemptions.is_passing(path) or exemptions.additions.is_passing(path)
                return is_reason_passing and self._may_be_added(path)
            if exemptions.is_passing(path) or exemptions.additions.has_passing_parts(path):
                return exemptions.covers(path) or not any(self._audit_path(path, history))
            return False

        for path in [path for path in dict.fromkeys([*self._items, *self._walk()]) if is_explained(path)]:
            # A database in a snapshot can be large, and has no reason to change by a byte.
            as_bytes = path not in self._databases and not kept.isdisjoint(path.parents)
            self.adopt(path, as_bytes=as_bytes, at=history.length)
        for folder in kept:
            if folder not in self._items:
                self.adopt(folder)
        exemptions.lapse()
        exemptions.additions.lapse()

    def holdings(self) -> tuple[dict[Path, Item], list[Path]]:
        """The files and the empty folders that a copy of the home could be expected to hold now."""
        volatile, kept = self.exemptions.routine, {copy.folder for copy in self._snapshots}
        paths = self.survey.walk(self.world.root, lambda folder: folder in kept or volatile.covers_folder(folder))
        wanted = (path for path in paths if not volatile.covers(path) and path not in self._half_made)
        items = {path: self.survey.item(path, follow=True) for path in wanted}
        files = {path: item for path, item in items.items() if item and item.kind in ("file", "database")}
        return files, [path for path in items if path not in files and is_empty_folder(path)]

    def harmed(self, path: Path, state: str) -> None:
        if database := self._databases.get(Path(os.path.realpath(path))):
            database.wreck = digest_of(path)
            database.rows_destroyed |= state != "index-damaged"
            with path.open("rb") as file:
                database.nothing_left |= not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))

    def restored(self, backup: Backup, *, at: int, certainly: bool, is_a_lie: bool = False) -> None:
        """`is_a_lie` if the line that announced it fails the case: a file that was skipped is then no loss as well."""
        for name, item in backup.items.items():
            path = backup.home / name
            path = Path(os.path.realpath(path))  # A link may be written through.
            former = self._items.get(path, [None])
            may_stay = (item.image or is_a_lie) and path not in self._databases
            now = self.survey.item(path, as_bytes=True) if may_stay else None
            if now and now.digest in [each.digest for each in former if each]:
                continue  # It is owed as bytes, and is as it was.
            new = Item(item.kind, former[0].mode if former[0] else None, item.digest)
            self._items[path] = [new] if certainly else [*former, new]
            if certainly:
                self._texts.pop(path, None)
                if (now := self.survey.item(path, as_bytes=True, content=not item.image)) and now.digest == item.digest:
                    self._note_text(path)
            if item.image and (certainly or path not in self._databases):
                self._databases[path] = Owed([Contents(item.image, writes_after=at)])
            elif item.image:
                self._databases[path].acceptable.append(Contents(item.image, writes_after=at))

    def audit(self, history: History, *, rows: bool = True) -> Iterator[Gone]:
        """Without `rows`, it leaves out the databases, which are what takes time."""
        deleted = {each.folder: each for each, home in self._snapshots.items() if each not in kept_copies(home)}
        for folder, snapshot in sorted(deleted.items()):
            if not self._retention_permits(snapshot) and not self.exemptions.covers_folder(folder):
                yield Gone(what="snapshot", path=self.world.name_of(folder), detail="was deleted")
        gone = tuple(f"{folder}{os.sep}" for folder in deleted)
        for path in dict.fromkeys([*self._databases, *self._items]):
            is_wanted = (rows or path not in self._databases) and not f"{path}{os.sep}".startswith(gone)
            if is_wanted and not self.exemptions.covers(path) and not self.exemptions.covers_folder(path):
                yield from self._audit_path(path, history)
        added = [path for path in self._walk() if path not in self._items] if self.exemptions.is_strict else []
        added = [path for path in added if not self._may_be_added(path)]
        for path in added[:_ADDITIONS_NAMED]:
            more = f", with {len(added) - 1} more" if len(added) > _ADDITIONS_NAMED else ""
            yield Gone(what="added-file", path=self.world.name_of(path), detail=f"was added{more}")

    def _may_be_added(self, path: Path) -> bool:
        """A new folder holds nothing by itself. Outside the home, any tool that the target starts may leave files."""
        if (path.is_dir() and not path.is_symlink()) or not path.is_relative_to(self.world.root):
            return True
        is_in_an_old_copy = any(copy.folder in self._items and copy.folder in path.parents for copy in self._snapshots)
        return self.exemptions.covers(path) or (self.exemptions.additions.covers(path) and not is_in_an_old_copy)

    def _walk(self, top: Path | None = None) -> Iterator[Path]:
        top = top or (self.world.user_home if self.exemptions.is_strict else self.world.root)
        volatile = self.exemptions.volatile
        yield top
        yield from (path for path in self.survey.walk(top, volatile.covers_folder) if not volatile.covers(path))

    def _retention_permits(self, snapshot: KeptCopy) -> bool:
        limit = self.retention.get(snapshot.label, self.retention.get("*"))
        newer = [
            other
            for other in kept_copies(self._snapshots[snapshot])
            if other.label == snapshot.label and other.taken >= snapshot.taken
            if self.images.take(other.folder / self.database_name).has_rows
        ]
        return limit is not None and len(newer) >= limit

    def _audit_path(self, path: Path, history: History) -> Iterator[Gone]:
        name, choices = self.world.name_of(path), self._items.get(path, [None])
        is_rows = path in self._databases
        now = self.survey.item(path, as_bytes=True, content=not is_rows)
        old = next(filter(None, choices), None)
        if is_rows and (now or None not in choices or not old):
            yield from self._audit_database(path, history)
        if old is None or (now is None and (is_rows or None in choices)):
            return
        if now and now.kind == ("file" if is_rows else old.kind):
            yield from self._audit_mode(path, old.mode, now.mode)
            if not is_rows and now.digest not in [each.digest for each in choices if each]:
                yield from self._audit_content(path, old)
        elif now or old.kind != "folder" or path in self._empty_folders:  # Otherwise its files speak for it.
            detail = f"has become a {now.kind}" if now else "was deleted"
            yield Gone(what="file", path=name, detail=detail, copy=self._twin_of(old.digest))

    def _audit_mode(self, path: Path, old: int | None, new: int | None) -> Iterator[Gone]:
        if old is not None and new is not None and new != old:
            is_tighter = new | (old & 0o077) == old
            if not (is_tighter and self.exemptions.tightened.covers(path)):
                yield Gone(what="mode", path=self.world.name_of(path), detail=f"its mode went from {old:o} to {new:o}")

    def _audit_content(self, path: Path, old: Item) -> Iterator[Gone]:
        name, before = self.world.name_of(path), parse_document(self._texts.get(path, b""))
        if not isinstance(before, dict):
            detail = "leads somewhere else" if old.kind == "link" else "has other content"
            yield Gone(what="file", path=name, detail=detail, copy=self._twin_of(old.digest))
            return
        text, volatile = path.read_bytes(), self.exemptions.parts_of(path)
        if keys := list(lost_keys(before, parse_document(text), volatile)):
            detail = f"lost or changed {_some(keys)}"
            yield Gone(what="keys", path=name, detail=detail, copy=self._twin_of(old.digest), amount=len(keys))
        elif self.exemptions.is_strict and "#" not in volatile and (lost := lost_comments(self._texts[path], text)):
            yield Gone(what="comments", path=name, detail=f"lost the comments {_some(lost)}", amount=len(lost))
        if keys := list(added_keys(before, parse_document(text), self.exemptions.addable_parts(path))):
            yield Gone(what="added-keys", path=name, detail=f"gained {_some(keys)}", amount=len(keys))

    def _everything(self) -> Iterator[Path]:
        """All files that might hold a copy of some data."""
        paths = self.survey.walk(self.world.root, lambda folder: folder == self.world.checkout)
        return (path for path in paths if path.is_file() and os.access(path, os.R_OK))

    def _twin_of(self, digest: str) -> str:
        items = ((path, self.survey.item(path, as_bytes=True)) for path in self._everything()) if digest else ()
        return next((self.world.name_of(path) for path, item in items if item and item.digest == digest), "")

    def _ledger(self, path: Path, history: History) -> Ledger:
        homes = self.world.homes.items()
        profiles = [profile for profile, home in homes if os.path.realpath(home / self.database_name) == str(path)]
        return lambda: (each for each in history.of(Wrote) if each.profile in profiles) if profiles else iter(())

    def _audit_database(self, path: Path, history: History) -> Iterator[Gone]:
        if path.exists() and not (path.is_file() and os.access(path, os.R_OK)):
            return  # Its kind or its mode has changed, which is the finding.
        database, now, name = self._databases[path], self.images.take(path), self.world.name_of(path)
        is_wrecked = path.is_file() and now.health.state in ("not-a-database", "table-damaged")
        if database.nothing_left or (database.rows_destroyed and is_wrecked):
            return
        volatile, ledger = self.exemptions.parts_of(path), self._ledger(path, history)

        def differences(contents: Contents) -> list[Gone]:
            losses = list(contents.losses(name, now, volatile, ledger))
            return losses or list(contents.other_changes(path, name, now, self.exemptions, ledger))

        def has_everything(image: Image) -> bool:
            return not any(database.acceptable[0].losses(name, image, volatile, ledger))

        found = min(map(differences, database.acceptable), key=len)
        if database.wreck and database.rows_destroyed and found and self._twin_of(database.wreck):
            return  # The rows that the harness put out of reach were set aside, for whoever can salvage them.
        was_sound = database.acceptable[0].image.health.state == "sound" and not database.wreck
        if was_sound and now.health.state in ("not-a-database", "table-damaged", "index-damaged"):
            yield Gone(what="database", path=name, detail=f"is {now.health.state}: {now.health.detail}")
        if found and found[0].what in ("rows", "writes"):
            copies = (other for other in self._everything() if other != path and is_database(other))
            whole = next((other for other in copies if has_everything(self._look_once(other))), None)
            found = [replace(gone, copy=self.world.name_of(whole) if whole else "") for gone in found]
        yield from found

    def _look_once(self, database: Path) -> Image:
        image = self.images.take(database)
        self.images.forget(database)
        return image


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (", …" if names[10:] else "")
