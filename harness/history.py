"""One ordered record of all that was done, printed and observed in a case. The checks read nothing else."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

from harness.errors import UsageError

FORMAT = 1
Evidence = dict[str, Any]
GoneKind = Literal[
    "rows", "writes", "torn-write", "database", "foreign-keys", "file", "keys", "comments", "snapshot", "commits",
    "schema", "mode", "added-rows", "added-file", "added-keys",
]  # fmt: skip


@dataclass(kw_only=True)
class Record:
    at: int = 0
    """The record's place in the history."""
    seconds: float = field(default=0, compare=False)


@dataclass(kw_only=True)
class Step(Record):
    text: str


@dataclass(kw_only=True)
class Started(Record):
    command: str
    verb: str
    profile: str
    line: str
    """The command line, as a user would type it."""


@dataclass(kw_only=True)
class Finished(Record):
    command: str
    status: int
    how: Literal["exited", "killed", "timed-out"]
    """`killed` means that the harness killed it."""


@dataclass(kw_only=True)
class Printed(Record):
    command: str
    stream: Literal["terminal", "log"]
    text: str


@dataclass(kw_only=True)
class Erased(Record):
    """The command wiped a line from the screen, so that line has told its user nothing."""

    printed_at: int


@dataclass(kw_only=True)
class Leaked(Record):
    """The command printed the secret that this file keeps under this key."""

    command: str
    stream: Literal["terminal", "log"]
    file: str
    key: str


@dataclass(kw_only=True)
class Claimed(Record):
    """A line matched a claim, and this is what the harness saw while the case was frozen."""

    command: str
    claim: str
    line: str
    stream: Literal["terminal", "log"]
    profile: str
    values: dict[str, str]
    evidence: Evidence


@dataclass(kw_only=True)
class Rechecked(Record):
    """A lasting claim, observed again when its command ended."""

    claimed_at: int
    evidence: Evidence


@dataclass(kw_only=True)
class Listed(Record):
    """The things that existed all through a listing command, each named by the value `by` of its claim."""

    command: str
    claim: str
    by: str
    existing: list[str]


@dataclass(kw_only=True)
class Happened(Record):
    """Something that a command did or left, and that its user must be told of."""

    command: str
    what: str
    profile: str
    name: str


@dataclass(kw_only=True)
class Expected(Record):
    """A fact that the scenario requires, or that a piece of advice promised."""

    command: str
    fact: str
    values: dict[str, str]
    evidence: Evidence
    promised_at: int | None = None


@dataclass(kw_only=True)
class Demanded(Record):
    """What the scenario requires of the output and status of one command or, with none named, of all so far."""

    command: str | None
    demand: Literal["exits", "says", "never_says", "fails_if_says", "claims", "never_claims"]
    value: str


@dataclass(kw_only=True)
class Refused(Record):
    """Writes that the scenario required to succeed, and that did not."""

    actor: str
    count: int


@dataclass(kw_only=True)
class Followed(Record):
    """A command was run because a claim advised it."""

    command: str
    claimed_at: int


@dataclass(kw_only=True)
class FileEvent(Record):
    owner: str
    text: str


@dataclass(kw_only=True)
class Armed(Record):
    """A fault, trigger or writer that must fire, unless it is optional."""

    name: str
    text: str
    optional: bool = False


@dataclass(kw_only=True)
class Fired(Record):
    name: str
    text: str


@dataclass(kw_only=True)
class Wrote(Record):
    """An entry of the ledger."""

    actor: str
    profile: str
    began_at: int
    rows: list[dict[str, Any]]
    """Each has a `table`, a `key` to find it by, its `columns` and their `digest`."""
    outcome: Literal["acknowledged", "failed", "indeterminate"]
    error: str = ""
    latency: float = field(default=0, compare=False)


@dataclass(kw_only=True)
class WalSize(Record):
    profile: str
    size: int
    cause: str = ""
    """`truncate` or `unlink`, if that is how it got this size."""
    owner: str = ""


