"""Lays a case's timeline out with a lane for each process, and folds away what is far from any violation."""

import itertools
from dataclasses import dataclass

from harness.verdicts import CaseResult, Moment, Violation

_CONTEXT = 2
_FOLDED_MIN = 4
_LANES_MAX = 6


@dataclass(frozen=True)
class Stretch:
    moments: list[Moment]
    is_folded: bool


@dataclass(frozen=True)
class Lanes:
    columns: dict[str, int]
    stretches: list[Stretch]
    violations: dict[int, list[Violation]]
    """The violations, by the place of the moment at fault."""

    @property
    def is_crowded(self) -> bool:
        return len(self.columns) > _LANES_MAX


def lanes(case: CaseResult, in_full: bool) -> Lanes:
    violations: dict[int, list[Violation]] = {}
    for violation in case.violations:
        if violation.at is not None:
            violations.setdefault(violation.at, []).append(violation)
    moments = [each for each in case.timeline if in_full or each.at in violations or each.role or each.kind == "fault"]
    at_fault = [index for index, each in enumerate(moments) if each.at in violations]
    near = {moments[index].at for place in at_fault for index in range(max(place - _CONTEXT, 0), place + 1)}
    stretches = []
    for is_routine, run in itertools.groupby(moments, key=lambda each: each.is_routine and each.at not in near):
        together = list(run)
        stretches.append(Stretch(together, is_routine and len(together) >= _FOLDED_MIN))
    names = dict.fromkeys(each.lane for each in moments)
    return Lanes({name: column for column, name in enumerate(names)}, stretches, violations)
