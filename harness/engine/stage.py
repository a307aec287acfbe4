"""Puts the parts of a running case together. Only steps see the whole; each part is handed what it uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.backends.base import Fence, Supervisor
from harness.engine.actor_pool import ActorPool
from harness.engine.commands import Commands
from harness.engine.fact_observer import FactObserver
from harness.engine.injector import Injector
from harness.engine.lockstep import LockStep
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import CaseSettings
from harness.engine.streams import Streams
from harness.engine.transcript import Transcript
from harness.engine.triggers import Triggers
from harness.history import Audited, History
from harness.state.inventory import Inventory


@dataclass(frozen=True)
class Stage:
    setting: CaseSettings
    history: History
    inventory: Inventory
    loop: Loop
    fence: Fence
    monitor: Monitor
    actors: ActorPool
    observer: FactObserver
    triggers: Triggers
    faults: Injector
    transcript: Transcript
    commands: Commands

    def end(self) -> None:
        """Stops every process in good order, since some harm is done only when a swapped database is closed."""
        self.faults.lift_all()
        for player in sorted(self.actors.by_name.values(), key=lambda player: player.is_writer):
            self.actors.stop(player)
        self.commands.stop_servers()

    def audit(self) -> None:
        with self.actors.still():
            for gone in list(self.inventory.audit(self.history)):
                self.history.add(gone)
        self.history.add(Audited())

    @contextmanager
    def branch(self, history: History, inventory: Inventory) -> Iterator["Stage"]:
        """Gives another stage in the same world, with a history of its own. Nothing may be running on this one."""
        with self.loop.tracer.watchers_aside():
            branch = assemble(self.setting, self.loop.tracer, history, inventory)
            branch.observer.expected_facts = self.observer.expected_facts
            branch.observer.case_windows = self.observer.case_windows
            yield branch


def assemble(setting: CaseSettings, tracer: Supervisor, history: History, inventory: Inventory) -> Stage:
    world = setting.world
    loop, streams, fence = Loop(tracer, world.user_home), Streams(tracer), tracer.fence(world.folder)
    history.clock = loop.age
    monitor = Monitor(history, world.root, setting.databases, inventory.allowed.routine, loop.is_target)
    actors = ActorPool(setting, history, loop, streams, monitor)
    observer = FactObserver(setting, loop, monitor, inventory)
    triggers, faults = Triggers(setting, history, loop), Injector(setting, history, loop, monitor)
    transcript = Transcript(setting, history, observer, triggers, inventory.allowed)
    commands = Commands(setting, history, loop, streams, actors, observer, transcript, inventory)
    loop.on_freeze, monitor.on_use, streams.log_handler = monitor.catch_up, actors.database_used, commands.log_handler
    tracer.watch(fence, monitor, streams, actors)
    if setting.schedule:
        lock_step = LockStep(
            setting, setting.schedule, history, loop, streams, monitor, actors, inventory.allowed.routine
        )
        loop.pump, loop.timekeeper = lock_step.pump, lock_step.time
        tracer.watch(lock_step, lock_step.time)
    return Stage(
        setting, history, inventory, loop, fence, monitor, actors, observer, triggers, faults, transcript, commands
    )
