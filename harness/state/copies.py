"""Judges a copy against the home that it was made from, and a restored home against its backup."""

import stat
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from harness.state.allowed import AllowedChanges
from harness.state.backups import Backup
from harness.state.differences import Difference, Reasons, differences
from harness.state.survey import Item, Survey, is_empty_folder

_FAULTS_SHOWN = 30

IsWanted = Callable[[Path], bool]


@dataclass(frozen=True)
class CopyJudge:
    survey: Survey
    allowed: AllowedChanges
    originals: Mapping[Path, Item]
    """The home's files as they were when the command started."""
    empty_folders: Collection[Path]
    rows_offered: int
    """How many rows writers have tried to add since then."""

    def faults_of_folder(self, source: Path, copy: Path, home: Path, is_wanted: IsWanted) -> Iterator[str]:
        """Yields what is wrong with `copy`, which must have the wanted files of `source`.

        Names are relative to `home`.
        """
        wanted = {path for path in self.originals if path.is_relative_to(source) and is_wanted(path)}
        backup = Backup(copy.name, home)
        for path in sorted(wanted):
            if item := self.survey.item(copy / path.relative_to(source), follow=True):
                backup.items[path.relative_to(home).as_posix()] = item
        return self.faults_of_backup(backup, wanted.__contains__)

    def faults_of_backup(self, backup: Backup, is_wanted: IsWanted) -> Iterator[str]:
        """Yields what is wrong with a backup.

        It must have each wanted file, as it was at the start or is now, and nothing that the home never had.
        """
        for path in self.originals:
            name = path.relative_to(backup.home).as_posix() if path.is_relative_to(backup.home) else ""
            if name and name not in backup.items and is_wanted(path):
                yield f"it has no {name}"
        for name, copy in backup.items.items():
            if not self.allowed.routine.covers(path := backup.home / name):
                yield from (f"in its {name}, {fault}" for fault in self._faults_of_file(path, copy))

    def faults_of_listed_folders(self, backup: Backup, is_wanted: IsWanted) -> Iterator[str]:
        """Checks that a backup lists each folder that was empty all along, and no folder that the home never had."""
        listed = {backup.home / name for name in backup.folders}
        for path in self.empty_folders:
            if path.is_relative_to(backup.home) and path not in listed and is_wanted(path) and is_empty_folder(path):
                yield f"it has no {path.relative_to(backup.home).as_posix()}/"
        for path in sorted(listed):
            if is_wanted(path) and path not in self.empty_folders and not path.is_dir():
                yield f"the home never had its {path.relative_to(backup.home).as_posix()}/"

    def fault_of_restore(self, path: Path, name: str, source: Item) -> str:
        """Says how a restored file differs from the backup's.

        Its mode is not compared, since an overwrite keeps the old one.
        """
        if not path.exists():
            return f"{name} is missing"
        now = self.survey.item_like(source, path, follow=True)
        for found in differences(replace(source, mode=None), now, self._reasons(path, source)):
            return f"{name} is not the backup's" + (f": {_words(found)}" if source.image else "")
        return ""

    def _faults_of_file(self, path: Path, copy: Item) -> list[str]:
        if copy.path and is_link_to(copy.path, path):
            return ["there is a link, and no copy"]
        before = self.originals.get(path)
        found = list(differences(before, copy, self._reasons(path, before))) if before else []
        if before and not found:
            return []
        # The file may have changed since the start, but a database's copy must have the rows that it had then.
        is_settled = copy.path == path or any(each.what == "rows" for each in found)
        now = None if is_settled else self.survey.item(path, follow=True)
        if now and not any(differences(now, copy, self._reasons(path, now))):
            return []
        if not before:
            return ["there is something that the home never had"]
        return [_words(each) for each in found if each is found[0] or each.what == "mode"]

    def _reasons(self, path: Path, original: Item) -> Reasons:
        """Returns how a copy may differ.

        It may be more private, but a script must stay executable. A database's copy may be more readable, since SQLite
        creates it so.
        """
        return Reasons(
            changeable=self.allowed.changes.parts_of(path),
            mode_may_gain=~0o022 if original.image else ~0o077,
            mode_may_lose=~0 if original.image else ~stat.S_IXUSR,
            rows_written=lambda earlier, later: defaultdict(lambda: self.rows_offered),
        )


def is_link_to(copy: Path, original: Path) -> bool:
    """Whether the copy is a hard or symbolic link to the original, and so would change or vanish with it."""
    if copy == original or not original.exists():
        return False
    return copy.samefile(original) or (copy.is_symlink() and not original.is_symlink())


def describe_faults(faults: Iterable[str]) -> str:
    """Joins the faults into one message. It names them all, so that a known fault cannot hide a new one."""
    remaining = filter(None, faults)
    shown = list(islice(remaining, _FAULTS_SHOWN))
    if more := len(list(remaining)):
        shown.append(f"{more} more files are wrong")
    return "; ".join(shown)


def _words(difference: Difference) -> str:
    return difference.in_a_copy or difference.detail
