"""Facts about files that a command names."""

from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence


class CopySound(Fact):
    """Some file that `{glob}` matches, in the profile's home, is a database worth restoring."""

    needs = ("glob",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        paths = [path for path in scene.home.glob(values["glob"]) if not path.name.endswith(("-wal", "-shm"))]
        return {"states": {path.name: scene.images.take(path).health.state for path in sorted(paths)}}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if "sound" in evidence["states"].values():
            return None
        return "; ".join(f"{name} is {state}" for name, state in evidence["states"].items()) or "there is no such copy"


class FileExists(Fact):
    """`{path}` is a path as a command prints it, and `{glob}` a pattern relative to the profile's home."""

    takes = ("path", "glob")

    def __init__(self, *, present: bool) -> None:
        self._present = present

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        found: list[Path] = list(scene.home.glob(values["glob"])) if "glob" in values else []
        found += [path for path in [scene.path(values["path"])] if path.exists()] if "path" in values else []
        return {"found": sorted(path.name for path in found)[:10]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if bool(evidence["found"]) == self._present:
            return None
        wanted = values.get("glob") or values.get("path")
        return f"there is no {wanted}" if self._present else f"{', '.join(evidence['found'])} is there"


FACTS = {"copy-sound": CopySound(), "file-exists": FileExists(present=True), "file-absent": FileExists(present=False)}
