"""What counts as one cause, for reports and for baselines, and the order in which reports give them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from harness.verdicts import WORSE, CaseResult, Kind, Violation

UNREVIEWED = "Not reviewed yet: "
"""This begins the reason of each entry that the harness writes into a baseline."""
# These kinds name what was harmed, and not what harmed it. The other kinds name a claim or a verb.
_ANONYMOUS: tuple[Kind, ...] = ("data-loss", "corruption", "stuck", "unexplained-change", "expectation")
KINDS: dict[Kind, str] = {
    "data-loss": "Data is lost",
    "corruption": "Data is corrupted",
    "leak": "A secret is shown",
    "false-claim": "A printed line is false",
    "bad-advice": "Advice is wrong",
    "silence": "The user is not told",
    "stuck": "The next run cannot finish the work",
    "exit-status": "The exit status is wrong",
    "hang": "A command does not end",
    "unexplained-change": "Something changes with no reason",
    "expectation": "An expectation is not met",
}
"""The heading of each kind, gravest first. A loss of which a whole copy survives comes after corruption."""


class Cause(NamedTuple):
    kind: Kind
    name: str
    where: str
    """The command to blame or, with none, the scenario. Empty where the name says enough."""


def cause_of(violation: Violation, case: CaseResult) -> Cause:
    where = (violation.command or case.scenario) if violation.kind in _ANONYMOUS else ""
    return Cause(violation.kind, violation.cause, where)


@dataclass
class Issue:
    """Causes that are reported as one, because they come in the same cases or the baseline gives them one reason."""

    causes: list[Cause]
    reason: str = ""
    """The baseline's reason, if the causes are known."""
    found: dict[str, tuple[CaseResult, list[Violation]]] = field(default_factory=dict)
    """Each case with its violations, gravest first."""

    @property
    def cases(self) -> list[CaseResult]:
        return [case for case, _ in self.found.values()]

    @property
    def example(self) -> tuple[CaseResult, list[Violation]]:
        """The gravest case or, among equals, the one with the least else wrong."""
        return min(self.found.values(), key=lambda each: (_gravity(each[1][0]), len(each[0].violations) - len(each[1])))

    @property
    def title(self) -> str:
        case, (first, *_) = self.example
        violations = [violation for _, each in self.found.values() for violation in each]
        alike = (each for each in (first, *violations) if (each.kind, each.cause) == (first.kind, first.cause))
        verbs = list(dict.fromkeys(f"`{each.command}`" for each in alike if each.command))
        where = " and ".join(verbs) if len(verbs) <= 2 else f"{verbs[0]} and {len(verbs) - 1} more"
        where = where or ("" if "command" in case.data else case.scenario)  # A sweep's command is in the heading.
        is_worse = any(line.startswith(WORSE) for each in violations for line in each.details)
        title = f"{KINDS[first.kind]} in {where}" if where else KINDS[first.kind]
        return f"{title} ({first.cause})" + (", worse than is known" if is_worse else "")

    def take(self, other: "Issue") -> None:
        self.causes += other.causes
        for case_id, (case, violations) in other.found.items():
            self.found[case_id] = case, gravest_first([*self.found.get(case_id, (case, []))[1], *violations])

    @property
    def extent(self) -> str:
        scenarios = len({case.scenario for case in self.cases})
        return counted(len(self.found), "case") + (f" of {scenarios} scenarios" if scenarios > 1 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def _gravity(violation: Violation) -> float:
    return 1.5 if violation.kind == "data-loss" and violation.copy_survives else list(KINDS).index(violation.kind)


def gravest_first(violations: Iterable[Violation]) -> list[Violation]:
    return sorted(violations, key=lambda each: (bool(each.known), _gravity(each)))


def issues(cases: Sequence[CaseResult], *, known: bool) -> list[Issue]:
    """Groups the violations into issues, gravest first, and among equals the commonest first."""
    by_cause: dict[tuple[Cause, str], Issue] = {}
    for case in cases:
        for each in (each for each in case.violations if bool(each.known) is known):
            cause = cause_of(each, case)
            issue = by_cause.setdefault((cause, each.known), Issue([cause], each.known))
            issue.found.setdefault(case.id, (case, []))[1].append(each)
    found: list[Issue] = []
    for issue in sorted(by_cause.values(), key=_rank):
        if graver := next((each for each in found if _goes_with(issue, each)), None):
            graver.take(issue)
        else:
            found.append(Issue([], issue.reason))
            found[-1].take(issue)
    return sorted(found, key=_rank)


def _rank(issue: Issue) -> tuple[float, int]:
    return min(_gravity(each) for _, violations in issue.found.values() for each in violations), -len(issue.found)


def _goes_with(issue: Issue, graver: Issue) -> bool:
    if any(each.reason and not each.reason.startswith(UNREVIEWED) for each in (issue, graver)):
        return issue.reason == graver.reason
    if any(case.states is not None for case in issue.cases):
        return False  # A sweep is one case, whose causes lie in different states.
    # An expectation often only says again, in a scenario's words, what another check has found.
    if issue.causes[0].kind == "expectation" and graver.causes[0].kind != "expectation":
        return issue.found.keys() <= graver.found.keys()
    return issue.found.keys() == graver.found.keys()


def causes_in_words(found: Sequence[Issue]) -> str:
    cases, causes = {case_id for each in found for case_id in each.found}, sum(len(each.causes) for each in found)
    alike = ""
    if causes > len(found):
        alike = f"; {counted(causes, 'cause')}, of which those that come together are told as one"
    return f"{counted(len(found), 'issue')} in {counted(len(cases), 'case')}{alike}"
