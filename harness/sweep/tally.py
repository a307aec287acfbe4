"""What a sweep of one kind of fault has seen so far."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from harness.state.problems import Problem
from harness.sweep.explain.evidence import EvidenceWriter
from harness.sweep.explain.findings import Example, Findings
from harness.verdicts import Violation

_DOUBTS_SHOWN = 5


@dataclass
class SweepTally:
    """A case's `data["states"]` has one ``[position, variant, violation]`` for each state that was judged.

    `position` counts the recording's steps, which are the case's timeline; for errno it numbers the faults.
    `variant` is ``""`` where nothing was lost, a disk model's name for a loss that it allows, an errno's name, or
    ``"short"``. `violation` is an index into the case's violations, or -1 for a good state.
    """

    states: list[tuple[int, str]] = field(default_factory=list)
    findings: Findings = field(default_factory=Findings)
    notes: list[str] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    doubts: dict[str, None] = field(default_factory=dict)
    """Why some states could not be judged."""
    covered: dict[str, None] = field(default_factory=dict)
    repeated: set[str] = field(default_factory=set)
    """The paths in which a next run did work twice."""
    follows_the_recording: bool = False
    left_out: dict[str, None] = field(default_factory=dict)
    covers_only: list[str] | None = None
    """If it is set, this replaces the default judgement's part of the `covered:` line."""
    not_applicable: str = ""
    """Why the fault cannot harm this command, so that there are no states."""
    order: str = ""
    """The order in which a race has failed."""
    sample: str = ""
    elsewhere: int = 0
    """How many states were left to other shards."""
    planned: int = 0
    """How many trials the fault has. While they are made one by one, it may be an estimate."""
    reached: int = 0
    """How many trials have been judged or skipped."""
    on_progress: Callable[["SweepTally"], None] = lambda tally: None
    violations: list[Violation] = field(default_factory=list)
    map: list[list[object]] = field(default_factory=list)

    def certain(self, problems: Iterable[Problem]) -> list[Problem]:
        """Returns the certain problems, and notes the doubts and the repeated work."""
        found = []
        for problem in problems:
            if problem.rule == "repeated":
                self.repeated.add(problem.path)
            elif problem.doubt:
                self.doubts[problem.doubt] = None
            else:
                found.append(problem)
        return found

    def keeps(self, is_ours: bool) -> bool:
        self.elsewhere += not is_ours
        return is_ours

    def reach(self, count: int) -> None:
        self.reached = count
        self.on_progress(self)

    def conclude(self, has_time: Callable[[], object], evidence_writer: EvidenceWriter | None = None) -> None:
        """Turns the findings into violations. It tests cures for as long as `has_time` allows."""
        self.violations, shown = self.findings.violations(len(self.states), has_time, evidence_writer)
        self.map = [[*state, shown.get(index, -1)] for index, state in enumerate(self.states)]
        self.reasons += list(self.doubts)[:_DOUBTS_SHOWN]
        if (more := len(self.doubts) - _DOUBTS_SHOWN) > 0:
            self.reasons.append(f"and {more:,} more like these")
        self.notes += filter(None, [self.sample])

    def add(self, position: int, variant: str, found: Iterable[Example | Violation]) -> None:
        for each in found:
            self.findings.add(len(self.states), each)
        self.states.append((position, variant))
