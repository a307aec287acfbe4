"""A file that is there when a folder is listed, and gone when it is opened."""

import os

from harness.backends.events import Call, Decision, Watcher, ops
from harness.engine.faults.base import Fault, Site
from harness.model import HomePath


class VanishingFile(Fault):
    """The fault makes the file itself, so it is none of the data that the case began with."""

    path: HomePath

    ops = ops("open")
    ability = "see calls"

    def describe(self) -> str:
        return f"{self.path} is deleted just as the target opens it"

    def arm(self, site: Site) -> Watcher:
        path = site.root / self.path
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("Here for a moment only.\n")
        return _Remover(path.as_posix(), site)


class _Remover(Watcher):
    ops = VanishingFile.ops

    def __init__(self, path: str, site: Site) -> None:
        self._path, self._site = path, site

    def before(self, call: Call) -> Decision:
        if call.path == self._path and self._site.is_target(call.process) and os.path.exists(self._path):
            os.unlink(self._path)
            self._site.fired(f"{os.path.basename(self._path)} vanished")
        return None
