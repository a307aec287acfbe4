"""A target file: how to call a program, what its lines claim, and what data it may change."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, JsonValue, model_validator

from harness.facts.base import FACTS, HAPPENINGS
from harness.model import HomePath, Model, Name, OneOrMore, Seconds, Text, spelling, unknown
from harness.scenario.library import LIBRARIES
from harness.state.backups import BACKUP_KINDS
from harness.targets.patterns import PLACEHOLDER, compile_template, match_line, split_command
from harness.world.model import WORLDS

FORMAT = 2


def _one_of(what: str, registry: Mapping[str, object]) -> AfterValidator:
    def settled(name: str) -> str:
        if (found := spelling(name).replace("_", "-")) not in registry:
            raise ValueError(unknown(what, name, registry))
        return found

    return AfterValidator(settled)


def _is_a_template(template: str) -> str:
    try:
        compile_template(template)
    except re.error as error:
        raise ValueError(f"a placeholder in {template!r} needs a name that starts with a letter") from error
    return template


Words = Annotated[tuple[Text, ...], BeforeValidator(split_command)]
FactName = Annotated[str, _one_of("fact", FACTS)]
HappeningName = Annotated[str, _one_of("happening", HAPPENINGS)]


class Advice(Model):
    """The line recommends a command: the one in its `{command}`, or else the same command again."""

    first: OneOrMore[Literal["stop-holders", "lift-faults"]] = ()
    """What the line says to do before."""
    promises: OneOrMore[FactName] = ()
    """What must be true afterwards."""
    prints: OneOrMore[Name] = ()
    """Claims of which the command must make one. With neither these nor promises, it must exit 0."""
    for_later: bool = False
    """The line only says how, should the need arise, so it is followed only at a `follow: advice` step."""


class Claim(Model):
    says: OneOrMore[Annotated[str, AfterValidator(_is_a_template)]] = ()
    regex: re.Pattern[str] | None = None
    """For a line with no fixed words. Its named groups are the values."""
    fact: FactName | None = None
    """With none, the line is recognised, and counts for the exit status, but says nothing to check."""
    values: dict[str, Text] = Field(default_factory=dict, alias="with")
    """Values for the fact, beside those that the line gives."""
    verbs: OneOrMore[str] = ()
    """The verbs that can print it. The default is all."""
    outcome: Literal["success", "failure"] | None = None
    """What the line says of the command as a whole."""
    tells_of: HappeningName | None = None
    advice: Advice | None = None
    changes: OneOrMore[str] = ()
    """Data that the line accounts for, such as the copy that it announces. Written like `volatile`."""
    counts: OneOrMore[Name] = ()
    """The line's `{count}` is how many of the command's lines match these claims."""

    @model_validator(mode="after")
    def _can_match(self) -> Self:
        if not self.says and not self.regex:
            raise ValueError("give the line's words with `says`, or a `regex`")
        return self

    @property
    def confirms_restore(self) -> bool:
        return self.tells_of == "restore" and self.outcome == "success"

    def match(self, line: str) -> dict[str, str] | None:
        for template in self.says:
            if (values := match_line(template, line)) is not None:
                return values
        found = self.regex and self.regex.search(line)
        return found.groupdict("") if found else None


class Listing(Model):
    """What a verb must show, each once. With neither `query` nor `glob`, that is the home's snapshots."""

    claim: Name
    """The claim that each of its lines makes."""
    by: str
    """The value of that claim which names the thing."""
    query: str | None = None
    glob: str | None = None
    """The thing's name is the part that has the first `*`."""


class Verb(Model):
    command: Words | None = None
    """What to run in the program's place, for what its command line does not offer. `{python}` can import it."""
    arguments: Words | None = None
    """The default is the verb's own words."""
    also_written: tuple[Words, ...] = ()
    """Other spellings of the same arguments, which the program's advice may use."""
    defaults: dict[str, Text] = Field(default_factory=dict)
    """Values for the placeholders in `arguments`."""
    requires: OneOrMore[Name] = ()
    """Claims of which at least one must match, or else the wording has changed and the case is unknown."""
    exit: Literal["by-outcome", "any"] = "by-outcome"
    """`by-outcome`: not 0 if a line reports a failure, and otherwise 0 if one reports success."""
    changes: OneOrMore[str] = ()
    """Data that the verb is meant to change, written like `volatile`."""
    adds: OneOrMore[str] = ()
    """What it may add, and not change."""
    updates_checkout: bool = False
    """It may change those files of the checkout that differ in the origin."""
    lists: Listing | None = None
    restores: Annotated[str, _one_of("kind of backup", BACKUP_KINDS)] | None = None
    """The verb is a request to put back the backup that its values name."""
    must_tell_of: OneOrMore[HappeningName] = Field(
        default_factory=lambda: tuple(name for name, each in HAPPENINGS.items() if each.by_default)
    )
    every_profile: bool = False
    """The verb acts for all profiles, and not only for the one that it is run in."""
    serves: OneOrMore[HomePath] = ()
    """The verb keeps running, and is ready once it has these files open."""
    client: Words | None = None
    """A writer that saves through the serving process or, if that takes nothing offline, through its storage code."""
    options_if_tree_has: dict[HomePath, Words] = Field(default_factory=dict)
    """More arguments for a source tree that has this file."""
    since: Text | None = None
    """The first release that has the verb."""


