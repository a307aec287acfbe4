"""What counts as one cause, for reports and for baselines."""

from typing import NamedTuple

from harness.verdicts import CaseResult, Kind, Violation

# Their names say what was harmed, and not by what. The other kinds name a claim or a verb.
_ANONYMOUS: tuple[Kind, ...] = ("data-loss", "corruption", "unexplained-change", "expectation")


class Cause(NamedTuple):
    kind: Kind
    name: str
    where: str
    """The command to blame or, with none, the scenario. Empty where the name says enough."""


def cause_of(violation: Violation, case: CaseResult) -> Cause:
    where = (violation.command or case.scenario) if violation.kind in _ANONYMOUS else ""
    return Cause(violation.kind, violation.cause, where)
