"""Checks that each name in a script refers to something, so that a slip is an error and not a case that tests less."""

from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.document import Mistake, line_of, validated
from harness.facts.base import FACTS
from harness.model import Model, spelling, unknown
from harness.scenario import steps as kinds
from harness.scenario.commands import why_not_a_command
from harness.scenario.model import Script
from harness.scenario.steps import TARGET, Expectations, Steps
from harness.world.model import DEFAULT_PROFILE, WORLDS, Given

Location = tuple[str | int, ...]


@dataclass(frozen=True, kw_only=True)
class Vocabulary:
    """The names that a scenario may use, beyond those that it makes itself.

    Those of the library's own target count too. A case that needs one which this target lacks is not applicable.
    """

    program: str
    verbs: Collection[str]
    spelt_out: Callable[[str], list[tuple[str, dict[str, str]]]]
    """Returns the verbs, with their values, whose arguments are exactly these words."""
    values: Mapping[str, Collection[str]]
    """For each verb of this target, the names of the values that it uses."""
    features: Collection[str]
    mutants: Collection[str]
    library: Path
    world: str
    library_world: str


def checked_script(document: Any, vocabulary: Vocabulary, *, in_library: bool = False) -> Script:
    """Validates a script against the vocabulary, and raises Mistake if it is wrong."""
    script = validated(Script, document)
    given = _given(document, script, vocabulary, in_library)
    for location, message in _dangling_names(script, given, vocabulary):
        raise Mistake(line_of(document, location), message)
    return script


def foreign_keys(script: Script, world: str) -> list[str]:
    return [key for key in script.given if spelling(key) not in WORLDS[world].model_fields]


def _given(document: Any, script: Script, vocabulary: Vocabulary, in_library: bool) -> Given:
    world, given = vocabulary.world, document.get("given", {})
    if foreign := foreign_keys(script, world):
        runs = {kinds.verb_of(step) for step in script.walk()} - {None}
        if in_library or not runs.intersection(vocabulary.verbs) <= set(vocabulary.values):
            world = vocabulary.library_world
        elif spelling(foreign[0]) in WORLDS[vocabulary.library_world].model_fields:
            message = f"{foreign[0]} has no effect in the target's `world: {world}`, whose keys are: "
            raise Mistake(line_of(given, foreign[:1]), message + ", ".join(WORLDS[world].model_fields))
    return validated(WORLDS[world], given)


def _dangling_names(script: Script, given: Given, vocabulary: Vocabulary) -> Iterator[tuple[Location, str]]:
    known = _Known(given, vocabulary)
    for index, feature in enumerate(script.needs):
        yield from known.check(("needs", index), "feature", feature)
    yield from known.check_steps(("prepare",), script.prepare)
    yield from known.check_steps(("steps",), script.steps)
    for index, switch in enumerate(script.schedule.switches if script.schedule else ()):
        yield from known.check(("schedule", "switches", index, "to"), "process", switch.to or TARGET)
    for index, expectations in enumerate(script.expect):
        yield from known.check_expectations(("expect", index), expectations)
    if not any(map(kinds.is_judged, kinds.walk(script.steps))):
        yield ("steps",), "no step runs the target or starts a writer, so there would be nothing to judge"


class _Known:
    def __init__(self, given: Given, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary
        self._names: dict[str, set[str]] = {
            "feature": set(vocabulary.features),
            "fact": set(FACTS),
            "profile": set(given.profile_names()),
            "process": {TARGET},
            "writer": set(),
            "fault": set(),
        }

    def check(self, location: Location, what: str, name: str) -> Iterator[tuple[Location, str]]:
        if what == "verb":
            if why := why_not_a_command(name, self._vocabulary.verbs, self._vocabulary.program):
                yield location, why
        elif name not in self._names[what]:
            yield location, unknown(what, name, self._names[what])

    def check_expectations(self, location: Location, expect: Expectations) -> Iterator[tuple[Location, str]]:
        for key, facts in (("claims", expect.claims), ("never_claims", expect.never_claims)):
            for fact in facts:
                yield from self.check((*location, key), "fact", fact)
        for index, statement in enumerate(expect.holds):
            yield from self.check((*location, "holds", index), "fact", statement.get("fact", ""))
            yield from self.check((*location, "holds", index), "profile", statement.get("profile", DEFAULT_PROFILE))

    def check_steps(self, location: Location, steps: Steps) -> Iterator[tuple[Location, str]]:
        # A trigger's steps run later, so they may use a name that a later step makes.
        for step in kinds.walk(steps):
            self._learn(step)
        for index, step in enumerate(steps):
            for key, what in _REFERENCES.items():
                if isinstance(name := getattr(step, key, None), str):
                    yield from self.check((*location, index, key), what, name)
            for fact in step.excused if isinstance(step, kinds.Sweep) else ():
                yield from self.check((*location, index, "excused"), "fact", fact)
            if isinstance(step, kinds.At):
                yield from self.check((*location, index, "at", "by"), "process", step.at.by)
            if isinstance(step, kinds.Run | kinds.Expect):
                yield from self.check_expectations((*location, index, "expect"), step.expect)
            key, inner = kinds.nested(step)
            yield from self.check_steps((*location, index, key), inner) if inner else ()

    def _learn(self, step: Model) -> None:
        if isinstance(step, kinds.Inject):
            self._names["fault"].add(step.name)
        elif isinstance(step, kinds.Start):
            self._names["process"].add(step.name)
            self._names["writer"].update([step.name] if step.writes else [])
        elif isinstance(step, kinds.Run) and step.called:
            self._names["process"].add(step.called)
            self._names["writer"].add(step.called)


_REFERENCES = {"run": "verb", "sweep": "verb", "profile": "profile", "lift": "fault", "write": "writer"}
_REFERENCES |= dict.fromkeys(("kill", "stop", "pause", "resume", "wait", "who"), "process")
