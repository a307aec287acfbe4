"""A folder with little room left."""

import errno
import os
from contextlib import suppress
from pathlib import Path

from harness.backends.events import DELETED, Answer, Call, Decision, Watcher, ops
from harness.engine.faults.base import Fault, Site
from harness.model import HomePath, Size
from harness.scenario.calls import describe_call


class Quota(Fault):
    """The target's writes fail with ENOSPC once the folder has grown by `free`. Deleting files makes room."""

    free: Size = 0
    folder: HomePath = "."
    """Relative to the root home, or `TMPDIR`."""

    ops = ops("write", "copy", "allocate")

    def place(self) -> str:
        return self.folder

    def feigns_a_full_disk(self) -> bool:
        return True

    def describe(self) -> str:
        return f"{'the home' if self.folder == '.' else self.folder} has {self.free:,} bytes free"

    def arm(self, site: Site) -> Watcher:
        watcher = _FullDisk(site, site.temporary if self.folder == "TMPDIR" else site.root / self.folder, self.free)
        site.fired("the quota is in place")
        return watcher


class _FullDisk(Watcher):
    ops = Quota.ops

    def __init__(self, site: Site, folder: Path, free: int) -> None:
        self._site, self._inside = site, f"{folder.as_posix()}/"
        self._used = self._measure()
        self._limit = self._used + free

    def before(self, call: Call) -> Decision:
        if not call.path.startswith(self._inside) or not self._site.is_target(call.process):
            return None
        if call.name == "ioctl":
            return Answer(-errno.EOPNOTSUPP)  # A clone would take no room, so make the program copy.
        growth = _growth(call)
        if growth and self._used + growth > self._limit:
            self._used = self._measure()  # The running total knows nothing of deletions.
            if self._used + growth > self._limit:
                self._site.fired(f"{describe_call(call, self._site.root)} failed with ENOSPC")
                return Answer(-errno.ENOSPC)
        self._used += growth
        return None

    def _measure(self) -> int:
        sizes = {}
        named = [os.path.join(folder, name) for folder, _, names in os.walk(self._inside) for name in names]
        unnamed = [
            file.source()
            for process in self._site.tracer.living()
            for file in process.open_files()
            if file.path.startswith(self._inside) and file.path.endswith(DELETED)
        ]
        for path in named + unnamed:
            with suppress(OSError):
                status = os.stat(path, follow_symlinks=path in unnamed)
                sizes[status.st_ino] = status.st_size
        return sum(sizes.values())


def _growth(call: Call) -> int:
    size = os.stat(call.file().source()).st_size
    start, _ = call.placement(size)
    length = call.length
    if call.op == "copy" and os.path.isfile(call.other):
        length = min(length, os.path.getsize(call.other) - start)  # Programs ask for far more than there is.
    return max(0, start + length - size)
