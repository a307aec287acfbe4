"""The steps of a scenario. One key says which kind a step is, and the others are that kind's options."""

import re
from collections.abc import Iterable, Iterator, Mapping
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainValidator,
    WithJsonSchema,
    create_model,
    model_validator,
)

from harness.model import HomePath, Model, Name, OneOrMore, Seconds, Text, error_at, parse_seconds, spelling, unknown
from harness.registry import Registry
from harness.scenario.calls import CallPattern
from harness.sweep_options import CRASHES, FAULT_NAMES, STEP_OPTIONS, Option, validate_options
from harness.world.model import DEFAULT_PROFILE

TARGET = "target"
"""In `kill`, `pause`, `resume` and `by`: whichever of the target's commands is running."""


def _checked_statement(statement: dict[str, str]) -> dict[str, str]:
    parse_seconds(statement.get("within", 0))
    if statement.get("or_exits", "failure") != "failure":
        raise ValueError("`or_exits` can only be failure")
    _checked_regex(statement.get("or_says", ""), "or_says")
    return statement


def _checked_regex(text: str, key: str) -> str:
    try:
        re.compile(text)
    except re.error as error:
        raise ValueError(f"`{key}` is no regular expression: {error}") from error
    return text


# A fact's name, or a mapping with `fact` and the values that it takes.
Statement = Annotated[
    dict[str, Text],
    BeforeValidator(lambda value: {"fact": value} if isinstance(value, str) else value),
    AfterValidator(_checked_statement),
    WithJsonSchema({"type": ["string", "object"]}),
]


def _checked_command(text: str) -> str:
    if not text.strip() or "\0" in text:
        raise ValueError("the command is empty, or holds a NUL character")
    return text


ShellText = Annotated[Text, AfterValidator(_checked_command)]


class Expectations(Model):
    """Beyond the two checks that every case gets. They apply to one command, or as a step, to all so far."""

    exits: int | Literal["failure"] | None = None
    says: OneOrMore[Text] = ()
    never_says: OneOrMore[Text] = ()
    fails_if_says: OneOrMore[Annotated[Text, AfterValidator(partial(_checked_regex, key="fails_if_says"))]] = ()
    """Regular expressions for lines that report a failure. After one, the status must not be 0."""
    claims: OneOrMore[str] = ()
    """Facts that some line on the terminal must claim, in whatever words the target has for them."""
    never_claims: OneOrMore[str] = ()
    holds: OneOrMore[Statement] = ()
    """Facts that must be true."""
    shell: OneOrMore[ShellText] = ()
    """Shell commands that must exit 0. They run like a `shell` step, and are to change nothing."""


class Run(Model):
    run: str
    """One of the target's verbs, or any other arguments for its program, quoted as for a shell."""
    profile: Name = DEFAULT_PROFILE
    values: dict[str, Text] = Field(default_factory=dict, alias="with")
    """What to put in the verb's placeholders."""
    options: OneOrMore[ShellText] = ()
    """More arguments, after the verb's own."""
    profile_flag: Literal["unless-default", "always", "never"] = "unless-default"
    """Whether the command line names the profile. With `never`, the target must find it some other way."""
    environment: dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], ShellText] = Field(default_factory=dict)
    """More variables. A value may start with `~/`."""
    input: Text = ""
    """All that it can read from its standard input, such as the answer to a question."""
    called: Name | None = Field(default=None, alias="as")
    background: bool = False
    """Go on to the next step at once. A verb that serves, such as `gateway run`, does so once it is ready."""
    changes: OneOrMore[str] = ()
    """Data that this step is meant to change, written like the target's `volatile`."""
    timeout: Seconds | None = None
    expect: Expectations = Expectations()


class Campaign(Model):
    """A step that runs the target many times, with real syncs. One from a pack registers itself with `perform`."""


class Alike(Model):
    """Crash states are alike if they are equal once SQLite has recovered them, but for what the drafts hold."""

    drafts: OneOrMore[str] = ()
    """Files and folders of unfinished work, which nothing reads after a crash."""


def _step_key(option: Option) -> Any:
    annotation: Any = Text if option.value_type is str else option.value_type
    if option.takes_many:
        annotation = OneOrMore[annotation]
    elif option.takes_none:
        annotation = annotation | None
    return annotation, Field(default=option.default, description=option.usage.help)


if TYPE_CHECKING:
    _WithSweepOptions = Campaign
else:
    _WithSweepOptions = create_model(
        "_WithSweepOptions", __base__=Campaign, **{name: _step_key(option) for name, option in STEP_OPTIONS.items()}
    )


class Sweep(_WithSweepOptions):
    """Runs a verb, then judges every state that a fault could have left."""

    sweep: str
    profile: Name = DEFAULT_PROFILE
    values: dict[str, Text] = Field(default_factory=dict, alias="with")
    changes: OneOrMore[str] = ()
    faults: Literal[FAULT_NAMES] = "kill"  # type: ignore[valid-type]
    states: int = Field(default=200, ge=1)
    """Past this many, a sample is drawn by seed."""
    writes: int = Field(default=2, ge=0, le=100)
    """For a verb that serves: how many messages to save through it before it is stopped."""
    ignore: OneOrMore[str] = ()
    """Paths that are taken as they end up, and not swept."""
    alike: Alike | None = None
    """A state that is like one that has passed is not checked again."""
    excused: OneOrMore[str] = ()
    """Facts that need not survive a crash, such as those about files that git does not sync."""
    recover: "Steps" = ()
    """What to do in each state before it is judged."""

    def shared_options(self) -> dict[str, Any]:
        """Returns the values of the keys that are also options of the `sweep` command."""
        return {name: getattr(self, name) for name in STEP_OPTIONS}

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        validate_options(self.shared_options(), lambda option: f"`{option.name}`")
        if self.shared_options()["beside"] and self.faults != "race":
            raise ValueError("`beside` is about races: add `faults: race`")
        if self.alike and self.faults not in CRASHES:
            raise ValueError("`alike` is about crashes: any other fault is a run of its own")
        return self


