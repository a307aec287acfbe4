"""Runs every check over a history, and gives the verdict."""

from dataclasses import dataclass, field, replace
from pkgutil import resolve_name

from harness.checks.base import Check, Doubt, Remark
from harness.history import History
from harness.targets.model import TargetFile
from harness.verdicts import Verdict, Violation

CRASHED = "a check crashed"
# By name, so that a new check takes one line here. Reports give the findings in this order.
_NAMES = [
    "soundness:check_soundness",
    "loss:check_loss",
    "claims:check_claims",
    "claims:check_wording",
    "silence:check_silence",
    "advice:check_advice",
    "endings:check_endings",
    "expectations:check_expectations",
    "sweeps:check_sweeps",
]
CHECKS: list[Check] = [resolve_name(f"harness.checks.{name}") for name in _NAMES]


@dataclass
class Judgement:
    violations: list[Violation] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return "fail" if self.violations else "unknown" if self.reasons else "pass"


def judge(history: History, target: TargetFile) -> Judgement:
    violations: dict[Violation, Violation] = {}
    reasons: dict[str, None] = {}
    notes: dict[str, None] = {}
    for check in CHECKS:
        try:
            for finding in check(history, target):
                if isinstance(finding, Doubt):
                    reasons[finding.reason] = None
                elif isinstance(finding, Remark):
                    notes[finding.text] = None
                else:
                    violations.setdefault(replace(finding, at=None), finding)
        except Exception as error:
            reasons[f"{CRASHED}: {check.__name__}: {error!r}"] = None
    # A scenario's expectations take its faults for granted. A loss or a lie is one whatever else went wrong.
    # One from a sweep has no place here, and was weighed against its own state's doubts.
    kept = [each for each in violations.values() if not (reasons and each.kind == "expectation" and each.at)]
    return Judgement(kept, list(reasons), list(notes))
