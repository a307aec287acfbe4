"""Runs every check over a history, and gives the verdict."""

from dataclasses import dataclass, field, replace

from harness.checks.advice import check_advice
from harness.checks.base import Check, Doubt, Remark
from harness.checks.claims import check_claims, check_wording
from harness.checks.endings import check_endings
from harness.checks.expectations import check_expectations
from harness.checks.loss import check_loss
from harness.checks.silence import check_silence
from harness.checks.soundness import check_soundness
from harness.history import History
from harness.targets.model import TargetFile
from harness.verdicts import Verdict, Violation

CRASHED = "a check crashed"
CHECKS: list[Check] = [
    check_soundness,
    check_loss,
    check_claims,
    check_wording,
    check_silence,
    check_advice,
    check_endings,
    check_expectations,
]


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
    kept = [each for each in violations.values() if not (reasons and each.kind == "expectation")]
    return Judgement(kept, list(reasons), list(notes))
