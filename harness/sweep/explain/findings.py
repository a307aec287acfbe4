"""Groups the problems of many states by cause, and keeps the plainest example of each."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from harness.disks import describe_file_systems
from harness.errors import CannotJudge
from harness.state.problems import Problem
from harness.state.wording import listed
from harness.sweep.explain.evidence import EvidenceWriter
from harness.sweep.explain.lines import SourceLine
from harness.sweep.harms import harms_in, rows_of, worst
from harness.verdicts import EvidenceTable, FoundHarm, Kind, Location, Violation

_PATHS_APART_MAX = 3  # One cause in more files than this is reported as a single finding.


class Trace(NamedTuple):
    """The steps that lead to an example, with the program's own source lines where they were found."""

    calls: list[str]
    location: Location | None = None
    tables: tuple[EvidenceTable, ...] = ()

    @classmethod
    def at(cls, guilty: SourceLine | None, calls: list[str]) -> "Trace":
        return cls([*guilty.describe(), *calls], guilty.location) if guilty else cls(calls)


@dataclass(kw_only=True)
class Example:
    cause: str
    path: str
    name: str
    """A name for the path that is the same in every run."""
    problem: Problem
    message: str
    calls: list[str]
    position: int
    file_systems: tuple[str, ...] = ()
    complexity: int = 0
    kind: Kind | None = None
    # These need further runs, so they are called only for the example that is shown.
    cure: Callable[[], str] = str
    on_disk: Callable[[], tuple[str, ...]] = tuple
    reach: Callable[[], tuple[str, ...]] | None = None
    trace: Callable[[], Trace | None] = lambda: None
    keep: Callable[[Path], object] = lambda folder: False
    """Writes the example's state and output into the folder, and returns whether it could."""


@dataclass
class _Finding:
    example: Example
    states: set[int] = field(default_factory=set)
    paths: dict[str, None] = field(default_factory=dict)
    harms: set[FoundHarm] = field(default_factory=set)

    def take(self, example: Example, states: set[int]) -> None:
        self.example = min(self.example, example, key=lambda each: (-len(each.file_systems), each.complexity))
        self.states |= states
        self.paths[example.path] = None


class Findings:
    def __init__(self) -> None:
        self._found: dict[str, dict[str, _Finding]] = {}
        self._given: dict[tuple[str, str, str], tuple[Violation, set[int]]] = {}

    def add(self, state: int, found: Example | Violation) -> None:
        """Adds what one state shows.

        Of a scenario's own violations, each file's worst is kept, so that it is never hidden.
        """
        if isinstance(found, Violation):
            # The names of added files may be new in each state.
            key = found.kind, found.cause, "" if found.kind == "unexplained-change" else found.path
            kept, states = self._given.get(key, (found, set()))
            states.add(state)
            self._given[key] = max(kept, found, key=lambda each: (each.amount, not each.copy_survives)), states
        else:
            finding = self._found.setdefault(found.cause, {}).setdefault(found.name, _Finding(found))
            finding.take(found, {state})
            finding.harms.update(harms_in(found.problem, has_a_steady_name=found.name != "*"))

    def __len__(self) -> int:
        """Returns the number of causes."""
        return len(self._found) + len(self._given)

    def violations(
        self, total: int, has_time: Callable[[], object], evidence_writer: EvidenceWriter | None = None
    ) -> tuple[list[Violation], dict[int, int]]:
        """Returns one violation for each finding, and maps each bad state to the index of a violation that it shows."""
        merged: dict[str, _Finding] = {}
        for cause, by_name in self._found.items():
            for name, finding in by_name.items():
                key = f"{cause}:{name}" if name and len(by_name) <= _PATHS_APART_MAX else cause
                merged.setdefault(key, _Finding(finding.example)).take(finding.example, finding.states)
                merged[key].harms |= finding.harms
        found = [(_violation(key, finding, total, has_time), finding.states) for key, finding in merged.items()]
        if evidence_writer:
            found = [
                (evidence_writer.with_evidence(each, merged[each.cause].example.keep), states) for each, states in found
            ]
        found += self._given.values()
        return [each for each, _ in found], {
            state: index for index, (_, states) in enumerate(found) for state in states
        }


def _violation(key: str, finding: _Finding, total: int, has_time: Callable[[], object]) -> Violation:
    example, reach, cure, files = finding.example, "", "", tuple[str, ...]()
    with suppress(CannotJudge, OSError):  # The finding stands even if these details cannot be had.
        if has_time():
            reach = f"; {describe_file_systems(example.reach())}" if example.reach else ""
            files = example.on_disk()
            cure = example.cure()
    trace = Trace(example.calls)
    # This reads arbitrary programs' stacks and tables, and a failure in it must not lose the verdict.
    with suppress(Exception):
        trace = (example.trace() if has_time() else None) or trace
    others = [path for path in finding.paths if path != example.path]
    told = ["", *(each.table for each in example.problem.tables[:1])]
    tables = sorted({rows_of(each) for each in finding.harms if each.table not in told})
    details = [*trace.calls, *example.problem.details]
    if others:
        details.append(f"Likewise: {listed(others, 8)}")
    if tables:
        details.append(f"Also harmed: {listed(tables, 8)}")
    details.append(f"Same cause in {len(finding.states):,} of {total:,} states{reach}.")
    if cure:
        details.append(f"Likely cure: {cure}.")
    return Violation(
        kind=example.kind or example.problem.kind,
        cause=key,
        message=example.message,
        at=example.position,
        details=tuple(details),
        on_disk=files,
        harms=worst(finding.harms),
        location=trace.location,
        tables=trace.tables,
    )
