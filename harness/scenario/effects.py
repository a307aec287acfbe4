"""Finds the keys in a scenario that have no effect, since their author believes that they have."""

from collections.abc import Iterator, Mapping

from harness.facts.base import FACTS
from harness.model import Model, unknown
from harness.scenario import steps as kinds
from harness.scenario.calls import CallPattern
from harness.scenario.model import Script
from harness.scenario.references import Location, Vocabulary
from harness.scenario.steps import Expectations, Steps

Effects = Iterator[tuple[Location, str]]
"""Each key that could be without effect, with the reason if it is, or an empty string if it is not."""

_OF_ANY_STATEMENT = {"fact", "profile", "within", "or_exits", "or_says"}


def effects(script: Script, vocabulary: Vocabulary) -> Effects:
    yield from _of_steps(("prepare",), script.prepare, vocabulary)
    yield from _of_steps(("steps",), script.steps, vocabulary)
    for index, expectations in enumerate(script.expect):
        yield from _of_statements(("expect", index), expectations, {})


def _of_steps(location: Location, steps: Steps, vocabulary: Vocabulary) -> Effects:
    for index, step in enumerate(steps):
        here = (*location, index)
        part, where = (step.at, (*here, "at")) if isinstance(step, kinds.At) else (step, here)
        for key, (is_used, condition) in _conditions(part).items():
            if key in part.model_fields_set:
                yield (*where, key), "" if is_used else f"`{key}` has no effect {condition}"
        values = step.values if isinstance(step, kinds.Run | kinds.Sweep) else {}
        expect = step.expect if isinstance(step, kinds.Run | kinds.Expect) else Expectations()
        yield from _of_statements((*here, "expect"), expect, values)
        if (verb := kinds.verb_of(step)) in vocabulary.values:
            used = set(vocabulary.values[verb or ""]).union(*(FACTS[each["fact"]].uses(each) for each in expect.holds))
            for name in values:
                yield (*here, "with", name), "" if name in used else f"`{verb}` has no use for `{name}`"
        key, inner = kinds.nested(step)
        yield from _of_steps((*here, key), inner, vocabulary)


def _conditions(part: Model) -> dict[str, tuple[bool, str]]:
    conditions = {}
    if isinstance(part, CallPattern):
        calls = () if part.runs else part.call
        conditions["call"] = bool(calls), "beside `runs`"
        conditions["path"] = bool(calls), "without `call`"
        conditions["access"] = "open" in calls, "without `call: open`"
        conditions["lock"] = "lock" in calls, "without `call: lock`"
    if isinstance(part, kinds.Cue):
        conditions["when"] = not part.prints, "beside `prints`"
    if isinstance(part, kinds.Sweep):
        conditions["disk"] = part.faults == "power", "without `faults: power`"
    return conditions


def _of_statements(location: Location, expect: Expectations, of_command: Mapping[str, str]) -> Effects:
    for index, statement in enumerate(expect.holds):
        used = _OF_ANY_STATEMENT | FACTS[statement["fact"]].uses({**of_command, **statement})
        for name in statement:
            idle = "" if name in used else f"{statement['fact']}: {unknown('value', name, used)}"
            yield (*location, "holds", index, name), idle
