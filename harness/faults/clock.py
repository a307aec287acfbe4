"""Moves the time of day."""

import time

from harness.faults.base import Fault, Site
from harness.model import Seconds
from harness.tracer import clocks
from harness.tracer.events import Answer, Call, Decision, Process, Watcher, ops


class ClockOffset(Fault):
    """Commands that start from now on see a later time of day. Files keep their real times, so they look older."""

    ahead: Seconds

    ops = ops("clock")

    def describe(self) -> str:
        return f"the clock is {self.ahead:g} s ahead"

    def arm(self, site: Site) -> Watcher:
        return _Offset(site, int(self.ahead * clocks.SECOND))


class _Offset(Watcher):
    ops = ClockOffset.ops

    def __init__(self, site: Site, nanoseconds: int) -> None:
        self._site, self._nanoseconds = site, nanoseconds

    def executed(self, process: Process) -> None:
        if self._site.is_target(process):
            clocks.hide_fast_path(process.pid)
            self._site.fired("a program started with the later clock")

    def before(self, call: Call) -> Decision:
        if not self._site.is_target(call.process) or not clocks.asks_time_of_day(call):
            return None
        return Answer(clocks.tell_time(call, time.time_ns() + self._nanoseconds))


FAULTS = {"clock": ClockOffset}
