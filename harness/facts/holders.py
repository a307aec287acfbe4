"""Facts about the other processes that have a database open."""

from collections.abc import Iterator
from typing import Any

from harness.backends.events import DELETED, OpenFile
from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.state.sidecars import sidecar


def _open_files(scene: Scene) -> Iterator[tuple[int, OpenFile]]:
    """Yields each holder's descriptors on the database and its sidecars."""
    parts = {sidecar(scene.database, part) for part in ("", "-wal", "-shm")}
    for process in scene.window.holding:
        yield from ((process.pid, file) for file in process.open_files() if file.path.removesuffix(DELETED) in parts)


class Unreadable(Fact):
    """Something kept the command from the database: a lock, a refused open, any fault."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"refused": scene.window.was_refused, "holders": sorted(scene.window.holders)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        # A program can learn of a lock by asking for its owner, and then nothing is refused.
        if evidence["refused"] or evidence["holders"]:
            return None
        return "nothing held the database, and no call on it failed"


class Held(Fact):
    """`{pids}`, if given, lists holders, and `{count}` says how many they are."""

    takes = ("pids", "count")

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"pids": sorted(process.pid for process in scene.window.holding)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if not evidence["pids"]:
            return "no other process had it open"
        named = {number(pid) for pid in values["pids"].split(",")} if "pids" in values else set()
        if not named <= set(evidence["pids"]):
            return f"it was held by {', '.join(map(str, evidence['pids']))}"
        if "count" in values and named and number(values["count"]) != len(named):
            return f"the line itself names {len(named)}"
        return None


class HeldAfterDeletion(Held):
    """A process holds a database or a sidecar that has been deleted."""

    def begin(self, scene: Scene) -> list[int]:
        return [pid for pid, file in _open_files(scene) if file.path.endswith(DELETED)]

    def observe(self, scene: Scene, values: Values, memo: list[int]) -> Evidence:
        return {"pids": sorted({*memo, *self.begin(scene)})}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return super().contradiction(values, evidence) if evidence["pids"] else "no process held a deleted file of it"


class Attached(Fact):
    """There is a holder. Each still has its lock on the main file, and none has had a file deleted under it."""

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        files = list(_open_files(scene))
        main = sidecar(scene.database, "")
        locking = {pid for pid, file in files if file.path == main and file.is_locked()}
        return {
            "holders": len(files),
            "deleted": sorted({file.path.rpartition("/")[2] for _, file in files if file.path.endswith(DELETED)}),
            "unlocked": sorted({pid for pid, _ in files} - locking),
        }

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["deleted"]:
            return f"a process holds {' and '.join(evidence['deleted'])}"
        if evidence["unlocked"]:
            return f"process {evidence['unlocked'][0]} has the database open, and no lock on it"
        return None if evidence["holders"] else "no process has the database open any more"


class Quiet(Fact):
    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        return {"quiet": scene.window.was_quiet, "holders": sorted(scene.window.holders)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return None if evidence["quiet"] else f"{' and '.join(evidence['holders'])} had the database open throughout"


FACTS = {
    "database-unreadable": Unreadable(),
    "database-held": Held(),
    "database-quiet": Quiet(),
    "deleted-file-held": HeldAfterDeletion(),
    "holders-attached": Attached(),
}
