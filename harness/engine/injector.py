"""Puts faults in place, records when they fire, and lifts them."""

import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from harness.backends.events import Watcher
from harness.engine.faults.base import Fault, Site
from harness.engine.faults.windows import Handle
from harness.history import Fired

if TYPE_CHECKING:
    from harness.engine.stage import Stage

_FIRINGS_RECORDED = 20


class Injector:
    def __init__(self, stage: "Stage") -> None:
        self.declared_handles: dict[str, Handle] = {}
        self._stage = stage
        self._armed: dict[str, Watcher] = {}

    def inject(self, fault: Fault) -> None:
        stage, firings = self._stage, itertools.count()
        name = f"{fault.name} {stage.history.length}"

        def fired(text: str) -> None:
            if next(firings) < _FIRINGS_RECORDED:
                stage.history.add(Fired(name=name, text=text))
            for windows in stage.monitor.windows.values():
                for window in windows:
                    window.was_refused = True

        self.lift(fault.name)
        stage.require(name, f"the fault “{fault.describe()}”", optional=fault.optional)
        site = Site(
            tracer=stage.tracer,
            root=stage.world.root,
            temporary=Path(stage.environment["TMPDIR"]),
            is_target=stage.is_target,
            declared_handles=self.declared_handles,
            fired=fired,
        )
        self._armed[fault.name] = fault.arm(site)
        stage.tracer.watch(self._armed[fault.name])

    def lift(self, name: str) -> None:
        if name in self._armed:
            self._stage.tracer.unwatch(self._armed.pop(name))

    def lift_all(self) -> None:
        for name in list(self._armed):
            self.lift(name)
