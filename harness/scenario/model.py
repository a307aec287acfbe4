"""A scenario file has a header, which is read once, and a script, which is read once for each cell of the matrix."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from harness.model import Model, Name, OneOrMore, Text, error_at
from harness.scenario.steps import Campaign, Expect, Expectations, Run, Steps, Until, walk
from harness.verdicts import Kind

FORMAT = 1
Tier = Literal["quick", "gate", "nightly"]
TIERS: tuple[Tier, ...] = ("quick", "gate", "nightly")

Label = Annotated[
    Text,
    BeforeValidator(lambda value: label(value) if isinstance(value, bool | None) else value),
    WithJsonSchema({"type": ["string", "number", "boolean", "null"]}),
]
Cells = dict[str, OneOrMore[Label]]
"""The cells in which each of these axes has one of these values."""


def label(value: object) -> str:
    """Returns a matrix value as it appears in a case's id."""
    return "none" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


class Catch(Model):
    mutants: OneOrMore[Name]
    """More than one if they do harm only together."""
    where: Cells = Field(default_factory=dict)
    """The cells to try. The default is all, until one fails."""
    finds: OneOrMore[Kind] = ()
    """Kinds of violation that must all be among those found."""


class Header(Model):
    format: int = FORMAT
    name: Name
    also_known_as: OneOrMore[Name] = ()
    """Other names that find it in the library."""
    about: str
    source: OneOrMore[str] = ()
    """Links to the report."""
    tags: OneOrMore[Name] = ()
    tier: Tier = "gate"
    tiers: dict[Tier, OneOrMore[Cells]] = Field(default_factory=dict)
    """Cells that belong to another tier than `tier`. The first match wins."""
    matrix: dict[Name, list[Any] | dict[str, Any]] = Field(default_factory=dict)
    """For each axis, a list of plain values, or a mapping from a name to any value."""
    exclude: OneOrMore[Cells] = ()
    catches: OneOrMore[
        Annotated[
            Catch,
            BeforeValidator(
                lambda value: value if isinstance(value, dict) else {"mutants": value},
                json_schema_input_type=Catch | tuple[Name, ...],
            ),
        ]
    ] = ()


class Switch(Model):
    """Before a call of the target's, another process gets a turn."""

    before: Literal["lock", "unlock", "open", "close", "write", "truncate", "rename", "unlink", "destructive"]
    """`destructive` shrinks, renames or unlinks a database or its WAL."""
    nth: int | None = Field(default=None, ge=1)
    """Counted through the whole case. The default is every one."""
    to: Name | None = None
    """The default is drawn by seed."""
    calls: int | None = Field(default=None, ge=1)
    """How many calls the turn lasts. The default is until it must wait, which for a writer is one whole write."""


class Schedule(Model):
    """Runs one process at a time, on a virtual clock, so that the same plan gives the same history."""

    seed: int = 0
    switches: tuple[Switch, ...] = ()
    density: float = Field(default=0, ge=0, le=1)
    """The chance of a further switch, before each lock, open, close, truncate, rename and unlink."""


class Script(Model):
    needs: OneOrMore[Name] = ()
    """Features without which a target is not applicable."""
    given: Annotated[dict[str, Any], WithJsonSchema({"title": "given"})] = Field(default_factory=dict)
    """The world that the case starts in. Its keys are those of the target's `world`."""
    schedule: Schedule | None = None
    prepare: Steps = ()
    """Steps that make the data which the case begins with."""
    steps: Steps = Field(min_length=1)
    expect: OneOrMore[Expectations] = ()

    @model_validator(mode="after")
    def _has_one_clock(self) -> Self:
        if self.schedule and any(isinstance(step, Until) for step in self.walk()):
            raise error_at("schedule", "`until` waits for the real clock, and a schedule's clock is virtual")
        return self

    def walk(self) -> Iterator[Model]:
        """Yields every step, including those of `prepare` and those that are nested."""
        return walk([*self.prepare, *self.steps])

    @property
    def expectations(self) -> list[Expectations]:
        return [*(step.expect for step in self.walk() if isinstance(step, Run | Expect)), *self.expect]

    @property
    def has_only_writers(self) -> bool:
        return not any(isinstance(step, Run | Campaign) for step in self.walk())

    @property
    def has_campaign(self) -> bool:
        return any(isinstance(step, Campaign) for step in self.walk())


@dataclass(frozen=True, kw_only=True)
class Case:
    """One cell of a scenario. It holds only JSON, so that it can go to a worker or into a plan."""

    id: str
    scenario: str
    about: str
    origin: str
    """What names its scenario on a command line."""
    cell: dict[str, str]
    tier: Tier
    document: dict[str, Any]

    @cached_property
    def script(self) -> Script:
        return Script.model_validate(self.document)

    def is_in(self, cells: Cells) -> bool:
        return all(self.cell.get(axis) in values for axis, values in cells.items())


@dataclass(frozen=True, kw_only=True)
class Scenario:
    header: Header
    cases: list[Case]
