"""A folder with little room left."""

from harness.backends.events import Call, Watcher
from harness.backends.full_disk import FullDisk
from harness.engine.faults.base import Fault, Site
from harness.model import HomePath, Size
from harness.scenario.calls import describe_call


class Quota(Fault):
    """The target's writes fail with ENOSPC once the folder has grown by `free`. Deleting files makes room."""

    free: Size = 0
    folder: HomePath = "."
    """Relative to the root home, or `TMPDIR`."""

    ops = FullDisk.ops

    def place(self) -> str:
        return self.folder

    def feigns_a_full_disk(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{'the home' if self.folder == '.' else self.folder} has {self.free:,} bytes free"

    def arm(self, site: Site) -> Watcher:
        def on_refusal(call: Call) -> None:
            site.fired(f"{describe_call(call, site.root)} failed with ENOSPC")

        folder = site.temporary if self.folder == "TMPDIR" else site.root / self.folder
        site.fired("the quota is in place")
        return FullDisk(site.tracer, folder, self.free, site.is_target, on_refusal)
