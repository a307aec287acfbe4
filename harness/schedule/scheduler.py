"""Runs one thread at a time, so that a schedule gives the same history however loaded the machine is.

Every thread is parked before each call that matters, and at each sleep. Once all threads are parked or waiting in the
kernel, one is let go. Clocks move only with the calls that are let go, so holding a thread makes no other time out.
A thread that asks whether a child has ended is answered only then too, so the answer does not depend on their speeds.
"""

import time
from abc import ABC, abstractmethod

from harness.backends.base import Supervisor
from harness.backends.events import Call, Decision, Hold, Process, Watcher, ops

TICK_SECONDS = 0.002
"""A thread that blocks in the kernel makes no stop, so it is noticed only at a tick."""


class Scheduler(Watcher, ABC):
    ops = ops("poll-child")
    order = 5  # It comes before the monitor and the faults, which must see a call when it really happens.
    busy_seconds_max = 30.0
    """How long a thread may compute before others go on beside it."""

    def __init__(self, tracer: Supervisor, seed: int, epoch: float) -> None:
        self.tracer, self.time = tracer, tracer.timekeeper(seed, epoch)
        self._parked: dict[int, Call] = {}
        self._polls: list[Call] = []
        self._may_be_at_rest = True

    def schedules(self, process: Process) -> bool:
        return True

    @abstractmethod
    def matters(self, call: Call) -> bool: ...

    @abstractmethod
    def choose(self) -> Call | None:
        """Returns the call from `ready` that runs next, or None to let time pass."""

    def may_skip_time(self) -> bool:
        return True

    def before(self, call: Call) -> Decision:
        if not self.schedules(call.process):
            return None
        if call.op == "poll-child":
            self._polls.append(call)
        elif self.matters(call):
            self._parked[call.thread] = call
        else:
            return None
        self._may_be_at_rest = True
        return Hold()

    def exited(self, process: Process) -> None:
        self._may_be_at_rest = True

    def ready(self) -> list[Call]:
        self._parked = {thread: call for thread, call in self._parked.items() if self.tracer.is_held(call)}
        return sorted(self._parked.values(), key=lambda call: (call.process.pid, call.thread))

    def pump(self) -> bool:
        """Lets one thread take a step, and waits until all are idle again. Returns whether anything happened."""
        if self.settle():
            return True
        if self.time.wake_the_due():
            self.settle()
        if call := self.choose():
            # An access takes no time, so that the clock is the same whether or not accesses are watched.
            if call.op != "access":
                self.time.pass_a_call()
            self.tracer.release(self._parked.pop(call.thread))
        elif not (self.may_skip_time() and self.time.skip_to_next_waking()):
            # All are waiting for something real, such as a timeout in `poll`.
            began = time.monotonic_ns()
            happened = bool(self.tracer.living()) and self.tracer.step()
            self.time.pass_real_wait(time.monotonic_ns() - began)
            if not happened:
                return False
        self.settle()
        return True

    def settle(self) -> bool:
        """Waits until every thread is idle, and returns whether anything happened meanwhile."""
        tracer, happened, self._may_be_at_rest = self.tracer, False, True
        deadline = time.monotonic() + self.busy_seconds_max
        while tracer.living() and time.monotonic() < deadline:
            # Checking for idleness costs more than a call, so a thread that has just made one is assumed to be running.
            if self._may_be_at_rest or not tracer.unheld():
                self._may_be_at_rest = False
                if tracer.step(block=False):
                    happened = self._may_be_at_rest = True
                    continue
                if tracer.at_rest() and not self._answer_a_poll():
                    break
            if tracer.step():
                happened = True
            else:
                self._may_be_at_rest = True
        while self._answer_a_poll():
            happened = True
        return happened

    def _answer_a_poll(self) -> bool:
        if not self._polls:
            return False
        self._polls.remove(first := min(self._polls, key=lambda call: call.thread))
        self.tracer.release(first)
        return True
