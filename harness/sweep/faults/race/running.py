"""Runs the commands of a race once: at the same time in a given order, or one after another."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from harness.backends.base import ForkServer, Supervisor, Timekeeper
from harness.backends.events import Call, Process, Watcher
from harness.errors import CannotJudge
from harness.schedule.order_scheduler import OrderScheduler
from harness.schedule.orders import Order, Position, RaceStep
from harness.schedule.scheduler import TICK_SECONDS
from harness.state.references import CleanRun
from harness.state.tree import Tree
from harness.sweep.disk.recording import Recording
from harness.sweep.promises import Listener, Promise, promise_in
from harness.sweep.session import SERVER, Outcome, Session
from harness.sweep.usage import UsageWatcher
from harness.sweep.workspace import Workspace

_STILL_SECONDS = 0.5  # If all threads wait this long with no timeout, they are deadlocked.
_SLOW_CALL_NANOSECONDS = 3_000_000
_HELD_LAUNCH = 10  # A fork server keeps its process ids, so they must lie beyond those of any run.


class RaceRun(NamedTuple):
    outcomes: dict[int, Outcome]
    """The outcome of each command, by its number."""
    promises: list[Promise]
    steps: list[RaceStep]
    has_switched: bool
    """Whether every switch in the order took place."""
    hang: str
    """If the commands did not end, this says how they hung."""
    saw_memory: bool
    most_looks: Counter[str]

    @property
    def succeeded(self) -> frozenset[int]:
        return frozenset(number for number, outcome in self.outcomes.items() if outcome.status == 0)


class Runner:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._options = workspace, workspace.options
        beside = [workspace.words_of(text) for text in self._options.beside] or [workspace.command_words()]
        self.commands = dict(enumerate([workspace.command_words(), *beside], 1))
        self.records = False
        self.recording: Recording | None = None
        """The recording of the latest run, if `records` is set."""
        self.on_step: Callable[[Position, Call], None] | None = None
        self.looks_alone = Counter[str]()

    def together(self, order: Order, *, sees_memory: bool = False) -> tuple[RaceRun, CleanRun]:
        return self._run(order, [order.commands], self._options.seed, 0, sees_memory)

    def in_turn(self, commands: Sequence[int], variant: int, start: Tree | None = None) -> tuple[RaceRun, CleanRun]:
        """Runs the commands one after another, on the home as it was given or on `start`.

        Each variant has other times, durations, process ids and random bytes.
        """
        groups = [(number,) for number in commands]
        return self._run(Order(tuple(self.commands)), groups, self._options.seed + 1 + variant, variant, False, start)

    def _run(
        self,
        order: Order,
        groups: Sequence[Sequence[int]],
        seed: int,
        variant: int,
        sees_memory: bool,
        start: Tree | None = None,
    ) -> tuple[RaceRun, CleanRun]:
        workspace, options, promises = self._workspace, self._options, list[Promise]()
        workspace.materialize(workspace.before if start is None else start)
        usage, outcomes, hang = UsageWatcher(workspace.home, with_locks=True), dict[int, Outcome](), ""
        # A serial run is a reference, and must show what varies, so it does not use fork servers.
        servers = (
            {number: self._fork_server(number) for number in self.commands if len(groups[0]) > 1} if groups else {}
        )
        with workspace.in_use() as session, session.tracer.in_lockstep(TICK_SECONDS):
            tracer = session.tracer
            names = {_owner(number): str(number) for number in self.commands} | {SERVER: "s"}
            # A clock that ran ahead of the files' times would make a fresh lock file look stale.
            scheduler = OrderScheduler(tracer, seed, time.time() - variant, str(workspace.home), names, order)
            scheduler.sees_all_memory, scheduler.nanoseconds_per_call = sees_memory, _SLOW_CALL_NANOSECONDS * variant
            scheduler.on_step, scheduler.looks_alone = self.on_step, self.looks_alone
            listener = Listener(
                session.is_output, lambda line: promises.extend(filter(None, [promise_in(line, options.ack)]))
            )
            recorder = workspace.recorder(session) if self.records else None
            guard = tracer.guard_mappings(scheduler.wants_memory)
            watchers: list[Watcher | None] = [
                scheduler,
                scheduler.time,
                usage,
                guard,
                recorder,
                listener if options.ack else None,
            ]
            session.watch(*filter(None, watchers))
            for number, server in servers.items():
                session.fork_from(_owner(number), server, [*filter(None, watchers)])
            session.pump = scheduler.pump
            for _ in range(variant + 1):
                scheduler.time.launching()
            if (
                options.serve
                and options.ready
                and (end := session.serve(options.serve, options.ready, options.timeout))
            ):
                raise CannotJudge(f"under the scheduler, the server was never ready: it {end.ending()}")
            scheduler.settle()
            scheduler.is_on = True
            for group in groups:
                processes = {number: self._start(session, scheduler, number) for number in sorted(group)}
                hang = hang or self._wait(session, scheduler, [_owner(number) for number in group])
                outcomes |= {number: session.end(_owner(number), process) for number, process in processes.items()}
            steps = scheduler.steps
            session.stop_server(options.timeout)
            listener.flush()
            self.recording = recorder.finish() if recorder else None
        has_switched, saw_memory = not scheduler.switches_to_come, sees_memory and bool(guard)
        run = RaceRun(outcomes, promises, steps, has_switched, hang, saw_memory, scheduler.most_looks)
        return run, CleanRun(workspace.read(), usage.usage(self.recording))

    def _fork_server(self, number: int) -> ForkServer:
        def clock(tracer: Supervisor) -> Timekeeper:
            timekeeper = tracer.timekeeper(-1 - self._options.seed, time.time())
            for _ in range(_HELD_LAUNCH + number):
                timekeeper.launching()
            return timekeeper

        return self._workspace.fork_server(_owner(number), _owner(number), self.commands[number], clock)

    def _start(self, session: Session, scheduler: OrderScheduler, number: int) -> Process:
        scheduler.time.launching()
        process = session.start(_owner(number), self.commands[number])
        scheduler.settle()
        return process

    def _wait(self, session: Session, scheduler: OrderScheduler, owners: Sequence[str]) -> str:
        tracer, seconds = session.tracer, self._options.timeout
        began = moved = time.monotonic()
        # Waiting for a lock may rightly take a whole timeout of the program's own, which costs no real time.
        last_moment = scheduler.time.elapsed + int(seconds * len(self.commands) * 10 * 1e9)
        while any(map(tracer.living, owners)):
            if scheduler.pump():
                moved = time.monotonic()
            elif time.monotonic() > moved + _STILL_SECONDS and not self._may_yet_move(scheduler):
                return "each waits for another"
            if time.monotonic() > began + seconds * len(self.commands) or scheduler.time.elapsed > last_moment:
                return "they do not end"
            session.limit_output()
        return ""

    def _may_yet_move(self, scheduler: OrderScheduler) -> bool:
        tracer = scheduler.tracer
        return not tracer.at_rest() or bool(scheduler.time.sleepers()) or tracer.awaits_real_time(alarms_too=True)


def _owner(number: int) -> str:
    return f"command-{number}"
