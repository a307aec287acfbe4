"""An outside `mv` over files that a process may have open."""

import os
import shutil

from harness.backends.events import Watcher
from harness.engine.faults.base import Fault, Site
from harness.errors import CannotJudge
from harness.model import HomePath, OneOrMore


class Swap(Fault):
    """Each file is replaced by an exact copy. So nothing is lost, until a holder writes to the one that has gone."""

    files: OneOrMore[HomePath]

    ability = "replace open files"

    def describe(self) -> str:
        return f"a copy is moved over {', '.join(self.files)}"

    def arm(self, site: Site) -> Watcher:
        site.tracer.freeze()
        for name in self.files:
            if not (site.root / name).is_file():
                raise CannotJudge(f"there is no {name} to swap")
            draft = site.temporary / "swapped"
            shutil.copy(site.root / name, draft)
            os.replace(draft, site.root / name)
        site.fired("the files are swapped")
        return Watcher()
