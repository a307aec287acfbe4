"""A scenario's `schedule:`. A thread keeps its turn until the schedule says to switch, or it has to wait."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from random import Random

from harness.backends.events import Call, ops
from harness.engine.actor_pool import ActorPool
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import CaseSettings
from harness.engine.streams import Streams
from harness.history import FileEvent, Fired, History
from harness.scenario.model import Schedule, Switch
from harness.schedule.scheduler import Scheduler
from harness.state.allowed import Patterns

SWITCH = "switch"
"""The name under which a schedule fires."""
_SWITCHES_MAX = 200


@dataclass
class _Turn:
    owner: str
    calls_left: int | None = None
    """None means that it keeps the turn for as long as it can run."""


class LockStep(Scheduler):
    ops = Scheduler.ops | ops("open", "close", "lock", "write", "copy", "truncate", "rename", "unlink")

    def __init__(
        self,
        setting: CaseSettings,
        schedule: Schedule,
        history: History,
        loop: Loop,
        streams: Streams,
        monitor: Monitor,
        actors: ActorPool,
        routine: Patterns,
    ) -> None:
        super().__init__(loop.tracer, schedule.seed, setting.epoch)
        self._schedule, self._history, self._is_target = schedule, history, loop.is_target
        self._streams, self._monitor, self._actors, self._routine = streams, monitor, actors, routine
        self._random = Random(schedule.seed)
        self._considered: set[Call] = set()
        self._turns: list[_Turn] = []
        """A stack of turns: the last is running, and those before it were interrupted."""
        self._seen: Counter[str] = Counter()
        self._switches = 0
        self._home = f"{setting.world.root}/"

    def matters(self, call: Call) -> bool:
        return self._streams.carries(call.path) or self._is_on_data(call)

    def _is_on_data(self, call: Call) -> bool:
        if not call.path.startswith(self._home):
            return False
        return call.op == "lock" or not self._routine.covers(call.path)

    def choose(self) -> Call | None:
        while True:
            ready = self.ready()
            while self._turns and (self._turns[-1].calls_left == 0 or not self._first_of(self._turns[-1].owner, ready)):
                self._turns.pop()
            if not ready:
                return None
            if not self._turns:
                # The target goes first, so that a writer which was stopped half way stays there while the target works.
                first = next((call for call in ready if self._is_target(call.process)), ready[0])
                self._turns.append(_Turn(first.process.owner))
            turn = self._turns[-1]
            call = self._first_of(turn.owner, ready)
            if call is None or not self._switch_before(call):
                turn.calls_left = turn.calls_left and turn.calls_left - 1
                self._considered -= {call}
                return call

    @staticmethod
    def _first_of(owner: str, ready: list[Call]) -> Call | None:
        return next((call for call in ready if call.process.owner == owner), None)

    def _kinds_of(self, call: Call) -> set[str]:
        """Returns the kinds of switch that apply. Only the target's calls on a database, renames and locks have any."""
        monitor = self._monitor
        on_database = monitor.profile_of(call.path) or monitor.profile_of(call.other)
        if not self._is_target(call.process) or not (on_database or call.op in ("lock", "rename")):
            return set()
        if call.op == "lock":
            return {"unlock" if call.lock().kind == "unlock" else "lock"}
        if call.path.endswith("-shm") or call.op == "copy":
            return set()
        # Every checkpoint ends by truncating the main file, mostly to the size that it has.
        shrinks = call.op == "truncate" and os.path.isfile(call.path) and call.length < os.path.getsize(call.path)
        return {call.op, "destructive"} if on_database and (shrinks or call.op in ("rename", "unlink")) else {call.op}

    def _switch_before(self, call: Call) -> bool:
        if call in self._considered or self._switches >= _SWITCHES_MAX:
            return False
        self._considered.add(call)
        kinds = self._kinds_of(call)
        self._seen.update(kinds)
        aimed = (each for each in self._schedule.switches if each.before in kinds)
        switch = next((each for each in aimed if each.nth in (None, self._seen[each.before])), None)
        if switch is None and kinds - {"write"} and self._random.random() < self._schedule.density:
            switch = Switch(before="lock", calls=self._random.choice([None, None, self._random.randint(1, 12)]))
        return switch is not None and self._give_turn(switch, call)

    def _give_turn(self, switch: Switch, interrupted: Call) -> bool:
        actors, owner = self._actors, interrupted.process.owner
        # A writer that the scenario keeps idle writes only in a turn that names it.
        writers = {
            name for name, each in actors.by_name.items() if each.can_write and (each.is_eager or name == switch.to)
        }
        others = sorted((writers | {call.process.owner for call in self.ready()}) - {owner})
        if not others or (switch.to and switch.to not in others):
            return False
        chosen = switch.to or self._random.choice(others)
        if not self._switches:
            self._history.add(Fired(name=SWITCH, text="the schedule makes its first switch"))
        self._switches += 1
        name = Path(interrupted.path).name
        self._history.add(FileEvent(owner=owner, text=f"gives way to {chosen} before {interrupted.op} {name}"))
        if chosen in writers:
            actors.ask(actors.by_name[chosen])
            self.settle()
        self._turns.append(_Turn(chosen, switch.calls))
        return True
