"""Puts a history into words."""

import itertools
from collections.abc import Collection, Mapping
from dataclasses import replace

from harness import history as records
from harness.facts.base import HAPPENINGS
from harness.history import History, Record
from harness.verdicts import Moment, Role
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


def timeline(history: History, at_fault: Collection[int | None], roles: Mapping[int, Role]) -> list[Moment]:
    """Returns the timeline, which always has each violation and each moment with a role. A claim replaces its line."""
    moments: list[Moment] = []
    for record in _with_those_on_file(history, roles):
        if isinstance(record, records.Claimed) and record.at in at_fault:
            if moments and moments[-1].text == record.line and moments[-1].at not in at_fault:
                moments.pop()
            kind = "print" if record.stream == "terminal" else "log"
            moments.append(Moment(record.at, record.command, kind, record.line, record.seconds))
        elif words := _in_words(record, is_at_fault=record.at in at_fault):
            moments.append(Moment(record.at, *words, record.seconds, roles.get(record.at, "")))
    return moments if len(moments) <= _MOMENTS_MAX else _shortened(moments, at_fault)


def _with_those_on_file(history: History, places: Collection[int]) -> list[Record]:
    """Reads the wanted records from the file, since a long history keeps only its first calls and writes in memory."""
    if missing := set(places) - {each.at for each in history.records}:
        found = [each for each in history.stream(Record) if each.at in missing]
        return sorted([*history.records, *found], key=lambda each: each.at)
    return history.records


def _shortened(moments: list[Moment], at_fault: Collection[int | None]) -> list[Moment]:
    """Leaves out stretches of a long timeline, and puts a line that says so in the place of each."""
    near = {index + step for index, each in enumerate(moments) if each.at in at_fault for step in range(-20, 3)}
    near |= {*range(_MOMENTS_MAX // 4), *range(len(moments) - _MOMENTS_MAX // 4, len(moments))}
    kept: list[Moment] = []
    for is_kept, run in itertools.groupby(
        enumerate(moments), key=lambda each: each[0] in near or not each[1].is_routine
    ):
        together = [moment for _, moment in run]
        gap = replace(together[0], kind="gap", text=f"{len(together):,} more entries are only in the history")
        kept += together if is_kept or len(together) == 1 else [gap]
    return kept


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
            return record.actor, "write", record.outcome + (f": {record.error}" if record.error else "")
        case records.Happened():
            return HARNESS, "observation", f"{record.command} {HAPPENINGS[record.what].words.format(name=record.name)}"
        case records.Leaked():
            return HARNESS, "observation", f"{record.command} prints the secret {record.key} of {record.file}"
        case records.Gone():
            return HARNESS, "observation", f"{record.path}: {record.detail}"
    return (HARNESS, "observation", "an expectation is checked") if is_at_fault else None
