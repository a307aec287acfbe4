"""Holds a process at a chosen moment, so that other steps can happen exactly there."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from harness.backends.events import Call, Decision, Hold, Process, Watcher
from harness.engine.loop import Loop
from harness.engine.setting import CaseSettings
from harness.history import Fired, History
from harness.scenario.calls import describe_call
from harness.scenario.steps import TARGET, At, Cue


@dataclass(eq=False)
class _Trigger(Watcher):
    cue: Cue
    root: Path
    is_target: Callable[[Process], bool]
    fire: Callable[[Call | None, str], None]
    seen: int = 0

    order = 20  # It comes before the faults, so that a fault which its steps inject can affect this very call.

    def __post_init__(self) -> None:
        self.ops = self.cue.watched()

    def is_about(self, process: Process) -> bool:
        return self.is_target(process) if self.cue.by == TARGET else process.owner == self.cue.by

    def sighted(self, call: Call | None, text: str) -> Hold | None:
        self.seen += 1
        if self.seen != self.cue.nth:
            return None
        self.fire(call, text)
        return Hold()

    def _matches(self, call: Call) -> bool:
        return self.is_about(call.process) and self.cue.matches(call, self.root)

    def _at(self, call: Call) -> Hold | None:
        return self.sighted(call, f"{call.process.owner} is held at {describe_call(call, self.root)}")

    def before(self, call: Call) -> Decision:
        return self._at(call) if self.cue.when == "before" and self._matches(call) else None

    def wants_result(self, call: Call) -> bool:
        return self.cue.when != "before" and self._matches(call)

    def after(self, call: Call) -> Hold | None:
        return self._at(call) if ((call.result or 0) < 0) == (self.cue.when == "it-fails") else None


class Triggers:
    def __init__(self, setting: CaseSettings, history: History, loop: Loop) -> None:
        self._setting, self._history, self._loop = setting, history, loop
        self._armed: dict[str, _Trigger] = {}

    def arm(self, step: At, then: Callable[[], None]) -> None:
        loop, name = self._loop, f"trigger {self._history.length}"

        def interrupt(call: Call | None) -> None:
            then()
            if call:
                loop.held.remove(call)
                loop.tracer.release(call)

        def fire(call: Call | None, text: str) -> None:
            loop.tracer.unwatch(self._armed.pop(name))
            self._history.add(Fired(name=name, text=text))
            loop.held += filter(None, [call])
            loop.due.append(lambda: interrupt(call))

        what = "the " + step.at.in_words().removeprefix("a ")
        self._history.add(self._setting.requirement(name, what, optional=step.optional))
        self._armed[name] = _Trigger(step.at, self._setting.world.root, loop.is_target, fire)
        loop.tracer.watch(self._armed[name])

    def disarm_all(self) -> None:
        while self._armed:
            self._loop.tracer.unwatch(self._armed.popitem()[1])

    def printed(self, process: Process, line: str, call: Call | None) -> bool:
        """Shows a printed line to the triggers, and returns whether the process is to be held."""
        waiting = [each for each in self._armed.values() if each.cue.prints and each.cue.prints in line]
        text = f"{process.owner} is held after printing"
        holds = [each.sighted(call, text) for each in waiting if each.is_about(process)]
        return any(holds)
