"""Facts about snapshots, archives and other files that a command says it made."""

from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.facts.copies import how_copy_differs, how_folders_differ
from harness.history import Evidence
from harness.packs.hermes import snapshots


def _is_replaced(scene: Scene, path: Path) -> bool:
    before, source = scene.window.holdings[path], scene.requested
    incoming = (
        source.items.get(path.relative_to(source.home).as_posix())
        if source and path.is_relative_to(source.home)
        else None
    )
    if before.image:
        return before.image.health.state == "sound" and (
            incoming is not None or (not source and path == scene.database)
        )
    return incoming is not None and incoming.digest != before.digest


class SnapshotComplete(Fact):
    """The snapshot `{id}`, or else one that is new since the start, is a whole copy of the profile's state.

    With `of: rows` it need only hold what the requested restore replaces, and no damaged database.
    """

    takes = ("id", "of")
    lasting = True
    ended_by = ("snapshot-deleted",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        new = [name for name in snapshots.list_snapshots(scene.home) if name not in scene.window.snapshots]
        name = values.get("id", new[-1] if new else None)
        if name is None:
            return {"lacks": "no snapshot was made"}
        folder = snapshots.find_snapshot(scene.home, name)
        if folder is None:
            return {"lacks": f"there is no snapshot {name}"}
        backup = snapshots.read_snapshot(folder, scene.survey)

        def is_owed(path: Path) -> bool:
            if values.get("of") == "rows":
                return _is_replaced(scene, path)
            return path == scene.database or snapshots.is_in_a_snapshot(
                path.relative_to(scene.home).as_posix(), scene.world.release
            )

        faults = (how_copy_differs(scene, backup, is_owed), snapshots.what_manifest_has_wrong(folder, backup))
        return {"lacks": "; ".join(filter(None, faults))}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["lacks"]) or None


class SnapshotCount(Fact):
    """There are `{count}` snapshots, or exactly those in `{ids}`."""

    takes = ("count", "ids")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"ids": snapshots.list_snapshots(scene.home)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        ids = evidence["ids"] or ["none"]
        if "ids" in values:
            return None if sorted(values["ids"].split(", ")) == ids else f"the snapshots are: {', '.join(ids)}"
        count = len(evidence["ids"])
        return None if number(values["count"]) == count else f"there are {count} snapshots"


class SnapshotListed(Fact):
    """The snapshot `{id}` has `{count}` files, and is `{has}` (`with` or `without`) the database."""

    takes = ("count", "has")
    needs = ("id",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        folder = snapshots.find_snapshot(scene.home, values["id"])
        if folder is None:
            return {"nonsense": f"there is no snapshot {values['id']}"}
        files = [path for path in folder.rglob("*") if path.is_file() and path != folder / "manifest.json"]
        has = folder / scene.database.relative_to(scene.home) in files
        return {"count": len(files), "has": "with" if has else "without"}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if "count" in values and number(values["count"]) != evidence["count"]:
            return f"it has {evidence['count']} files"
        return (
            None if values.get("has", evidence["has"]) == evidence["has"] else f"it is {evidence['has']} the database"
        )


class SnapshotDeleted(Fact):
    needs = ("id",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"before": scene.window.snapshots, "now": snapshots.list_snapshots(scene.home)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if values["id"] in evidence["now"]:
            return "that snapshot is still there"
        return None if values["id"] in evidence["before"] else "there was no such snapshot"


class ArchiveComplete(Fact):
    """With `empty_folders: kept` it owes the empty folders too, for a program that promises them."""

    needs = ("file",)
    takes = ("empty_folders",)
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        archive = scene.path(values["file"])
        backup = snapshots.read_archive(archive, scene.world, scene.home, scene.images)
        if backup is None:
            return {"lacks": "there is no readable archive at that path"}
        root = scene.world.root
        for home in (home for home in scene.world.homes.values() if home.is_relative_to(backup.home)):
            if loss := snapshots.why_database_is_missed(home):
                return {"lacks": f"it has no {scene.world.name_of(home / 'state.db')}: {loss}"}
        backup.items = {
            name: each for name, each in backup.items.items() if snapshots.is_in_an_archive(name, backup.home)
        }
        owed = {path for path in scene.window.holdings if snapshots.is_in_an_archive(scene.world.name_of(path), root)}
        faults = [how_copy_differs(scene, backup, (owed - {archive}).__contains__)]

        def is_archived(folder: Path) -> bool:
            is_routine = scene.exemptions.routine.covers_folder(folder)
            return not is_routine and snapshots.is_in_an_archive(f"{scene.world.name_of(folder)}/file", root)

        if "empty_folders" in values:
            faults.append(how_folders_differ(scene, backup, is_archived))
        return {"lacks": "; ".join(filter(None, faults))}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["lacks"]) or None


FACTS = {
    "snapshot-complete": SnapshotComplete(),
    "snapshot-count": SnapshotCount(),
    "snapshot-listed": SnapshotListed(),
    "snapshot-deleted": SnapshotDeleted(),
    "archive-complete": ArchiveComplete(),
}