class DriverProgram(Model):
    command: Words
    """A further command line, whose commands are discovered as the program's are. `{python}` can import the program."""


class Comparing(Model):
    """What `compare` cannot learn from the program itself."""

    build: str | None = None
    """A shell command that builds the program in a copy of each commit's tree."""
    given: dict[str, JsonValue] = Field(default_factory=dict)
    """The world in which the first command runs, written as a scenario's."""
    drivers: dict[Name, DriverProgram] = Field(default_factory=dict)
    history: dict[Literal["200 days ago", "40 days ago", "today"], tuple[str, ...]] = Field(default_factory=dict)
    """Command lines that fill the home. `?` is drawn from it. A line for any other program goes to the shell."""
    examples: tuple[OneOrMore[str], ...] = ()
    """Command lines for the search to start from. Those of a list run one after another."""


class TargetFile(Model):
    format: int = FORMAT
    name: str
    extends: str | None = None
    """A built-in target, or a file. Mappings are merged by key, and null removes a key."""
    program: str
    """The executable's name, as the program's own advice spells it."""
    command: Words | None = None
    """How to start it, if not by that name. `{python}` is its interpreter and `{here}` this file's folder."""
    mutant_command: Words | None = None
    """How to start it with `{mutants}` applied. `{library}` is the folder of its scenarios."""
    requirement: str | None = None
    """What to install from PyPI. With none, the program must be on PATH."""
    precompile: OneOrMore[Annotated[str, Field(pattern=r"^\w+$")]] = ()
    """Python packages beside the harness that the program imports."""
    world: Annotated[str, _one_of("world", WORLDS)] = "synthetic"
    database: HomePath = Field(default_factory=lambda data: WORLDS[data["world"]].database_name)
    library: Annotated[str, _one_of("library", LIBRARIES)] = "reference"
    """The built-in target whose scenarios and mutants are found by name."""
    profile_arguments: Words = ()
    environment: dict[str, Text] = Field(default_factory=dict)
    """`{home}` is the root home."""
    timeout: Seconds = 60
    features: OneOrMore[Name] = ()
    volatile: OneOrMore[str] = ()
    """What the program may change at will: `GLOB`, `DATABASE:TABLE`, `DATABASE:TABLE.COLUMN` or `DOCUMENT:KEY`."""
    installed: OneOrMore[str] = ()
    """The program's own files. They are compared, but no copy need hold them, and timelines leave them out."""
    adds: OneOrMore[str] = ()
    """What any command may add."""
    leftovers: OneOrMore[str] = ()
    """What a command may leave behind, once there has been a fault or a kill."""
    tightens: OneOrMore[str] = ()
    """Files and folders that the program may make more private."""
    writers_change: OneOrMore[str] = ()
    """What is volatile in a case that has a writer, such as a count that it keeps."""
    documents: OneOrMore[str] = ()
    """YAML or JSON files to compare by key."""
    secrets: OneOrMore[str] = ()
    """Values that no line may show: `GLOB` or `GLOB:KEY`, of YAML, JSON or `.env` files."""
    logs: OneOrMore[str] = ()
    retention: dict[str, Annotated[int, Field(ge=1)]] = Field(default_factory=dict)
    """How many snapshots of a label the program must keep; `*` is any other label."""
    writer: Words | None = None
    """A process that saves through the program's own storage code, in place of the built-in writers."""
    names_a_profile: re.Pattern[str] | None = None
    """Finds which profile a line is about: the first group that matches. The default is the command's own."""
    looks_like_a_claim: re.Pattern[str] | None = None
    """Lines that match this, and no claim, are listed in the report."""
    compare: Comparing = Comparing()
    verbs: dict[str, Verb] = Field(default_factory=dict)
    claims: dict[Name, Claim] = Field(default_factory=dict)

    def profile_named_in(self, line: str) -> str | None:
        found = self.names_a_profile and self.names_a_profile.search(line)
        return next(filter(None, found.groups()), None) if found else None

    def claims_of(self, verb: str) -> dict[str, Claim]:
        return {name: claim for name, claim in self.claims.items() if not claim.verbs or verb in claim.verbs}

    def arguments_of(self, verb: str) -> tuple[str, ...]:
        arguments = self.verbs[verb].arguments
        return tuple(verb.split()) if arguments is None else arguments

    def values_used_by(self, verb: str) -> set[str]:
        used = set(
            PLACEHOLDER.findall(" ".join([*self.arguments_of(verb), *self.verbs[verb].changes, *self.verbs[verb].adds]))
        )
        return used.union(*(FACTS[each.fact].uses(each.values) for each in self.claims_of(verb).values() if each.fact))
