"""Checks that each name in a script refers to something, so that a slip is an error and not a case that tests less."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from harness.engine.actors.base import Actor
from harness.engine.actors.writers import Writer
from harness.engine.faults.base import Fault
from harness.facts.kinds import FACTS
from harness.model import Model, unknown
from harness.scenario import steps as kinds
from harness.scenario.given import DEFAULT_PROFILE
from harness.scenario.model import Script
from harness.scenario.steps import TARGET, Expectations, Steps

Location = tuple[str | int, ...]


@dataclass(frozen=True)
class Vocabulary:
    """The names that a scenario may use, beyond those that it makes itself."""

    verbs: Collection[str]
    features: Collection[str]
    mutants: Collection[str]


def dangling_names(script: Script, vocabulary: Vocabulary) -> Iterator[tuple[Location, str]]:
    known = _Known(script, vocabulary)
    for index, feature in enumerate(script.needs):
        yield from known.check(("needs", index), "feature", feature)
    for index, snapshot in enumerate(script.given.snapshots):
        yield from known.check(("given", "snapshots", index, "profile"), "profile", snapshot.profile)
    yield from known.check_steps(("prepare",), script.prepare)
    yield from known.check_steps(("steps",), script.steps)
    for index, switch in enumerate(script.schedule.switches if script.schedule else ()):
        yield from known.check(("schedule", "switches", index, "to"), "process", switch.to or TARGET)
    for index, expectations in enumerate(script.expect):
        yield from known.check_expectations(("expect", index), expectations)
    if not any(isinstance(step, kinds.Run | kinds.Sweep | kinds.Stress) for step in kinds.walk(script.steps)):
        yield ("steps",), "no step runs the target, so there would be nothing to judge"


class _Known:
    def __init__(self, script: Script, vocabulary: Vocabulary) -> None:
        self._names: dict[str, set[str]] = {
            "verb": set(vocabulary.verbs),
            "feature": set(vocabulary.features),
            "fact": set(FACTS),
            "profile": {DEFAULT_PROFILE, *script.given.profiles},
            "process": {TARGET},
            "writer": set(),
            "fault": set(),
        }

    def check(self, location: Location, what: str, name: str) -> Iterator[tuple[Location, str]]:
        if name not in self._names[what]:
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
        if isinstance(step, Fault):
            self._names["fault"].add(step.name)
        elif isinstance(step, Actor):
            self._names["process"].add(step.name)
            self._names["writer"].update([step.name] if isinstance(step, Writer) else [])
        elif isinstance(step, kinds.Run) and step.called:
            self._names["process"].add(step.called)
            self._names["writer"].add(step.called)


_REFERENCES = {"run": "verb", "sweep": "verb", "profile": "profile", "lift": "fault", "write": "writer"}
_REFERENCES |= dict.fromkeys(("kill", "stop", "pause", "resume", "wait", "who"), "process")
