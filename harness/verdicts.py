"""What a run concludes: violations, and one verdict for each case."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

Verdict = Literal["pass", "fail", "unknown", "not-applicable"]
Standing = Literal[Verdict, "known"]
Kind = Literal[
    "false-claim",
    "silence",
    "leak",
    "bad-advice",
    "exit-status",
    "data-loss",
    "corruption",
    "unexplained-change",
    "stuck",
    "hang",
    "expectation",
]
Role = Literal["", "harm", "suspect", "lost", "evidence"]
"""What a moment is to a violation: the call that did it, one that may have, a write that is gone, or what was said."""
WORSE = "Worse than the baseline allows: "
"""This begins a detail of a violation."""
STOPPED = "the search stopped at the order that failed"
"""This begins a note of a race. A baseline cannot make such a case pass, since another order may do other harm."""
KEPT_STATES, KEPT_FINDING = "states", "finding.txt"
"""In the results folder, these name the folder of the failing states, and the file in each that has its finding."""
KEPT_IN = "The state is kept in "
"""This begins a detail of a violation."""
UNMATCHED = "this line looks like a claim, but matches none: "
"""This begins a note whose rest is a printed line. Reports list such lines once for the whole run."""


@dataclass(frozen=True, kw_only=True)
class EvidenceTable:
    """Evidence that is read side by side, such as the two commands of a race, or the output of two commits."""

    title: str = ""
    columns: tuple[str, ...]
    rows: tuple[tuple[str, ...], ...]
    """Each has a cell for each column. A cell is plain text, and may be empty or have several lines."""
    marked: tuple[int, ...] = ()
    """The rows that show the harm, counted from 0."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "EvidenceTable":
        rows = tuple(tuple(row) for row in data["rows"])
        return cls(title=data["title"], columns=tuple(data["columns"]), rows=rows, marked=tuple(data["marked"]))


@dataclass(frozen=True, kw_only=True)
class Location:
    """A line of the tested program's source."""

    file: str
    """Relative to the folder in which the harness was started if it lies there, and otherwise absolute."""
    line: int
    function: str = ""
    source: str = ""
    """The text of the line, if the file could be read."""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, kw_only=True)
class FoundHarm:
    """One thing that is wrong in some state of a sweep's finding."""

    path: str = ""
    table: str = ""
    words: str
    rows: int = 0
    """The most that one state has lost."""
    total: int = 0
    """How many rows the table had, if that is known."""
    is_sampled: bool = False
    """Whether a state that was not tried may do more of it."""


@dataclass(frozen=True, kw_only=True)
class Violation:
    kind: Kind
    cause: str
    """A short name that is the same in every run, such as a claim's. Baselines and shrinking go by it."""
    message: str
    """The fact that contradicts the target."""
    line: str = ""
    """The printed line at fault, if there is one."""
    at: int | None = None
    """Its place in the case's timeline."""
    details: tuple[str, ...] = ()
    path: str = ""
    """For a loss, the file. This and the next two let a baseline tell a worse loss from the one that it lists."""
    amount: int = 0
    """How many rows, keys or writes are lost, as far as that is the same in every run."""
    copy_survives: bool = False
    command: str = field(default="", compare=False)
    """The verb of the command to blame, where the history shows one."""
    origin: str = field(default="", compare=False)
    """For lost rows, which they were, such as those written after a snapshot."""
    on_disk: tuple[str, ...] = field(default=(), compare=False)
    """For a sweep, the files of the failing state."""
    tables: tuple[EvidenceTable, ...] = field(default=(), compare=False)
    location: Location | None = field(default=None, compare=False)
    """For a sweep, the line that made the harmful call."""
    kept: str = field(default="", compare=False)
    """The folder that holds a failing state and the program's output, relative to the folder of the results."""
    harms: tuple[FoundHarm, ...] = field(default=(), compare=False)
    """For a sweep, what all of the finding's states harm. The message tells of only one."""
    known: str = ""
    """The baseline's reason, if it lists this violation."""

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Violation":
        sequences = {
            "details": tuple(data["details"]),
            "on_disk": tuple(data.get("on_disk", ())),
            "harms": tuple(FoundHarm(**each) for each in data.get("harms", ())),
            "tables": tuple(EvidenceTable.from_json(each) for each in data.get("tables", ())),
        }
        location = Location(**data["location"]) if data.get("location") else None
        return cls(**{**data, **sequences, "location": location})


@dataclass(frozen=True)
class Moment:
    """One entry of a case's timeline, for people to read."""

    at: int
    lane: str
    kind: str
    text: str
    seconds: float | None = None
    role: Role = ""

    @property
    def is_routine(self) -> bool:
        return self.kind in ("print", "log", "file", "write") and not self.role


@dataclass(kw_only=True)
class CaseResult:
    id: str
    scenario: str
    verdict: Verdict
    violations: list[Violation] = field(default_factory=list)
    reasons: list[str] = field(default_factory=list)
    """Why the case is unknown or not applicable."""
    notes: list[str] = field(default_factory=list)
    """What is worth knowing, but changes no verdict."""
    about: str = ""
    cell: dict[str, str] = field(default_factory=dict)
    setup: list[str] = field(default_factory=list)
    """What was set up and done, in sentences."""
    timeline: list[Moment] = field(default_factory=list)
    repeat: str = ""
    """The command that runs this case again."""
    seconds: float = 0
    plan: str | None = None
    history: str | None = None
    """Its file: absolute, or like `plan` relative to the folder of the results."""
    states: int | None = None
    """How many states a sweep judged."""
    data: dict[str, object] = field(default_factory=dict)
    """More JSON for reports, such as a sweep's map of states or a stress run's time series."""

    @property
    def standing(self) -> Standing:
        """The verdict as reports show it: a case that passes only by its baseline is `known`."""
        return "known" if self.verdict == "pass" and self.violations else self.verdict

    @classmethod
    def missing(cls, case_id: str, reason: str) -> "CaseResult":
        """For a case of which only the id is left."""
        scenario, _, cell = case_id.removesuffix("]").partition("[")
        values = dict(part.partition("=")[::2] for part in cell.split(",") if part)
        return cls(id=case_id, scenario=scenario, cell=values, verdict="unknown", reasons=[reason])

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "CaseResult":
        violations = [Violation.from_json(each) for each in data["violations"]]
        return cls(**{**data, "violations": violations, "timeline": [Moment(**each) for each in data["timeline"]]})


@dataclass(frozen=True, kw_only=True)
class Fixed:
    """A violation that the baseline lists, and that no longer happens."""

    case: str
    kind: Kind
    cause: str


@dataclass(frozen=True, kw_only=True)
class Shard:
    index: int
    """From 1."""
    count: int
    selection: list[str]
    """The id of each case of the whole run, so that a merge can name the ones that are missing."""


@dataclass(kw_only=True)
class Results:
    target: str
    seed: int
    cases: list[CaseResult]
    mutants: list[str] = field(default_factory=list)
    fixed: list[Fixed] = field(default_factory=list)
    shard: Shard | None = None
    is_interrupted: bool = False
    """Then each case that did not finish is there as `unknown`."""


def exit_status(cases: Iterable[CaseResult]) -> int:
    verdicts = {case.verdict for case in cases}
    if "fail" in verdicts:
        return 1
    return 0 if "pass" in verdicts and "unknown" not in verdicts else 3
