"""Facts about snapshots, archives and other files that a command says it made."""

from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.packs.hermes import snapshots
from harness.stores.backups import Backup, digest_of
from harness.stores.images import Image, describe_losses

_SETTINGS = ("config.yaml", ".env")


def _shortfall(copy: Image | None, original: Image, scene: Scene, name: str) -> str:
    """A copy is whole if it has every row that there was when the command started."""
    if copy is None and original.health.state != "missing":
        return f"it has no {name}"
    if copy is None or not original.has_rows:
        return ""
    if not copy.has_rows:
        return f"its {name} is {copy.health.state}"
    lost = describe_losses(copy.lacks(original, scene.volatile))
    return lost and f"in its {name}, {lost}"


def _settings(scene: Scene) -> dict[str, str]:
    return {name: digest_of(scene.home / name) for name in _SETTINGS if (scene.home / name).is_file()}


def _lacks(backup: Backup, scene: Scene, settings: dict[str, str], prefix: str = "") -> str:
    name = prefix + str(scene.database.relative_to(scene.home))
    now = _settings(scene)
    wrong = [each for each in settings if backup.digests.get(prefix + each, "") not in (settings[each], now.get(each))]
    lost = _shortfall(backup.databases.get(name), scene.window.image, scene, name)
    return lost or (f"its {wrong[0]} is missing, or is not the home's" if wrong else "")


class SnapshotComplete(Fact):
    """The snapshot `{id}`, or else one that is new since the start, holds the database and the settings.

    With `of: rows` it need only hold the rows of a sound database.
    """

    takes = ("id", "of")
    lasting = True
    ended_by = ("snapshot-deleted",)

    def begin(self, scene: Scene) -> dict[str, str]:
        return _settings(scene)

    def observe(self, scene: Scene, values: Values, memo: dict[str, str]) -> Evidence:
        new = [name for name in snapshots.list_snapshots(scene.home) if name not in scene.window.snapshots]
        name = values.get("id", new[-1] if new else None)
        if name is None:
            return {"lacks": "no snapshot was made"}
        folder = snapshots.find_snapshot(scene.home, name)
        if folder is None:
            return {"lacks": f"there is no snapshot {name}"}
        backup = snapshots.read_snapshot(folder, str(scene.database.relative_to(scene.home)), scene.images)
        if values.get("of") != "rows":
            return {"lacks": _lacks(backup, scene, memo)}
        return {"lacks": _lacks(backup, scene, {}) if scene.window.image.health.state == "sound" else ""}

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
    needs = ("file",)
    lasting = True

    def begin(self, scene: Scene) -> dict[str, str]:
        return _settings(scene)

    def observe(self, scene: Scene, values: Values, memo: dict[str, str]) -> Evidence:
        name = str(scene.database.relative_to(scene.home))
        backup = snapshots.read_archive(scene.path(values["file"]), name, scene.images)
        if backup is None:
            return {"lacks": "there is no readable archive at that path"}
        # An archive made from a profile may hold that profile alone, or the whole root.
        inside = f"{scene.home.relative_to(scene.world.root).as_posix()}/"
        whole_root = any(member.startswith(inside) for member in [*backup.digests, *backup.databases])
        return {"lacks": _lacks(backup, scene, memo, inside if whole_root else "")}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["lacks"]) or None


FACTS = {
    "snapshot-complete": SnapshotComplete(),
    "snapshot-count": SnapshotCount(),
    "snapshot-listed": SnapshotListed(),
    "snapshot-deleted": SnapshotDeleted(),
    "archive-complete": ArchiveComplete(),
}
