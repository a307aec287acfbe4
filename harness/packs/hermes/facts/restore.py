"""Facts about a database that was, or was not, replaced by an earlier copy."""

import time
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.packs.hermes import snapshots
from harness.rows import TableLoss
from harness.state.copies import describe_faults
from harness.state.survey import Item, digest_of


def _rows(losses: Iterable[TableLoss]) -> int:
    return sum(loss.missing + loss.changed for loss in losses)


def _database_name(scene: Scene) -> str:
    return str(scene.database.relative_to(scene.home))


def find_restore(scene: Scene) -> str:
    """Returns the id of the snapshot, of any profile, that has replaced the live database since the start."""
    start, now = scene.window.image, scene.now()
    was_broken = not start.has_rows or any(state != "index-damaged" for state in scene.window.damage)
    lost = _rows(now.lacks(start, scene.volatile))
    if not now.has_rows:
        return ""
    # A snapshot that the command itself took lacks only what writers have saved since, if anything.
    saved = scene.window.rows_saved
    is_short = bool(saved and saved - Counter(now.gains(start, scene.volatile)))
    is_set_back = is_short or scene.window.was_overwritten
    if not (lost or was_broken or is_set_back):
        return ""
    for home in dict.fromkeys([scene.home, *scene.world.homes.values()]):
        for name in reversed(snapshots.list_snapshots(home)):
            folder = home / snapshots.FOLDER / name
            source = scene.images.take(folder / _database_name(scene))
            is_contained = source.has_rows and not now.lacks(source, scene.volatile)
            # An old snapshot is contained in the live file anyway. It was restored only if the losses are its own.
            if is_contained and (was_broken or (lost and _rows(source.lacks(start, scene.volatile)) == lost)):
                return name
            is_equal = is_contained and is_set_back and not source.lacks(now, scene.volatile)
            if is_equal and (is_short or digest_of(scene.database) == digest_of(folder / _database_name(scene))):
                return name
    return ""


def _fault_of(scene: Scene, path: Path, source: Item) -> str:
    return scene.copies.fault_of_restore(path, scene.world.name_of(path), source)


class Restored(Fact):
    """The home has all of the backup that was asked for or, with no request, the database of the snapshot `{id}`.

    With `empty_folders: kept` it has each folder that the backup lists, too.
    """

    takes = ("id", "count", "empty_folders")
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        source = scene.requested
        if source is None and (folder := snapshots.find_snapshot(scene.home, values.get("id", ""))):
            image = scene.images.take(folder / _database_name(scene))
            return {"wrong": _fault_of(scene, scene.database, Item("database", image=image))}
        if source is None or values.get("id", source.name) != source.name:
            return {"wrong": "that is not a snapshot or archive which it could have restored"}
        wanted = {
            path: item
            for name, item in source.items.items()
            if not scene.allowed.routine.covers(path := source.home / name)
        }
        faults = [_fault_of(scene, path, item) for path, item in wanted.items()]
        if "empty_folders" in values:
            gone = (path for name in sorted(source.folders) if not (path := source.home / name).is_dir())
            gone = (path for path in gone if not scene.allowed.routine.covers_folder(path))
            faults += [f"{scene.world.name_of(path)}/ is missing" for path in gone]
        return {"wrong": describe_faults(faults), "files": [len(wanted), len(source.items)]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["wrong"]:
            return str(evidence["wrong"])
        if "count" in values and "files" in evidence:
            least, most = evidence["files"]
            return None if least <= number(values["count"]) <= most else f"there were {most} files to restore"
        return None


class NotRestored(Fact):
    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"restored": find_restore(scene)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return f"the database was replaced by the snapshot {evidence['restored']}" if evidence["restored"] else None


class RowsRemoved(Fact):
    """A restore took away `{sessions}` and `{messages}`."""

    takes = ("sessions", "messages")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        source = scene.requested and scene.requested.item_for(scene.database)
        losses = ((source and source.image) or scene.now()).lacks(scene.window.image, scene.volatile)
        bounds = {loss.table: [loss.missing, loss.missing + loss.changed] for loss in losses}
        return {"bounds": bounds, "offered": scene.window.rows_offered}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        for table in ("sessions", "messages"):
            least, most = evidence["bounds"].get(table, (0, 0))
            if table in values and not least <= number(values[table]) <= most + evidence["offered"]:
                return f"it took away {least} {table}"
        return None


class FilesRestored(Fact):
    """A restore that failed at one file had put back `{count}` others."""

    needs = ("count",)

    def begin(self, scene: Scene) -> int:
        return time.time_ns()

    def observe(self, scene: Scene, values: Values, memo: int) -> Evidence:
        paths = [scene.requested.home / name for name in scene.requested.items] if scene.requested else []
        return {"changed": sum(path.is_file() and path.stat().st_ctime_ns > memo for path in paths)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        # The one that failed may have changed too.
        if evidence["changed"] - number(values["count"]) in (0, 1):
            return None
        return f"{evidence['changed']} of the files had changed"


FACTS = {
    "restored": Restored(),
    "not-restored": NotRestored(),
    "files-restored": FilesRestored(),
    "rows-removed": RowsRemoved(),
}