@dataclass(kw_only=True)
class Holding(Record):
    """Who has the profile's database open, from now on."""

    profile: str
    owners: list[str]


@dataclass(kw_only=True)
class Damaged(Record):
    """The harness itself harmed a database, and left it in this state."""

    profile: str
    state: str


@dataclass(kw_only=True)
class Gone(Record):
    """A loss or other change in the home that nothing allows."""

    what: GoneKind
    path: str
    detail: str
    amount: int = 0
    """How many rows or keys."""
    copy: str = ""
    """Where a whole copy survives."""
    writes: list[int] = field(default_factory=list)
    """For lost writes, the `began_at` of each, or of the first thousand."""


@dataclass(kw_only=True)
class Audited(Record):
    """The home was compared with how it began. The `Gone` records before this one are the result."""


@dataclass(kw_only=True)
class Swept(Record):
    """The results of a `sweep` step, each of whose states was judged with a history of its own."""

    states: list[list[Any]]
    """For each: its position, what it lost, and the index of its violation or -1."""
    violations: list[dict[str, Any]]
    sample: str = ""


@dataclass(kw_only=True)
class Measured(Record):
    data: dict[str, Any]


@dataclass(kw_only=True)
class Trouble(Record):
    """The harness could not do its part, so the case cannot pass."""

    text: str


@dataclass(kw_only=True)
class Note(Record):
    text: str


R = TypeVar("R", bound=Record)
_KINDS = {kind.__name__: kind for kind in Record.__subclasses__()}
# A long run makes any number of these. All go to the file, but only the first are also kept in memory.
_BULKY = (Wrote, FileEvent, WalSize, Holding)
_BULKY_IN_MEMORY_MAX = 3000


class History:
    """A file of JSON lines. The first gives the format."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.records: list[Record] = []
        self.length = 0
        self._bulky = 0
        self._began = time.monotonic()
        self.clock: Callable[[], float] = self._age
        """Gives each record its seconds. The engine's clock stands still while the case is frozen."""
        self._unsaved: list[str] = []

    @classmethod
    def create(cls, path: Path) -> Self:
        path.write_text(json.dumps({"format": FORMAT}) + "\n")
        return cls(path)

    @classmethod
    def load(cls, path: Path) -> Self:
        history = cls(path)
        for record in history.stream(Record):
            history._keep(record)
        return history

    def add(self, record: R) -> R:
        record.at, record.seconds = self.length + 1, round(self.clock(), 4)
        self._keep(record)
        self._unsaved.append(json.dumps({"kind": type(record).__name__, **vars(record)}) + "\n")
        if len(self._unsaved) >= 500:
            self.save()
        return record

    def _age(self) -> float:
        return time.monotonic() - self._began

    def _keep(self, record: Record) -> None:
        self.length = record.at
        self._bulky += isinstance(record, _BULKY)
        if self._bulky <= _BULKY_IN_MEMORY_MAX or not isinstance(record, _BULKY):
            self.records.append(record)

    def save(self) -> None:
        if self._unsaved:
            with self.path.open("a") as file:
                file.writelines(self._unsaved)
            self._unsaved.clear()

    def of(self, kind: type[R]) -> Iterator[R]:
        """Yields every record of a kind, in order."""
        if kind in _BULKY and self._bulky > _BULKY_IN_MEMORY_MAX:
            return self.stream(kind)
        return (record for record in self.records if isinstance(record, kind))

    def stream(self, kind: type[R]) -> Iterator[R]:
        self.save()
        start = '{"kind": ' + ("" if kind is Record else f'"{kind.__name__}"')
        with self.path.open() as file:
            if json.loads(file.readline())["format"] > FORMAT:
                raise UsageError(f"{self.path}:1: this history is newer than this release reads")
            for line in file:
                if line.startswith(start):
                    fields = json.loads(line)
                    record = _KINDS[fields.pop("kind")](**fields)
                    if isinstance(record, kind):
                        yield record
