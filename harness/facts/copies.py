"""Compares a copy, whole, with what it was made from."""

from collections.abc import Callable
from pathlib import Path

from harness.facts.base import Scene
from harness.state.backups import Backup
from harness.state.images import Image, describe_losses
from harness.state.schemas import schema_changes
from harness.state.survey import Item, is_empty_folder

_DIFFERENCES_NAMED = 30


def how_image_differs(copy: Image, original: Image, volatile: list[str], *, rows_offered: int) -> str:
    """Writers may have added rows meanwhile."""
    if not original.has_rows or copy.is_same(original):
        return ""
    if not copy.has_rows or (copy.health.state != "sound" and original.health.state == "sound"):
        return f"it is {copy.health.state}"
    if lost := copy.lacks(original, volatile):
        return describe_losses(lost)
    if stale := copy.stale_indexes and copy.stale_indexes - original.stale_indexes:
        return f"the search index {min(stale)} does not agree with its table"
    gains = ((table, count) for table, count in copy.gains(original, volatile).items() if count > rows_offered)
    extra = (f"{table} has {count} rows too many" for table, count in gains)
    return next(schema_changes(original.schema, copy.schema, volatile, volatile), "") or next(extra, "")


def how_copy_differs(scene: Scene, backup: Backup, is_owed: Callable[[Path], bool]) -> str:
    """It has all that is owed, as that was at the start or is now, and nothing that the home never had."""
    found = []
    for path in scene.window.holdings:
        name = path.relative_to(backup.home).as_posix() if path.is_relative_to(backup.home) else ""
        if name and name not in backup.items and is_owed(path) and path.exists():
            found.append(f"it has no {name}")
    for name, copy in backup.items.items():
        path = backup.home / name
        if not scene.exemptions.routine.covers(path) and (wrong := _how_item_differs(scene, path, copy)):
            found.append(f"in its {name}, {wrong}")
    return every_difference(found)


def how_folders_differ(scene: Scene, backup: Backup, is_owed: Callable[[Path], bool]) -> str:
    """It lists each folder that was empty all along, and none that the home never had."""
    empty = scene.window.empty_folders
    listed = {backup.home / name for name in backup.folders}
    owed = (path for path in empty if path.is_relative_to(backup.home) and is_owed(path) and is_empty_folder(path))
    found = [f"it has no {path.relative_to(backup.home).as_posix()}/" for path in owed if path not in listed]
    invented = (path for path in sorted(listed) if is_owed(path) and path not in empty and not path.is_dir())
    found += [f"the home never had its {path.relative_to(backup.home).as_posix()}/" for path in invented]
    return every_difference(found)


def every_difference(found: list[str]) -> str:
    """All are given, so that one which a baseline lists cannot hide another."""
    more = len(found) - _DIFFERENCES_NAMED
    return "; ".join(found[:_DIFFERENCES_NAMED] + [f"{more} more files are wrong"] * (more > 0))


def _how_item_differs(scene: Scene, path: Path, copy: Item) -> str:
    before = scene.window.holdings.get(path)

    def against(original: Item | None) -> str:
        if original is None:
            return "there is something that the home never had"
        # SQLite gives a copy the default mode, which lets others read it.
        if copy.mode and original.mode and copy.mode & ~original.mode & (0o022 if copy.image else 0o077):
            return f"the mode is {copy.mode:o}, and the home's is {original.mode:o}"
        if not original.image:
            return "" if copy.digest == original.digest else "the content is not the home's"
        if not copy.image:
            return "there is no database" if original.image.has_rows else ""
        return how_image_differs(
            copy.image, original.image, scene.exemptions.parts_of(path), rows_offered=scene.rows_offered
        )

    wrong = against(before)
    # A database owes the rows that it had at the start, whatever has become of them since.
    if wrong and not (
        before and before.image and copy.image and copy.image.lacks(before.image, scene.exemptions.parts_of(path))
    ):
        return against(scene.survey.item(path, follow=True)) and wrong
    return wrong
