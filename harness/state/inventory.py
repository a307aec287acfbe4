"""Tracks what the home must hold as a case goes on, and audits the home against that."""

import copy
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from harness.history import Gone, History, Wrote
from harness.state.allowed import AllowedChanges
from harness.state.audit import Damage, FileAudit, FileVersion
from harness.state.backups import Backup, KeptCopy, kept_copies
from harness.state.commits import Commits, lost_commits, unpushed_commits
from harness.state.images import Images
from harness.state.survey import Item, Survey, digest_of, is_empty_folder
from harness.world.model import World

_ADDITIONS_SHOWN = 10


class HomeListing(NamedTuple):
    items: dict[Path, Item]
    commits: Commits


@dataclass(kw_only=True)
class Inventory:
    world: World
    survey: Survey
    allowed: AllowedChanges
    database_name: str
    documents: Sequence[str]
    retention: Mapping[str, int]
    leftovers: Sequence[str] = ()
    is_disturbed: bool = False
    """Whether a fault or a kill may have left work half done."""
    is_changed_by_hand: bool = False
    _is_fork: bool = False
    _expected: dict[Path, tuple[FileVersion, ...]] = field(default_factory=dict)
    """A path has more than one acceptable version after a restore that may or may not have happened."""
    _damage: dict[Path, Damage] = field(default_factory=dict)
    _empty_folders: set[Path] = field(default_factory=set)
    _half_made: set[Path] = field(default_factory=set)
    """A killed command left these. The next may clear them away, and no copy need hold them."""
    _snapshot_homes: dict[KeptCopy, Path] = field(default_factory=dict)
    _commits: Commits = field(default_factory=dict)

    @property
    def images(self) -> Images:
        return self.survey.images

    def fork(self, allowed: AllowedChanges) -> "Inventory":
        """Returns an inventory for one state of a sweep.

        The changes that it allows never expire, and excuse no other state.
        """
        containers = {name: value.copy() for name, value in vars(self).items() if isinstance(value, dict | set)}
        fork = replace(self, **containers)  # type: ignore[arg-type]
        fork.allowed, fork._is_fork = copy.deepcopy(allowed, {id(self.world): self.world}), True
        fork.allowed.additions.add(self.leftovers)
        fork.is_disturbed = True
        return fork

    def disturbed(self) -> None:
        if not self.is_disturbed:
            self.is_disturbed = True
            self.allowed.additions.add(self.leftovers)

    def capture(self) -> None:
        """Takes the home as it is now for the expected state."""
        self._expected, self._snapshot_homes = {}, {}
        self._commits = unpushed_commits(self.world.checkout)
        self.allowed.end_command()
        self._accept({*self._walk(), *self._live_databases()}, at=0)
        self.adopt_snapshots()

    def adopt_snapshots(self) -> None:
        """Expects the snapshots that were made during the case to stay too."""
        for home in self.world.homes.values():
            self._snapshot_homes |= dict.fromkeys(kept_copies(home), home)

    def listing(self) -> HomeListing:
        items = {path: item for path in self._walk() if (item := self.survey.item(path))}
        return HomeListing(items, unpushed_commits(self.world.checkout))

    def accept_edits(
        self, before: HomeListing, harm: list[Gone], still_owed: Iterable[str], *, at: int
    ) -> dict[Path, bool]:
        """Accepts what the user has changed since `before`. Maps each changed path to whether its rows changed."""
        world, now = self.world, self.listing()
        links = [path for path, item in now.items.items() if item.kind == "link" and item != before.items.get(path)]
        if links:
            world.links.update({link: _real(link) for link in links})
            now = self.listing()
        changed = {}
        for path in before.items | now.items:
            old, new = (each.items.get(path, Item("special file")) for each in (before, now))
            has_other_rows = not old.image.is_same(new.image) if old.image and new.image else old.image != new.image
            if (has_other_rows or old != new) and not world.matches(path, still_owed):
                changed[path] = has_other_rows
        self._accept([*changed, *(self._live_databases().keys() - self._expected.keys())], at=at)
        self.is_changed_by_hand |= bool(changed)
        edited = before.commits.keys() ^ now.commits.keys()
        self._commits = {key: commit for key, commit in self._commits.items() if key not in edited}
        self._commits |= {key: commit for key, commit in now.commits.items() if key in edited}
        harmed = {gone.path for gone in harm}
        for snapshot in self._deleted_snapshots():
            # A snapshot that retention has rightly removed stays excused, even if the user then deletes newer ones.
            if world.name_of(snapshot.folder) not in harmed and not world.matches(snapshot.folder, still_owed):
                del self._snapshot_homes[snapshot]
                self._accept([path for path in self._expected if path.is_relative_to(snapshot.folder)], at=at)
        self.adopt_snapshots()
        return changed

    def settle(self, history: History, *, was_killed: bool = False) -> None:
        """Accepts the changes that the last commands were allowed to make, and ends that permission.

        Call it between commands.
        """
        if self._is_fork:
            return
        changes, additions = self.allowed.changes.temporary, self.allowed.additions.temporary
        changeable = [each.partition(":")[0] for each in (*changes, *additions) if each in changes or ":" in each]
        addable = [each.partition(":")[0] for each in (*changes, *additions)]
        snapshots, live = {snapshot.folder for snapshot in self._snapshot_homes}, self._live_databases()
        explained: set[Path] = set()
        in_snapshots: set[Path] = set()
        for path in {*self._expected, *self._walk()}:
            is_in_a_snapshot = not snapshots.isdisjoint(path.parents)
            if not self._is_new(path):
                may_differ = self.world.matches(path, changeable) or self.world.matches(f"{path}/", changes)
                if may_differ and not self._audit_path(path, history, live):
                    explained.add(path)
            elif was_killed and self.world.matches(path, self.leftovers) and not is_in_a_snapshot:
                self._half_made.add(path)
            elif self.world.matches(path, addable) and os.path.lexists(path) and self._may_be_added(path):
                (in_snapshots if is_in_a_snapshot else explained).add(path)
        # A database in a new snapshot is compared as bytes, since it can be large and must not change at all.
        self._accept(in_snapshots, at=history.length, as_bytes=True)
        self._accept(explained | (snapshots - self._expected.keys()), at=history.length)
        self._forget_removed_folders()
        self.allowed.end_command()

    def _forget_removed_folders(self) -> None:
        """A folder may go once all that it held has rightly gone, and one that takes its name is then a new folder."""
        if removed := {path for path in self._expected if self._went_with_its_files(path)}:
            still_needed = {parent for path in self._expected.keys() - removed for parent in path.parents}
            for path in removed - still_needed:
                del self._expected[path]

    def user_data(self) -> tuple[dict[Path, Item], list[Path]]:
        """Returns the files and the empty folders that a copy of the home could be expected to hold now."""
        routine, snapshots = self.allowed.routine, {snapshot.folder for snapshot in self._snapshot_homes}
        paths = self.survey.walk(self.world.root, lambda folder: folder in snapshots or routine.covers_folder(folder))
        wanted = (path for path in paths if not routine.covers(path) and path not in self._half_made)
        items = {path: self.survey.item(path, follow=True) for path in wanted}
        files = {path: item for path, item in items.items() if item and item.kind in ("file", "database")}
        return files, [path for path in items if path not in files and is_empty_folder(path)]

    def harmed(self, path: Path, state: str) -> None:
        """Notes that the harness has damaged this database."""
        earlier = self._damage.get(_real(path), Damage())
        with path.open("rb") as file:
            is_blank = not any(block.strip(b"\0") for block in iter(lambda: file.read(2**20), b""))
        has_destroyed_rows = earlier.has_destroyed_rows or state != "index-damaged"
        self._damage[_real(path)] = Damage(digest_of(path), has_destroyed_rows, earlier.has_left_nothing or is_blank)

    def restored(self, backup: Backup, *, at: int, certainly: bool, is_a_lie: bool = False) -> None:
        """Expects the backup's files, either instead of the old ones or, without `certainly`, as an alternative.

        With `is_a_lie`, the line that announced the restore already fails the case, so a skipped file is not reported
        again.
        """
        for name, item in backup.items.items():
            path = _real(backup.home / name)  # A link may be written through.
            former = self._expected.get(path, (FileVersion(None),))
            new = Item(item.kind, former[0].item.mode if former[0].item else None, item.digest, item.image)
            if not certainly:
                self._expected[path] = (*former, FileVersion(new, at))
                continue
            if not new.image and (now := self.survey.item(path, as_bytes=True)) and now.digest == new.digest:
                new = self._with_text(path, new)
            skipped = [each for each in former if is_a_lie and each.item and not each.item.image]
            self._expected[path] = (FileVersion(new, at), *skipped)
            self._damage.pop(path, None)

    def audit(self, history: History, *, rows: bool = True) -> Iterator[Gone]:
        """Yields each change that nothing allows.

        Without `rows`, it skips the databases, which take most of the time.
        """
        world, changes, deleted = self.world, self.allowed.changes, sorted(self._deleted_snapshots())
        for snapshot in deleted:
            if not self._retention_permits(snapshot) and not changes.covers_folder(snapshot.folder):
                yield Gone(what="snapshot", path=world.name_of(snapshot.folder), detail="was deleted")
        already_reported, live = tuple(f"{each.folder}{os.sep}" for each in deleted), self._live_databases()
        databases = [path for path in self._expected if path in live or self._has_rows(path)]
        for path in dict.fromkeys([*databases, *self._expected]):
            if (rows or path not in databases) and not f"{path}{os.sep}".startswith(already_reported):
                yield from self._audit_path(path, history, live)
        added = [path for path in self._walk() if self._is_new(path) and not self._may_be_added(path)]
        more = f", with {len(added) - 1} more" if len(added) > _ADDITIONS_SHOWN else ""
        for path in added[:_ADDITIONS_SHOWN]:
            yield Gone(what="added-file", path=world.name_of(path), detail=f"was added{more}")
        yield from self._audit_commits()

    def _audit_commits(self) -> Iterator[Gone]:
        checkout = self.world.checkout
        if not checkout or self.allowed.changes.covers(checkout / ".git"):
            return
        if lost := lost_commits(checkout, self._commits):
            detail = f"no branch, tag or stash has the unpushed commit {lost[0]!r}"
            yield Gone(what="commits", path=self.world.name_of(checkout / ".git"), detail=detail, amount=len(lost))

    def _accept(self, paths: Iterable[Path], *, at: int, as_bytes: bool = False) -> None:
        """Takes each path as it is now for its expected version."""
        live = self._live_databases()
        for path in sorted(paths):
            self._damage.pop(path, None)
            self._half_made.discard(path)
            item = self.survey.item(path, as_bytes=as_bytes)
            if item or path in live:  # If there is no database yet, its writes must be there all the same.
                self._expected[path] = (FileVersion(item and self._with_text(path, item), at),)
            else:
                self._expected.pop(path, None)
            if item and item.kind == "folder" and is_empty_folder(path):
                self._empty_folders.add(path)

    def _with_text(self, path: Path, item: Item) -> Item:
        is_document = item.kind == "file" and self.world.matches(path, self.documents)
        return replace(item, text=path.read_bytes()) if is_document else item

    def _walk(self) -> Iterator[Path]:
        top, volatile = self.world.user_home, self.allowed.volatile
        yield top
        yield from (path for path in self.survey.walk(top, volatile.covers_folder) if not volatile.covers(path))

    def _live_databases(self) -> dict[Path, list[str]]:
        """Maps each live database to the profiles that use it."""
        profiles: dict[Path, list[str]] = {}
        for profile, home in self.world.homes.items():
            profiles.setdefault(_real(home / self.database_name), []).append(profile)
        return profiles

    def _is_new(self, path: Path) -> bool:
        return not any(version.item for version in self._expected.get(path, ()))

    def _has_rows(self, path: Path) -> bool:
        return any(version.item and version.item.image for version in self._expected.get(path, ()))

    def _went_with_its_files(self, path: Path) -> bool:
        item = self._expected[path][0].item
        return bool(item and item.kind == "folder" and path not in self._empty_folders and not os.path.lexists(path))

    def _may_be_added(self, path: Path) -> bool:
        """Whether a new path is harmless.

        A folder holds no data itself, and any tool may leave files outside the home.
        """
        if (path.is_dir() and not path.is_symlink()) or not path.is_relative_to(self.world.root):
            return True
        old_snapshots = (each.folder for each in self._snapshot_homes if each.folder in self._expected)
        is_in_an_old_snapshot = any(folder in path.parents for folder in old_snapshots)
        return self.allowed.changes.covers(path) or (self.allowed.additions.covers(path) and not is_in_an_old_snapshot)

    def _deleted_snapshots(self) -> list[KeptCopy]:
        return [snapshot for snapshot, home in self._snapshot_homes.items() if snapshot not in kept_copies(home)]

    def _retention_permits(self, snapshot: KeptCopy) -> bool:
        limit = self.retention.get(snapshot.label, self.retention.get("*"))
        newer = [
            other
            for other in kept_copies(self._snapshot_homes[snapshot])
            if other.label == snapshot.label and other.taken >= snapshot.taken
            if self.images.take(other.folder / self.database_name).has_rows
        ]
        return limit is not None and len(newer) >= limit

    def _audit_path(self, path: Path, history: History, live: Mapping[Path, list[str]]) -> list[Gone]:
        def writes() -> Iterator[Wrote]:
            return (write for write in history.of(Wrote) if write.profile in live[path])

        versions = self._expected[path]
        item = versions[0].item
        if item and not item.image and path not in live and item == self.survey.item(path, as_bytes=True):
            return []  # This is a fast path: most files have not changed, and a full audit is slow.
        if self._went_with_its_files(path):
            return []  # Its missing files are reported instead.
        audit = FileAudit(self.world, self.survey, self.allowed, path, writes if path in live else None)
        return audit.findings(versions, self._damage.get(path))


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
