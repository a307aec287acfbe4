"""Puts the parts of a running case together. Only steps see the whole; each part is handed what it uses."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from harness.backends.base import Fence, Supervisor
from harness.engine.cast import Cast
from harness.engine.commands import Commands
from harness.engine.injector import Injector
from harness.engine.lockstep import LockStep
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import Setting
from harness.engine.streams import Streams
from harness.engine.transcript import Transcript
from harness.engine.triggers import Triggers
from harness.engine.witness import Witness
from harness.history import Audited, History
from harness.state.inventory import Inventory


@dataclass(frozen=True)
class Stage:
    setting: Setting
    history: History
    inventory: Inventory
    loop: Loop
    fence: Fence
    monitor: Monitor
    cast: Cast
    witness: Witness
    triggers: Triggers
    faults: Injector
    transcript: Transcript
    commands: Commands

    def end(self) -> None:
        """Everyone leaves in good order, since closing a database that was swapped is where some harm is done."""
        self.faults.lift_all()
        for player in sorted(self.cast.players.values(), key=lambda player: player.is_writer):
            self.cast.stop(player)
        self.commands.stop_servers()

    def audit(self) -> None:
        with self.cast.still():
            for gone in list(self.inventory.audit(self.history)):
                self.history.add(gone)
        self.history.add(Audited())

    @contextmanager
    def branch(self, history: History, inventory: Inventory) -> Iterator["Stage"]:
        """Another stage in the same world, with a history of its own. Nothing may be running on this one."""
        with self.loop.tracer.watchers_aside():
            branch = assemble(self.setting, self.loop.tracer, history, inventory)
            branch.witness.expected_facts = self.witness.expected_facts
            branch.witness.case_windows = self.witness.case_windows
            yield branch


def assemble(setting: Setting, tracer: Supervisor, history: History, inventory: Inventory) -> Stage:
    world = setting.world
    loop, streams, fence = Loop(tracer, world.user_home), Streams(tracer), tracer.fence(world.folder)
    history.clock = loop.age
    monitor = Monitor(history, world.root, setting.databases, inventory.allowed.routine, loop.is_target)
    cast = Cast(setting, history, loop, streams, monitor)
    witness = Witness(setting, loop, monitor, inventory)
    triggers, faults = Triggers(setting, history, loop), Injector(setting, history, loop, monitor)
    transcript = Transcript(setting, history, witness, triggers, inventory.allowed)
    commands = Commands(setting, history, loop, streams, cast, witness, transcript, inventory)
    loop.on_freeze, monitor.on_use, streams.log_handler = monitor.catch_up, cast.database_used, commands.log_handler
    tracer.watch(fence, monitor, streams, cast)
    if setting.schedule:
        lock_step = LockStep(
            setting, setting.schedule, history, loop, streams, monitor, cast, inventory.allowed.routine
        )
        loop.pump, loop.timekeeper = lock_step.pump, lock_step.time
        tracer.watch(lock_step, lock_step.time)
    return Stage(
        setting, history, inventory, loop, fence, monitor, cast, witness, triggers, faults, transcript, commands
    )
