"""The settings of a case. None of them changes while the case runs."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from harness.history import Armed
from harness.scenario.model import Schedule
from harness.targets.target import Target
from harness.world.model import Given, World

VIRTUAL_EPOCH = 1_782_907_200.0
"""Noon on 1 July 2026: the time of day at which every case with a schedule begins."""


@dataclass(frozen=True, kw_only=True)
class CaseSettings:
    given: Given
    world: World
    target: Target
    schedule: Schedule | None
    private: Path
    """A folder outside the world, for the history and for copies."""
    seed: int
    epoch: float
    texts: list[str]
    """What the writers save."""
    forgiving: bool = False
    """Whether every fault and trigger is optional, as in `explore` and `replay`."""

    @cached_property
    def environment(self) -> dict[str, str]:
        return self.target.environment(self.world)

    @cached_property
    def databases(self) -> dict[str, Path]:
        return {profile: home / self.target.file.database for profile, home in self.world.homes.items()}

    def requirement(self, name: str, text: str, *, optional: bool = False) -> Armed:
        """Returns a record with which the case cannot pass until something of that name has fired."""
        return Armed(name=name, text=text, optional=optional or self.forgiving)
