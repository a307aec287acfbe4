"""One rerun for each call on the home with SIGINT, as Ctrl-C sends it, and one with SIGTERM, as `docker stop` does."""

from harness.backends.events import Call, Decision, Process
from harness.state.problems import Problem
from harness.sweep.faults.points import Point, PointInjector
from harness.sweep.faults.reruns import Rerun, RerunFault
from harness.sweep.promises import Promise
from harness.sweep.workspace import CommandRun


class Signaller(PointInjector):
    """Sends the signal as a call begins. The call is still made, and the handler runs as it returns."""

    _last_call: Call | None = None
    _under_way: Call | None = None
    _first_process: Process | None = None

    @staticmethod
    def ways(call: Call, path: str) -> tuple[str, ...]:
        return "SIGINT", "SIGTERM"

    def inject(self, call: Call) -> Decision:
        tracer, chain = self.workspace.tracer, [call.process]
        while chain[0].parent and chain[0].parent.status is None:
            chain.insert(0, chain[0].parent)
        self.workspace.note_a_signal()
        if self.stops:
            self._last_call = call
        elif self.point.fault == "SIGINT":
            tracer.signal(chain[0], "interrupt", call)
        else:
            # A wrapper with no handler is skipped, so that the signal reaches the handler of the program that it runs.
            self._first_process, self._under_way = chain[0], call
            for process in [each for each in chain if each.handles_stop()][:1] or chain:
                tracer.signal(process, "stop", call)
        return None

    def wants_result(self, call: Call) -> bool:
        return call is self._last_call or call is self._under_way

    def after(self, call: Call) -> None:
        if call is self._last_call:
            self.workspace.kill_all()
        self.interrupted(call)

    def interrupted(self, call: Call) -> None:
        self._under_way = None
        self._end_container()

    def exited(self, process: Process) -> None:
        if self._under_way and process is self._under_way.process:
            self._under_way = None
        self._end_container()

    def _end_container(self) -> None:
        """Kills the rest once the first process has ended, as a container does.

        It waits for the call, to be deterministic.
        """
        if (first := self._first_process) and first.status is not None and not self._under_way:
            self._first_process = None
            for other in self.workspace.tracer.living(first.owner):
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
