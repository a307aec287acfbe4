"""Runs every check over a history, and gives the verdict."""

from dataclasses import dataclass, field, replace
from pkgutil import resolve_name

from harness.checks.base import Check, Doubt, Remark
from harness.history import History, Started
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
    "leaks:check_leaks",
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
    violations: dict[tuple[Violation, str], Violation] = {}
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
                    violations.setdefault((replace(finding, at=None), _verb_at(finding.at, history)), finding)
        except Exception as error:
            reasons[f"{CRASHED}: {check.__name__}: {error!r}"] = None
    # If the case is in doubt, its expectations are dropped, since they assume that its faults fired. A loss or a false
    # line still counts. A sweep's violation has no place in the history, and was judged with its own state's doubts.
    kept = [each for each in violations.values() if not (reasons and each.kind == "expectation" and each.at)]
    return Judgement(kept, list(reasons), list(notes))


def _verb_at(place: int | None, history: History) -> str:
    """Returns the verb that was running at this place. The same fault in two verbs is two violations for a baseline."""
    command = next((getattr(each, "command", None) for each in history.records if each.at == place), None)
    return next((each.verb for each in history.of(Started) if each.command == command), "")
