"""One rerun for each call on the home with SIGINT, as Ctrl-C sends it, and one with SIGTERM, as `docker stop` does."""

import os
from pathlib import Path

from harness.backends.events import Call, Decision, Process
from harness.state.problems import Problem
from harness.sweep.faults.points import Point, PointInjector
from harness.sweep.faults.reruns import Rerun, RerunFault
from harness.sweep.promises import Promise
from harness.sweep.workspace import CommandRun


class Signaller(PointInjector):
    """Sends the signal as a call returns. Sent any sooner, it could end the process from another thread in mid-call."""

    _under_way: Call | None = None
    _first_process: Process | None = None

    @staticmethod
    def ways(call: Call, path: str) -> tuple[str, ...]:
        return "SIGINT", "SIGTERM"

    def inject(self, call: Call) -> Decision:
        # A call on a pipe may wait until a signal comes. Alone, `is_fifo` raises for a name that cannot be looked up.
        if os.path.exists(call.path) and Path(call.path).is_fifo():
            self._send(call)
        else:
            self._under_way = call
        return None

    def wants_result(self, call: Call) -> bool:
        return call is self._under_way

    def after(self, call: Call) -> None:
        self._send(call)

    def interrupted(self, call: Call) -> None:
        self._send(call)

    def _send(self, call: Call) -> None:
        tracer, chain, self._under_way = self.workspace.tracer, [call.process], None
        while chain[0].parent and chain[0].parent.status is None:
            chain.insert(0, chain[0].parent)
        self.workspace.note_a_signal()
        if self.stops:
            self.workspace.kill_all()
        elif self.point.fault == "SIGINT":
            tracer.signal(chain[0], "interrupt", call)
        else:
            # A wrapper with no handler is skipped, so that the signal reaches the handler of the program that it runs.
            self._first_process = chain[0]
            for process in [each for each in chain if each.handles_stop()][:1] or chain:
                tracer.signal(process, "stop", call)

    def exited(self, process: Process) -> None:
        if self._under_way and process is self._under_way.process:
            self.fired = self._under_way = None
        if process is self._first_process:  # A container kills the rest once its first process has ended.
            for other in self.workspace.tracer.living(process.owner):
                self.workspace.tracer.signal(other, "kill")


class Signal(RerunFault):
    injector, noun = Signaller, "signals"

    def claims(self, run: CommandRun) -> list[Promise]:
        """Exit status 0 promises nothing here, since a program that is asked to stop may exit with it."""
        return run.promises

    def event(self, point: Point) -> str:
        return f"is under way when {point.fault} comes"

    def cause(self, story: Rerun, problem: Problem) -> str:
        if problem.rule == "hang":
            return "hangs-after-signal"
        return "cannot-run-again" if problem.rule in ("stuck", "lost-by-next-run") else "signal-leaves-damage"


FAULT = Signal
