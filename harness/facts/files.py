"""Facts about files that a command names."""

import glob
import re
from pathlib import Path
from typing import Any

from harness.facts.base import Fact, Scene, Values
from harness.history import Evidence
from harness.state.copies import describe_faults, is_link_to
from harness.state.sidecars import SIDECARS

_PLACEHOLDER = re.compile(r"\{(\w+)\}")


def _filled(template: str, values: Values) -> str:
    return _PLACEHOLDER.sub(lambda use: values.get(use[1], use[0]), template)


class CopySound(Fact):
    """Some file that `{glob}` matches, in the profile's home, is a database worth restoring."""

    needs = ("glob",)

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        paths = [path for path in scene.home.glob(values["glob"]) if not path.name.endswith(SIDECARS)]
        links = {path.name: "a link, and no copy" for path in paths if is_link_to(path, scene.database)}
        return {"states": {path.name: scene.images.take(path).health.state for path in sorted(paths)} | links}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if "sound" in evidence["states"].values():
            return None
        return "; ".join(f"{name} is {state}" for name, state in evidence["states"].items()) or "there is no such copy"


class CopyComplete(Fact):
    """The file or folder `{path}` holds what `{of}`, in the profile's home, did. The default is the database."""

    needs = ("path",)
    takes = ("of",)
    lasting = True

    def uses(self, values: Values) -> set[str]:
        return super().uses(values) | set(_PLACEHOLDER.findall(values.get("of", "") + values.get("path", "")))

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        source = scene.home / _filled(values["of"], values) if "of" in values else scene.database
        copy = scene.path(written := _filled(values["path"], values))
        if not copy.exists():
            return {"wrong": f"there is no {written}"}

        def is_wanted(path: Path) -> bool:
            return not (scene.window.files[path].image and scene.window.damage)

        faults = list(scene.copies.faults_of_folder(source, copy, scene.world.root, is_wanted))
        for path in scene.window.empty_folders:
            if path.is_relative_to(source) and not (copy / path.relative_to(source)).is_dir():
                faults.append(f"it has no {scene.world.name_of(path)}/")
        return {"wrong": describe_faults(faults)}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        return str(evidence["wrong"]) or None


class FileExists(Fact):
    """`{path}` is a path as a command prints it, and `{glob}` a pattern relative to the profile's home."""

    takes = ("path", "glob")

    def __init__(self, *, present: bool) -> None:
        self._present = present

    def uses(self, values: Values) -> set[str]:
        return super().uses(values) | set(_PLACEHOLDER.findall(values.get("glob", "")))

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        plain = {name: glob.escape(value) for name, value in values.items()}
        found: list[Path] = list(scene.home.glob(_filled(values["glob"], plain))) if "glob" in values else []
        found += [path for path in [scene.path(values["path"])] if path.exists()] if "path" in values else []
        return {"found": sorted(path.name for path in found)[:10]}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if bool(evidence["found"]) == self._present:
            return None
        wanted = _filled(values.get("glob", ""), values) or values.get("path")
        return f"there is no {wanted}" if self._present else f"{', '.join(evidence['found'])} is there"


FACTS = {
    "copy-complete": CopyComplete(),
    "copy-sound": CopySound(),
    "file-exists": FileExists(present=True),
    "file-absent": FileExists(present=False),
}