class Cue(CallPattern):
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

    at: Cue
    do: "Steps"
    optional: bool = False
    """Whether the case is still judged if it never happens."""


class Start(Model):
    start: str
    called: Name | None = Field(default=None, alias="as")
    """The name that later steps know it by. The default is its kind."""
    profile: Name = DEFAULT_PROFILE

    writes: ClassVar[bool] = False

    @property
    def name(self) -> str:
        return self.called or self.start


class Inject(Model):
    inject: str
    called: Name | None = Field(default=None, alias="as")
    """The name to `lift` it by. The default is its kind."""
    optional: bool = False
    """Whether the case is still judged if this never fires."""

    @property
    def name(self) -> str:
        return self.called or self.inject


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


class Until(Model):
    """Holds everything until the clock shows a new second, so that names made from the time never collide by chance."""

    until: Literal["next-second"]


class Lift(Model):
    lift: Name


class Save(Model):
    """Has a writer try to save, and waits for the outcome."""

    write: Name
    count: int = Field(default=1, ge=1, le=100_000)
    must: Literal["land", "try"] = "try"


Damage = Literal[
    "zeroed-header",
    "zeroed-file",
    "empty-file",
    "table-page",
    "index-page",
    "index-entries",
    "search-index",
    "search-index-root",
    "schema-repeated",
    "schema-garbled",
]
"""With `search-index` only searches fail. With `search-index-root`, so does every write of an indexed row."""


class Harm(Model):
    damage: Damage
    profile: Name = DEFAULT_PROFILE


class Put(Model):
    """Writes a file in the root home, as its user would."""

    put: HomePath
    text: Text = ""


class Shell(Model):
    """Runs a command of the user's in the root home, while all else is paused. It must exit 0."""

    shell: ShellText
    still_owed: OneOrMore[str] = ()
    """Globs of files that it harms, and that the target must bring back as they were."""
    timeout: Seconds | None = None


class Link(Model):
    """Makes a symbolic link. What was in its place is moved to where it leads."""

    link: HomePath
    to: HomePath
    dangling: bool = False
    """Nothing is where it leads, as when a disk is not mounted."""


class Commit(Model):
    """Makes a git commit with this message."""

    commit: ShellText
    repository: Literal["checkout", "origin"] = Field(default="checkout", alias="in")
    files: dict[HomePath, Text] = Field(default_factory=dict)
    """Files of the checkout, with their new text."""
    removes: OneOrMore[HomePath] = ()


class Follow(Model):
    """Does what the last command advised. This happens by itself at the end of a case."""

    follow: Literal["advice"]


class Expect(Model):
    expect: Expectations


_PLAIN: dict[str, type[Model]] = {
    "run": Run,
    "sweep": Sweep,
    "at": At,
    "kill": Kill,
    "stop": Stop,
    "pause": Pause,
    "resume": Resume,
    "wait": Wait,
    "until": Until,
    "lift": Lift,
    "write": Save,
    "damage": Harm,
    "put": Put,
    "shell": Shell,
    "link": Link,
    "commit": Commit,
    "follow": Follow,
    "expect": Expect,
}
ACTORS, FAULTS = Registry[type[Start]]("actors"), Registry[type[Inject]]("faults")
_FAMILIES: dict[str, tuple[str, Mapping[str, type[Model]]]] = {"start": ("actor", ACTORS), "inject": ("fault", FAULTS)}
_FROM_PACKS = Registry[type[Model]]("steps")


def step_kinds() -> list[type[Model]]:
    return [*_PLAIN.values(), *_FROM_PACKS.values(), *ACTORS.values(), *FAULTS.values()]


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
    for kinds in (_PLAIN, _FROM_PACKS):
        for key in kinds:
            if key in keys and (key != "expect" or len(data) == 1):
                return kinds[key].model_validate(data)
    first = next(key for key in data if spelling(key) != "expect")
    raise error_at(first, unknown("step", first, [*_FAMILIES, *_PLAIN, *_FROM_PACKS]))


Steps = tuple[Annotated[Model, PlainValidator(_parse_step), WithJsonSchema({"title": "step"})], ...]


def nested(step: Model) -> tuple[str, Steps]:
    """Returns the key under which a step has steps of its own, and those steps."""
    if isinstance(step, At):
        return "do", step.do
    return ("recover", step.recover) if isinstance(step, Sweep) else ("", ())


def verb_of(step: Model) -> str | None:
    return step.run if isinstance(step, Run) else step.sweep if isinstance(step, Sweep) else None


def is_judged(step: Model) -> bool:
    """Whether it can run the target's code."""
    return isinstance(step, Run | Campaign) or (isinstance(step, Start) and step.writes)


def walk(steps: Iterable[Model]) -> Iterator[Model]:
    for step in steps:
        yield step
        yield from walk(nested(step)[1])
