"""The steps of a scenario. One key says which kind a step is, and the others are that kind's options."""

import re
from collections.abc import Iterable, Iterator
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator, WithJsonSchema, model_validator

from harness.disks import Disk
from harness.engine.actors.base import Actor
from harness.engine.actors.kinds import ACTORS
from harness.engine.faults.base import Fault
from harness.engine.faults.damage import Damage
from harness.engine.faults.kinds import FAULTS
from harness.engine.faults.pattern import CallPattern
from harness.model import HomePath, Model, Name, OneOrMore, Seconds, Text, error_at, parse_seconds, spelling, unknown
from harness.scenario.given import DEFAULT_PROFILE

TARGET = "target"
"""In `kill`, `pause`, `resume` and `by`: whichever of the target's commands is running."""


def _checked_statement(statement: dict[str, str]) -> dict[str, str]:
    parse_seconds(statement.get("within", 0))
    if statement.get("or_exits", "failure") != "failure":
        raise ValueError("`or_exits` can only be failure")
    try:
        re.compile(statement.get("or_says", ""))
    except re.error as error:
        raise ValueError(f"`or_says` is no regular expression: {error}") from error
    return statement


# A fact's name, or a mapping with `fact` and the values that it takes.
Statement = Annotated[
    dict[str, Text],
    BeforeValidator(lambda value: {"fact": value} if isinstance(value, str) else value),
    AfterValidator(_checked_statement),
    WithJsonSchema({"type": ["string", "object"]}),
]


class Expectations(Model):
    """Beyond the two checks that every case gets. They apply to one command, or as a step, to all so far."""

    exits: int | Literal["failure"] | None = None
    says: OneOrMore[Text] = ()
    never_says: OneOrMore[Text] = ()
    claims: OneOrMore[str] = ()
    """Facts that some line on the terminal must claim, in whatever words the target has for them."""
    never_claims: OneOrMore[str] = ()
    holds: OneOrMore[Statement] = ()
    """Facts that must be true."""


class Run(Model):
    run: str
    """One of the target's verbs."""
    profile: Name = DEFAULT_PROFILE
    values: dict[str, Text] = Field(default_factory=dict, alias="with")
    """What to put in the verb's placeholders."""
    called: Name | None = Field(default=None, alias="as")
    background: bool = False
    """Go on to the next step at once. A verb that serves, such as `gateway run`, does so once it is ready."""
    changes: OneOrMore[str] = ()
    """Data that this step is meant to change, written like the target's `volatile`."""
    timeout: Seconds | None = None
    expect: Expectations = Expectations()


class Sweep(Model):
    """Runs a verb, then judges every state that a fault could have left."""

    sweep: str
    profile: Name = DEFAULT_PROFILE
    values: dict[str, Text] = Field(default_factory=dict, alias="with")
    changes: OneOrMore[str] = ()
    faults: Literal["kill", "power", "errno"] = "kill"
    disk: Disk = "ext4"
    states: int = Field(default=200, ge=1)
    """Past this many, a sample is drawn by seed."""
    writes: int = Field(default=2, ge=0, le=100)
    """For a verb that serves: how many messages to save through it before it is stopped."""
    ignore: OneOrMore[str] = ()
    """Paths that are taken as they end up, and not swept."""
    excused: OneOrMore[str] = ()
    """Facts that need not survive a crash, such as those about files that git does not sync."""
    recover: "Steps" = ()
    """What to do in each state before it is judged."""


class Stress(Model):
    """Writers at full speed, while commands, kills and sharing violations come by seed. It needs an origin."""

    stress: Seconds
    """For how long."""
    writers: int = Field(default=4, ge=1, le=64)


class Moment(CallPattern):
    prints: Text | None = None
    """A line on the terminal that has this text."""
    by: Name = TARGET
    nth: int = Field(default=1, ge=1)
    when: Literal["before", "after", "it-fails"] = "before"

    @model_validator(mode="after")
    def _names_an_event(self) -> Self:
        if bool(self.watched()) == bool(self.prints):
            raise ValueError("give one of `call`, `runs` and `prints`")
        if self.runs and self.when != "before":
            raise ValueError("a program's start can only be caught before it happens")
        return self

    def in_words(self) -> str:
        if self.prints:
            return f"a line with “{self.prints}”"
        return f"{'a failed ' if self.when == 'it-fails' else ''}{super().in_words()}"


class At(Model):
    """The next time that this happens, holds the process there while other steps run."""

    at: Moment
    do: "Steps"
    optional: bool = False
    """Whether the case is still judged if it never happens."""


class Kill(Model):
    kill: Name


class Stop(Model):
    """Asks an actor or a background command to end, and waits for it."""

    stop: Name


class Pause(Model):
    pause: Name


class Resume(Model):
    resume: Name


class Wait(Model):
    """Waits for a background command to end."""

    wait: Name


class Lift(Model):
    lift: Name


class Write(Model):
    """Has a writer try to save, and waits for the outcome."""

    write: Name
    count: int = Field(default=1, ge=1, le=100_000)
    must: Literal["land", "try"] = "try"


class Harm(Model):
    damage: Damage
    profile: Name = DEFAULT_PROFILE


class Put(Model):
    """Writes a file in the root home, as its user would."""

    put: HomePath
    text: Text = ""


class Follow(Model):
    """Does what the last command advised. This happens by itself at the end of a case."""

    follow: Literal["advice"]


class Expect(Model):
    expect: Expectations


_PLAIN: dict[str, type[Model]] = {
    "run": Run,
    "sweep": Sweep,
    "stress": Stress,
    "at": At,
    "kill": Kill,
    "stop": Stop,
    "pause": Pause,
    "resume": Resume,
    "wait": Wait,
    "lift": Lift,
    "write": Write,
    "damage": Harm,
    "put": Put,
    "follow": Follow,
    "expect": Expect,
}
_FAMILIES: dict[str, tuple[str, dict[str, type[Actor]] | dict[str, type[Fault]]]] = {
    "start": ("actor", ACTORS),
    "inject": ("fault", FAULTS),
}
STEP_KINDS: list[type[Model]] = [*_PLAIN.values(), *ACTORS.values(), *FAULTS.values()]


def _parse_step(data: object) -> Model:
    if not isinstance(data, dict) or not data:
        raise ValueError(f"a step is a mapping, such as `run: doctor`, not {str(data)[:60]!r}")
    keys = {spelling(key): key for key in data}
    for key, (what, kinds) in _FAMILIES.items():
        if key in keys:
            kind = spelling(data[keys[key]]).replace("_", "-")
            if kind not in kinds:
                raise error_at(keys[key], unknown(what, data[keys[key]], kinds))
            return kinds[kind].model_validate({**data, keys[key]: kind})
    for key, model in _PLAIN.items():
        if key in keys and (key != "expect" or len(data) == 1):
            return model.model_validate(data)
    first = next(key for key in data if spelling(key) != "expect")
    raise error_at(first, unknown("step", first, [*_FAMILIES, *_PLAIN]))


Steps = tuple[Annotated[Model, PlainValidator(_parse_step), WithJsonSchema({"title": "step"})], ...]


def nested(step: Model) -> tuple[str, Steps]:
    """The key under which a step has steps of its own, and those."""
    if isinstance(step, At):
        return "do", step.do
    return ("recover", step.recover) if isinstance(step, Sweep) else ("", ())


def walk(steps: Iterable[Model]) -> Iterator[Model]:
    for step in steps:
        yield step
        yield from walk(nested(step)[1])
