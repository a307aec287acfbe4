"""Groups the problems of many states by cause, and keeps the plainest example of each."""

from dataclasses import dataclass, field

from harness.disks import DISKS, reach_in_words
from harness.sweep.cures import CURES
from harness.sweep.judgement import Problem, Rule
from harness.sweep.wording import listed
from harness.verdicts import Kind, Violation

_KINDS: dict[Rule, Kind] = {
    "missing": "data-loss",
    "damaged": "data-loss",
    "unsound": "corruption",
    "rows-lost": "data-loss",
    "incomplete": "data-loss",
    "check": "expectation",
    "recover": "expectation",
    "hang": "hang",
}
_PATHS_APART_MAX = 3  # Past this, one cause in many files is one finding.


@dataclass(kw_only=True)
class Example:
    cause: str
    """A key of `CURES`."""
    path: str
    problem: Problem
    when: str
    calls: list[str]
    position: int
    file_systems: tuple[str, ...] = DISKS[:-1]
    complexity: int = 0
    kind: Kind | None = None


@dataclass
class _Finding:
    example: Example
    states: set[int] = field(default_factory=set)
    paths: dict[str, None] = field(default_factory=dict)

    def take(self, example: Example, states: set[int]) -> None:
        self.example = min(self.example, example, key=lambda each: (-len(each.file_systems), each.complexity))
        self.states |= states
        self.paths[example.path] = None


class Findings:
    def __init__(self) -> None:
        self._found: dict[str, dict[str, _Finding]] = {}

    def add(self, state: int, name: str, example: Example) -> None:
        """`name` stands for the example's path, and is the same in every run."""
        self._found.setdefault(example.cause, {}).setdefault(name, _Finding(example)).take(example, {state})

    def violations(self, total: int) -> tuple[list[Violation], dict[int, int]]:
        """One violation for each finding, and for each bad state the index of a violation that it shows."""
        merged: dict[str, _Finding] = {}
        for cause, by_name in self._found.items():
            for name, finding in by_name.items():
                key = f"{cause}:{name}" if name and len(by_name) <= _PATHS_APART_MAX else cause
                merged.setdefault(key, _Finding(finding.example)).take(finding.example, finding.states)
        shown = {state: index for index, finding in enumerate(merged.values()) for state in finding.states}
        return [_violation(key, finding, total) for key, finding in merged.items()], shown


def _violation(key: str, finding: _Finding, total: int) -> Violation:
    example = finding.example
    others = [path for path in finding.paths if path != example.path]
    details = [
        *example.calls,
        *example.problem.details,
        *[f"Likewise: {listed(others, 8)}"] * bool(others),
        f"Same cause in {len(finding.states):,} of {total:,} states; {reach_in_words(example.file_systems)}.",
        f"Likely cure: {CURES[example.cause].format(path=example.path or 'the file')}.",
    ]
    return Violation(
        kind=example.kind or _KINDS[example.problem.rule],
        cause=key,
        message=f"{example.problem.message} {example.when}",
        at=example.position,
        details=tuple(details),
    )
