"""A folder that has only so much room."""

import errno
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from harness.backends.base import Supervisor
from harness.backends.events import DELETED, Answer, Call, Decision, Process, Watcher, ops


class FullDisk(Watcher):
    """Fails each call that would make the folder's files larger by more than `free`. Deleting or cutting makes room."""

    ops = ops("write", "copy", "allocate")

    def __init__(
        self,
        tracer: Supervisor,
        folder: Path,
        free: int,
        applies_to: Callable[[Process], bool],
        on_refusal: Callable[[Call], None] = lambda call: None,
    ) -> None:
        self._tracer, self._inside, self._applies_to, self._on_refusal = (
            tracer,
            f"{folder.as_posix()}/",
            applies_to,
            on_refusal,
        )
        self._used = self._measure()
        self._limit = self._used + free

    def before(self, call: Call) -> Decision:
        if not call.path.startswith(self._inside) or not self._applies_to(call.process):
            return None
        if call.name == "ioctl":
            return Answer(-errno.EOPNOTSUPP)  # A clone would take no room, so the program is made to copy instead.
        more = growth(call)
        if more and self._used + more > self._limit:
            self._used = self._measure()  # The running total knows nothing of deletions.
            if self._used + more > self._limit:
                self._on_refusal(call)
                return Answer(-errno.ENOSPC)
        self._used += more
        return None

    def _measure(self) -> int:
        sizes = {}
        named = [os.path.join(folder, name) for folder, _, names in os.walk(self._inside) for name in names]
        unnamed = [
            file.source()
            for process in self._tracer.living()
            for file in process.open_files()
            if file.path.startswith(self._inside) and file.path.endswith(DELETED)
        ]
        for path in named + unnamed:
            with suppress(OSError):
                status = os.stat(path, follow_symlinks=path in unnamed)
                sizes[status.st_ino] = status.st_size
        return sum(sizes.values())


def growth(call: Call) -> int:
    size = os.stat(call.file().source()).st_size
    start, _ = call.placement(size)
    length = call.length
    if call.op == "copy" and os.path.isfile(call.other):
        length = min(length, os.path.getsize(call.other) - start)  # Programs ask for far more than there is.
    return max(0, start + length - size)
