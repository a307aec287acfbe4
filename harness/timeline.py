"""Puts a history into words."""

from collections.abc import Collection

from harness import history as records
from harness.history import History, Record
from harness.verdicts import Moment
from harness.world.model import Given

_MOMENTS_MAX = 600
_STEPS_MAX = 30
HARNESS = "harness"


def describe_setup(given: Given, history: History) -> list[str]:
    parts = given.describe()
    steps = [
        f"then {record.text}" if isinstance(record, records.Fired) else record.text
        for record in history.records
        if isinstance(record, records.Step) or (isinstance(record, records.Fired) and record.name.startswith("trigger"))
    ]
    return ([f"given {'; '.join(parts)}"] if parts else []) + steps[:_STEPS_MAX] + (["…"] if steps[_STEPS_MAX:] else [])


def timeline(history: History, at_fault: Collection[int | None]) -> list[Moment]:
    """A violation's place is always in it. A claim takes the place of the line that made it."""
    moments: list[Moment] = []
    for record in history.records:
        if isinstance(record, records.Claimed) and record.at in at_fault:
            if moments and moments[-1].text == record.line and moments[-1].at not in at_fault:
                moments.pop()
            moments.append(
                Moment(record.at, record.command, "print" if record.stream == "terminal" else "log", record.line)
            )
        elif words := _in_words(record, is_at_fault=record.at in at_fault):
            moments.append(Moment(record.at, *words))
    if len(moments) <= _MOMENTS_MAX:
        return moments
    near = {index + step for index, each in enumerate(moments) if each.at in at_fault for step in range(-20, 3)}
    edge = _MOMENTS_MAX // 4
    routine = {index for index, each in enumerate(moments) if each.kind in ("print", "log", "file", "write")} - near
    return [
        each for index, each in enumerate(moments) if index not in routine or not edge <= index < len(moments) - edge
    ]


def _in_words(record: Record, *, is_at_fault: bool) -> tuple[str, str, str] | None:
    match record:
        case records.Step(text=text):
            return HARNESS, "step", text
        case records.Fired(name=name, text=text) if " " in name:  # A writer's name has no space, and it is no fault.
            return HARNESS, "fault", text
        case records.Trouble(text=text):
            return HARNESS, "trouble", text
        case records.Started():
            return record.command, "start", record.line
        case records.Finished():
            return record.command, "end", f"exited {record.status}" if record.how == "exited" else record.how
        case records.Printed():
            return record.command, "print" if record.stream == "terminal" else "log", record.text
        case records.FileEvent():
            return record.owner, "file", record.text
        case records.Wrote():
            return record.actor, "write", f"write {record.outcome}" + (f": {record.error}" if record.error else "")
        case records.Happened():
            return HARNESS, "observation", f"{record.what}: {record.name}"
        case records.Gone():
            return HARNESS, "observation", f"{record.path}: {record.detail}"
    return (HARNESS, "observation", "an expectation is checked") if is_at_fault else None
