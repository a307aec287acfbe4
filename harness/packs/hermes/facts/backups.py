"""Facts about snapshots, archives and other files that a command says it made."""

from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.packs.hermes import snapshots
from harness.state.copies import describe_faults


def _is_replaced(scene: Scene, path: Path) -> bool:
    """Whether the requested restore would overwrite something of value at this path."""
    before, incoming = scene.window.files[path], scene.requested.item_for(path) if scene.requested else None
    if before.image:
        is_overwritten = incoming is not None if scene.requested else path == scene.database
        return is_overwritten and before.image.health.state == "sound"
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

        def is_wanted(path: Path) -> bool:
            if values.get("of") == "rows":
                return path.exists() and _is_replaced(scene, path)
            is_listed = snapshots.is_in_a_snapshot(path.relative_to(scene.home).as_posix(), scene.world.release)
            return (is_listed or path == scene.database) and path.exists()

        faults = [*scene.copies.faults_of_backup(backup, is_wanted), snapshots.what_manifest_has_wrong(folder, backup)]
        return {"lacks": describe_faults(faults)}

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
    """With `empty_folders: kept` it must have the empty folders too, for a program that promises them."""

    needs = ("file",)
    takes = ("empty_folders",)
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        archive = scene.path(values["file"])
        backup = snapshots.read_archive(archive, scene.world, scene.home, scene.survey)
        if backup is None:
            return {"lacks": "there is no readable archive at that path"}
        root = scene.world.root
        for home in (home for home in scene.world.homes.values() if home.is_relative_to(backup.home)):
            if loss := snapshots.why_database_is_missed(home):
                return {"lacks": f"it has no {scene.world.name_of(home / 'state.db')}: {loss}"}
        backup.items = {
            name: each for name, each in backup.items.items() if snapshots.is_in_an_archive(name, backup.home)
        }

        def is_wanted(path: Path) -> bool:
            return path != archive and snapshots.is_in_an_archive(scene.world.name_of(path), root) and path.exists()

        def is_folder_wanted(folder: Path) -> bool:
            is_routine = scene.allowed.routine.covers_folder(folder)
            return not is_routine and snapshots.is_in_an_archive(f"{scene.world.name_of(folder)}/file", root)

        faults = list(scene.copies.faults_of_backup(backup, is_wanted))
        if "empty_folders" in values:
            faults += scene.copies.faults_of_listed_folders(backup, is_folder_wanted)
        return {"lacks": describe_faults(faults)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["lacks"]) or None


FACTS = {
    "snapshot-complete": SnapshotComplete(),
    "snapshot-count": SnapshotCount(),
    "snapshot-listed": SnapshotListed(),
    "snapshot-deleted": SnapshotDeleted(),
    "archive-complete": ArchiveComplete(),
}
