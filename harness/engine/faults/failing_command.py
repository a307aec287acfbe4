"""A program that the target starts, and that fails at once."""

from pydantic import Field

from harness.backends.events import Call, Decision, Watcher, ops
from harness.engine.faults.base import Fault, Site
from harness.scenario.calls import starts_program


class FailingCommand(Fault):
    runs: str
    """The program and some of its arguments, such as `uv install`."""
    status: int = Field(default=1, ge=1, le=255)

    ops = ops("exec")

    def describe(self) -> str:
        return f"`{self.runs}` exits {self.status} whenever it is started"

    def arm(self, site: Site) -> Watcher:
        return _CommandFailer(self, site)


class _CommandFailer(Watcher):
    ops = FailingCommand.ops

    def __init__(self, fault: FailingCommand, site: Site) -> None:
        self._fault, self._site = fault, site

    def before(self, call: Call) -> Decision:
        if self._site.is_target(call.process) and starts_program(call, self._fault.runs):
            call.exit_instead(self._fault.status)
            self._site.fired(f"`{self._fault.runs}` exited {self._fault.status}")
        return None
