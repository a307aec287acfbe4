"""Puts faults in place, records when they fire, and lifts them."""

import itertools
from pathlib import Path

from harness.backends.events import Watcher
from harness.engine.faults.base import Fault, Site
from harness.engine.faults.windows import Handle
from harness.engine.loop import Loop
from harness.engine.monitor import Monitor
from harness.engine.setting import CaseSettings
from harness.history import Fired, History

_FIRINGS_RECORDED = 20


class Injector:
    def __init__(self, setting: CaseSettings, history: History, loop: Loop, monitor: Monitor) -> None:
        self.declared_handles: dict[str, Handle] = {}
        self._setting, self._history, self._loop, self._monitor = setting, history, loop, monitor
        self._armed: dict[str, Watcher] = {}

    def inject(self, fault: Fault) -> None:
        firings = itertools.count()
        name = f"{fault.name} {self._history.length}"

        def fired(text: str) -> None:
            if next(firings) < _FIRINGS_RECORDED:
                self._history.add(Fired(name=name, text=text))
            for windows in self._monitor.windows.values():
                for window in windows:
                    window.was_refused = True

        self.lift(fault.name)
        self._history.add(self._setting.requirement(name, f"the fault “{fault.describe()}”", optional=fault.optional))
        site = Site(
            tracer=self._loop.tracer,
            root=self._setting.world.root,
            temporary=Path(self._setting.environment["TMPDIR"]),
            is_target=self._loop.is_target,
            declared_handles=self.declared_handles,
            fired=fired,
        )
        self._armed[fault.name] = fault.arm(site)
        self._loop.tracer.watch(self._armed[fault.name])

    def lift(self, name: str) -> None:
        if name in self._armed:
            self._loop.tracer.unwatch(self._armed.pop(name))

    def lift_all(self) -> None:
        for name in list(self._armed):
            self.lift(name)
