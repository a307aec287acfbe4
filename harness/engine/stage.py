"""Everything that a running case consists of. It lives in the tracer's process."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from harness.backends.base import Supervisor
from harness.backends.events import Call, Process
from harness.engine.cast import Cast
from harness.engine.commands import Commands
from harness.engine.injector import Injector
from harness.engine.lockstep import LockStep
from harness.engine.monitor import Monitor
from harness.engine.setting import VIRTUAL_EPOCH, Setting
from harness.engine.streams import Streams
from harness.engine.triggers import Triggers
from harness.engine.witness import Witness
from harness.history import Armed, Audited, History
from harness.scenario.steps import Expectations, Steps
from harness.stores.baseline import Baseline
from harness.stores.exemptions import Exemptions, matches
from harness.stores.images import Images

_STOP_SECONDS = 10


class Stage:
    def __init__(
        self,
        setting: Setting,
        tracer: Supervisor,
        history: History,
        perform: Callable[["Stage", Steps], None],
        baseline: Baseline | None = None,
    ) -> None:
        world, target, schedule = setting.world, setting.target, setting.script.schedule
        self.setting, self.tracer, self.history, self._perform = setting, tracer, history, perform
        self.world, self.target, self.given = world, target, setting.script.given
        self.private, self.seed = setting.private, setting.seed
        self.epoch = VIRTUAL_EPOCH if schedule else time.time() // 1
        self.environment = target.environment(world)
        self.databases = {profile: home / target.file.database for profile, home in world.homes.items()}
        self.exemptions = baseline.exemptions if baseline else Exemptions(world.root, target.file.volatile)
        self.images = baseline.images if baseline else Images(self.private, world.pristine_databases)
        self.baseline = baseline or self.new_baseline()
        self.deferred: dict[str, Expectations] = {}
        """What to expect of each background command, once it has ended."""
        self.pump: Callable[[], bool] = tracer.step
        """Lets the case move on a little. False if nothing happened."""
        self.is_idle = False
        self._frozen_seconds, self._is_frozen = 0.0, False

        self.commands = Commands(self)
        self.cast = Cast(self, setting.texts)
        self.triggers = Triggers(self)
        self.faults = Injector(self)
        self.witness = Witness(self)
        self.streams = Streams(tracer, self._is_log, self.commands.log_handler)
        self.monitor = Monitor(
            history, world.root, self.databases, self.exemptions, self.is_target, self.cast.database_used
        )
        self.confinement = tracer.fence(world.folder)
        tracer.watch(self.confinement, self.monitor, self.streams, self.cast)
        self.lock_step = LockStep(self, schedule) if schedule else None
        if self.lock_step:
            self.pump = self.lock_step.pump
            tracer.watch(self.lock_step, self.lock_step.time)

    @contextmanager
    def branch(self, history: History, baseline: Baseline) -> Iterator["Stage"]:
        """Another stage in the same world, with a history of its own. Nothing may be running on this one."""
        with self.tracer.watchers_aside():
            branch = Stage(self.setting, self.tracer, history, self._perform, baseline)
            branch.witness.expected_facts = self.witness.expected_facts
            branch.witness.case_windows = self.witness.case_windows
            yield branch

    def launch(self, owner: str, body: Callable[[], None], stdio: Sequence[int]) -> Process:
        if self.lock_step:
            self.lock_step.time.launching()
        return self.tracer.launch(owner, body, cwd=self.world.user_home, stdio=stdio)

    def require(self, name: str, text: str, *, optional: bool = False) -> None:
        """Until something of this name has fired, the case cannot pass."""
        self.history.add(Armed(name=name, text=text, optional=optional or self.setting.forgiving))

    def audit(self) -> None:
        with self.writers_settled(), self.frozen():
            for gone in list(self.baseline.audit(self.history)):
                self.history.add(gone)
        self.history.add(Audited())

    def new_baseline(self) -> Baseline:
        file = self.target.file
        return Baseline(
            world=self.world,
            images=self.images,
            exemptions=self.exemptions,
            database_name=file.database,
            documents=file.documents,
            retention=file.retention,
        )

    def is_target(self, process: Process) -> bool:
        return process.owner in self.commands.by_name

    def target_processes(self) -> list[Process]:
        return [process for process in self.tracer.living() if self.is_target(process)]

    def _is_log(self, call: Call) -> bool:
        in_home = call.path.startswith(f"{self.world.root}/")
        return in_home and self.is_target(call.process) and matches(self.world.root, call.path, self.target.file.logs)

    def perform(self, steps: Steps) -> None:
        self._perform(self, steps)

    def clock(self) -> float:
        """Leaves out the time spent frozen, so that the harness's own work is never taken for a stall."""
        return time.monotonic() - self._frozen_seconds

    def wait(self, done: Callable[[], object], seconds: float) -> bool:
        """Runs the case until `done`, performing the steps of each trigger that fires. False if time ran out."""
        deadline = self.clock() + seconds
        while True:
            if self.triggers.due:
                began, interruption = self.clock(), self.triggers.due.popleft()
                self.perform(interruption.steps)
                if interruption.call:
                    self.tracer.release(interruption.call)
                deadline += self.clock() - began
            elif done():
                return True
            elif self.clock() > deadline or not self.tracer.living():
                return False
            else:
                self.is_idle = not self.pump()

    @contextmanager
    def frozen(self) -> Iterator[None]:
        if self._is_frozen:
            yield
            return
        began, self._is_frozen = time.monotonic(), True
        try:
            self.tracer.freeze()
            self.monitor.catch_up(self.tracer.living())
            yield
        finally:
            self._frozen_seconds += time.monotonic() - began
            self._is_frozen = False

    @contextmanager
    def writers_settled(self) -> Iterator[None]:
        """A commit shows in a copy a moment before readers can see it, so none may be under way at a start."""
        waiting = {player: (player.allowance, player.backlog) for player in self.cast.players.values()}
        for player in waiting:
            player.allowance = player.backlog = 0
        self.cast.settle()
        yield
        for player, (player.allowance, player.backlog) in waiting.items():
            if player.backlog:
                self.cast.ask(player)

    def stop_servers(self) -> None:
        """Serving commands, and daemons that other commands left running."""
        for command in self.commands.running():
            if command.verb.serves:
                self.commands.stop(command)
        daemons = self.target_processes()
        for process in daemons:
            self.tracer.signal(process, "stop")
        self.wait(lambda: all(process.status is not None for process in daemons), _STOP_SECONDS)
