"""Draws a script as plain data: world, actors, commands, faults and schedule.

Everywhere the first choice is the plainest, with no actor, fault or switch, because that is what shrinking seeks.
"""

import json
from collections.abc import Sequence
from typing import Any, ClassVar, TypeVar

from hypothesis import strategies as st

from harness.registry import Registry
from harness.scenario.model import Case
from harness.targets.patterns import PLACEHOLDER
from harness.targets.target import Target

T = TypeVar("T")
Data = dict[str, Any]

VISITOR = "visitor"
"""A writer that holds nothing until a switch lets it in, so that it can arrive at any moment."""

_ERRORS = [
    ("open", "EACCES"),
    ("open", "EMFILE"),
    ("write", "ENOSPC"),
    ("write", "EIO"),
    ("rename", "EACCES"),
    ("unlink", "EACCES"),
    ("sync", "EIO"),
]


def sometimes(draw: st.DrawFn, percent: int) -> bool:
    return draw(st.sampled_from(range(10))) >= 10 - percent // 10


def one_of(draw: st.DrawFn, choices: Sequence[T]) -> T:
    return draw(st.sampled_from(choices))


class Drawing:
    """Says how `explore` fills one kind of world. This base class leaves the world as it is."""

    values: ClassVar[dict[str, str]] = {}
    """Values for the placeholders of verbs."""
    risky_verbs: ClassVar[tuple[str, ...]] = ()
    """The verbs that get more plans, as every restore does."""
    has_writers = False
    """Whether a writer can save in it without the target's own storage code."""

    def values_for(self, verb: str) -> dict[str, str]:
        """Returns the values for one verb, since two verbs may mean different things by one placeholder."""
        return self.values

    def opening(self, draw: st.DrawFn, target: Target, verbs: list[str]) -> tuple[Data, list[Data]]:
        """Draws a world in which these verbs have work to do, and the steps to take before them."""
        return {}, []


_DRAWINGS = Registry[Drawing]("drawings")


def drawing_for(target: Target) -> Drawing:
    return _DRAWINGS.get(target.file.world, Drawing())


def runnable_verbs(target: Target) -> list[str]:
    """Returns the verbs that end by themselves, and whose values are known."""
    known = drawing_for(target).values_for
    return [
        name
        for name, verb in target.file.verbs.items()
        if not verb.serves and not target.lacks(name)
        if set(PLACEHOLDER.findall(" ".join(target.file.arguments_of(name)))) <= {*verb.defaults, *known(name)}
    ]


def _run(target: Target, verb: str) -> Data:
    needed = PLACEHOLDER.findall(" ".join(target.file.arguments_of(verb)))
    known = drawing_for(target).values_for(verb)
    values = {name: known[name] for name in needed if name not in target.file.verbs[verb].defaults}
    return {"run": verb, "with": values} if values else {"run": verb}


def _fault(draw: st.DrawFn, target: Target) -> Data:
    kind = one_of(draw, ["errno", "kill", "windows", "quota"])
    nth = one_of(draw, [1, 2, 3, 5, 8, 13])
    if kind == "errno":
        call, code = one_of(draw, _ERRORS)
        path = one_of(draw, [f"*{target.file.database}*", "*"])
        return {
            "inject": "errno",
            "call": call,
            "code": code,
            "path": path,
            "nth": nth,
            "times": one_of(draw, [1, 3, 1000]),
        }
    if kind == "kill":
        call = one_of(draw, ["rename", "unlink", "truncate", "write", "lock"])
        return {"at": {"call": call, "nth": nth}, "do": [{"kill": "target"}]}
    return (
        {"inject": "windows"} if kind == "windows" else {"inject": "quota", "free": one_of(draw, ["0", "64KB", "1MB"])}
    )


def _lifting(faults: list[Data]) -> list[Data]:
    """Returns steps that lift the faults, so that advice is not blamed for an error that it could not foresee."""
    return [{"lift": fault["inject"]} for fault in faults if "inject" in fault]


def _schedule(draw: st.DrawFn, *, has_visitor: bool) -> Data:
    """Draws a few switches, aimed where harm is done: just before a destructive call, and around locks."""
    to = {"to": VISITOR} if has_visitor else {}
    switches: list[Data] = [{"before": "destructive", **to}] if sometimes(draw, 70) else []
    for _ in range(one_of(draw, [0, 0, 1, 2])):
        switch: Data = {"before": one_of(draw, ["unlock", "lock", "rename", "close", "open", "write"]), **to}
        switch["nth"] = draw(st.integers(1, 3 if switch["before"] == "rename" else 24))
        switches.append(switch | ({"calls": draw(st.integers(1, 20))} if sometimes(draw, 30) else {}))
    schedule: Data = {"switches": switches} if switches else {}
    if sometimes(draw, 30):
        schedule |= {"density": one_of(draw, [0.05, 0.3]), "seed": draw(st.integers(0, 999))}
    return schedule


def _visitor(draw: st.DrawFn, target: Target, percent: int) -> list[Data]:
    can_write = drawing_for(target).has_writers or target.file.writer
    return [{"start": "cron", "as": VISITOR, "idle": True}] if can_write and sometimes(draw, percent) else []


@st.composite
def scripts_about(draw: st.DrawFn, target: Target, verb: str) -> Data:
    """Draws a script in which the verb runs first, and up to two others may follow it."""
    verbs = [verb, *(one_of(draw, runnable_verbs(target)) for _ in range(one_of(draw, [0, 0, 0, 1, 2])))]
    given, steps = drawing_for(target).opening(draw, target, verbs)
    visitor = _visitor(draw, target, 90)
    steps += visitor
    fault = [_fault(draw, target)] if sometimes(draw, 20) else []
    steps += [*fault, *(_run(target, each) for each in verbs), *_lifting(fault)]
    return {"given": given, "schedule": _schedule(draw, has_visitor=bool(visitor)), "steps": steps}


@st.composite
def variations_of(draw: st.DrawFn, target: Target, cases: Sequence[Case]) -> Data:
    """Draws one of a scenario's cells under a random schedule, perhaps with one more writer or fault."""
    script: Data = json.loads(json.dumps(one_of(draw, cases).document))
    visitor = _visitor(draw, target, 70)
    fault = [_fault(draw, target)] if sometimes(draw, 20) else []
    if visitor or fault:
        script = _without_expectations(script)  # They were written for the scenario's own events.
    steps = [*visitor, *fault, *script["steps"], *_lifting(fault)]
    return script | {"steps": steps, "schedule": _schedule(draw, has_visitor=bool(visitor))}


def _without_expectations(value: Any) -> Any:
    if isinstance(value, list):
        return [each for each in map(_without_expectations, value) if each != {}]
    if isinstance(value, dict):
        steps_within = ("steps", "prepare", "do", "recover")
        kept = {key: each for key, each in value.items() if key.lower() not in ("expect", "must")}
        return {key: _without_expectations(each) if key.lower() in steps_within else each for key, each in kept.items()}
    return value
