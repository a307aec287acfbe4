"""Hides an actor from the target, as if it ran in another container."""

import errno

from harness.backends.events import Answer, Call, Decision, Process, Watcher, ops
from harness.engine.faults.base import Fault, Site
from harness.errors import CannotJudge
from harness.model import Name


class Invisible(Fault):
    """It is not in the process table, and no signal reaches it. Its locks stay."""

    who: Name

    ops = ops("open", "stat", "signal")
    ability = "hide processes"

    def describe(self) -> str:
        return f"{self.who} cannot be seen in the process table"

    def arm(self, site: Site) -> Watcher:
        if not site.tracer.living(self.who):
            raise CannotJudge(f"{self.who} is not running, so it cannot be hidden")
        site.fired(f"{self.who} is hidden")
        return _ProcessHider(self.who, site)


class _ProcessHider(Watcher):
    ops = Invisible.ops

    def __init__(self, who: str, site: Site) -> None:
        self._who, self._site = who, site

    def before(self, call: Call) -> Decision:
        if not self._site.is_target(call.process):
            return None
        pid = call.concerns()
        if pid and self._hides(pid, call.process):
            return Answer(-errno.ESRCH if call.op == "signal" else -errno.ENOENT)
        return None

    def _hides(self, pid: int, viewer: Process) -> bool:
        process = self._site.tracer.process_of(pid)
        return process is not None and process.owner == self._who != viewer.owner
