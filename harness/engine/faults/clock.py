"""Moves the time of day."""

import time

from harness.backends.events import Call, Decision, Process, Watcher, ops
from harness.engine.faults.base import Fault, Site
from harness.model import Seconds


class ClockOffset(Fault):
    """Commands that start from now on see a later time of day. Files keep their real times, so they look older."""

    ahead: Seconds

    ops = ops("clock")
    ability = "set clocks"

    def describe(self) -> str:
        return f"the clock is {self.ahead:g} s ahead"

    def arm(self, site: Site) -> Watcher:
        return _Offset(site, int(self.ahead * 10**9))


class _Offset(Watcher):
    ops = ClockOffset.ops

    def __init__(self, site: Site, nanoseconds: int) -> None:
        self._site, self._nanoseconds = site, nanoseconds

    def executed(self, process: Process) -> None:
        if self._site.is_target(process):
            process.expose_clock_calls()
            self._site.fired("a program started with the later clock")

    def before(self, call: Call) -> Decision:
        if not self._site.is_target(call.process) or not call.asks_time_of_day():
            return None
        return call.tell_time(time.time_ns() + self._nanoseconds)
