"""Holds a process at a chosen moment, so that other steps can happen exactly there."""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from harness.backends.events import Call, Decision, Hold, Process, Watcher
from harness.engine.faults.pattern import describe_call
from harness.history import Fired
from harness.scenario.steps import TARGET, At, Steps

if TYPE_CHECKING:
    from harness.engine.stage import Stage


@dataclass(frozen=True)
class Interruption:
    steps: Steps
    call: Call | None


class Trigger(Watcher):
    order = 20  # Before the faults, so that one which its steps inject can strike this very call.

    def __init__(self, step: At, name: str, triggers: "Triggers") -> None:
        self.ops = step.at.watched()
        self.step, self.name = step, name
        self._triggers, self._stage, self._seen = triggers, triggers.stage, 0

    def is_about(self, process: Process) -> bool:
        by = self.step.at.by
        return self._stage.is_target(process) if by == TARGET else process.owner == by

    def is_due(self) -> bool:
        self._seen += 1
        return self._seen == self.step.at.nth

    def _matches(self, call: Call) -> bool:
        return self.is_about(call.process) and self.step.at.matches(call, self._stage.world.root)

    def before(self, call: Call) -> Decision:
        return self._fire(call) if self.step.at.when == "before" and self._matches(call) else None

    def wants_result(self, call: Call) -> bool:
        return self.step.at.when != "before" and self._matches(call)

    def after(self, call: Call) -> Hold | None:
        return self._fire(call) if ((call.result or 0) < 0) == (self.step.at.when == "it-fails") else None

    def _fire(self, call: Call) -> Hold | None:
        if not self.is_due():
            return None
        self._triggers.fire(
            self, call, f"{call.process.owner} is held at {describe_call(call, self._stage.world.root)}"
        )
        return Hold()


class Triggers:
    def __init__(self, stage: "Stage") -> None:
        self.stage = stage
        self.due: deque[Interruption] = deque()
        self._armed: list[Trigger] = []

    def arm(self, step: At) -> None:
        trigger = Trigger(step, f"trigger {self.stage.history.length}", self)
        self.stage.require(trigger.name, f"the {step.at.in_words()}", optional=step.optional)
        self._armed.append(trigger)
        self.stage.tracer.watch(trigger)

    def disarm_all(self) -> None:
        while self._armed:
            self.stage.tracer.unwatch(self._armed.pop())

    def fire(self, trigger: Trigger, call: Call | None, text: str) -> None:
        self._armed.remove(trigger)
        self.stage.tracer.unwatch(trigger)
        self.stage.history.add(Fired(name=trigger.name, text=text))
        self.due.append(Interruption(trigger.step.do, call))

    def printed(self, process: Process, line: str, call: Call | None) -> bool:
        """Whether the process is to be held."""
        matching = [each for each in self._armed if each.step.at.prints and each.step.at.prints in line]
        due = [trigger for trigger in matching if trigger.is_about(process) and trigger.is_due()]
        for trigger in due:
            self.fire(trigger, call, f"{process.owner} is held after printing")
        return bool(due)
