"""The base class of faults, and what a fault may see of the case."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from harness.backends.base import Ability, Supervisor
from harness.backends.events import Op, Process, Watcher
from harness.engine.faults.windows import Handle
from harness.scenario.steps import Inject


@dataclass(frozen=True, kw_only=True)
class Site:
    tracer: Supervisor
    root: Path
    """The home that a scenario's paths are relative to."""
    temporary: Path
    is_target: Callable[[Process], bool]
    declared_handles: dict[str, Handle]
    """By actor: how it holds its file on Windows, where that differs from an ordinary open."""
    fired: Callable[[str], None]


class Fault(Inject):
    ops: ClassVar[frozenset[Op]] = frozenset()
    """The calls that its watcher sees. A process's filter is fixed at launch, so these must be known beforehand."""
    ability: ClassVar[Ability | None] = "fail calls"
    """If the back end lacks this ability, the case is not applicable."""

    def needs(self) -> frozenset[Op]:
        return self.ops

    def place(self) -> str | None:
        """Returns the glob or folder in which it affects calls, if it has one."""
        return None

    def feigns_a_full_disk(self) -> bool:
        """Whether it fakes a full disk. If no fault does, an ENOSPC means that the machine's own disk is full."""
        return False

    def describe(self) -> str:
        raise NotImplementedError

    def arm(self, site: Site) -> Watcher:
        """Returns the fault's watcher.

        A standing condition calls `site.fired` here, and any other fault when it fires.
        """
        raise NotImplementedError
