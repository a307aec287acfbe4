"""Tells an order in columns, one for each command, with the read that went stale marked."""

from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from harness.schedule.conflicts import clash
from harness.schedule.orders import RaceStep, Use, command_of

_WIDTH, _COMMAND_WIDTH = 46, 40
_AROUND_A_SWITCH, _CHANGES_SHOWN, _TURNS_SHOWN = 3, 4, 8
_NEARBY_BYTES = 64
_CHANGES = ("write", "copy", "truncate", "rename", "link", "unlink", "mkdir", "rmdir", "symlink")
_DULL = ("close", "stat", "attributes")
_READS = ("read", "list", "stat", "open", "copy")


class RaceWindow(NamedTuple):
    """What a thread was in the middle of, by the indexes of the steps."""

    stale: int | None
    """The read whose result another thread then made untrue."""
    first: int
    last: int


def _changes(step: RaceStep) -> bool:
    return (
        step.has_stored or step.op in _CHANGES or (step.op == "open" and any(use.how != "reads" for use in step.uses))
    )


def _is_stale(step: RaceStep, meanwhile: Sequence[RaceStep]) -> bool:
    if step.op == "access":
        stores = (each for each in meanwhile if each.has_stored and each.path == step.path)
        return not step.has_stored and any(
            abs((each.offset or 0) - (step.offset or 0)) < _NEARBY_BYTES for each in stores
        )
    changed = {use for each in meanwhile if _changes(each) for use in each.uses if use.how != "reads"}
    # What is read from a database may have been changed in its WAL.
    changed |= {Use(use.what.removesuffix("-wal"), use.how) for use in changed}
    return step.op in _READS and clash((use for use in step.uses if use.how == "reads"), changed)


def window_of(steps: Sequence[RaceStep]) -> RaceWindow | None:
    """Around the first switch."""
    switch = next((index for index, step in enumerate(steps) if step.is_after_a_switch), 0)
    if not switch:
        return None
    thread = command_of(steps[switch - 1].place.thread)
    own = [index for index, step in enumerate(steps) if command_of(step.place.thread) == thread]
    resumed = next((index for index in own if index >= switch), len(steps))
    stale = [index for index in own if index < switch and _is_stale(steps[index], steps[switch:resumed])]
    is_in_memory = steps[switch - 1].op == "access" or (resumed < len(steps) and steps[resumed].op == "access")
    best = [index for index in stale if steps[index].op == ("access" if is_in_memory else "read")] or stale
    changes = [index for index in own if _changes(steps[index]) or steps[index].op == "lock"]
    return RaceWindow(
        best[-1] if best else None, min([*stale[:1], *changes[:1], switch - 1]), max([*changes, switch - 1])
    )


def words_of(step: RaceStep) -> str:
    if step.op != "access":
        return step.words
    return f"{'store to' if step.has_stored else 'load from'} {step.path} at {step.offset:,}"


def told(steps: Sequence[RaceStep], titles: Mapping[str, str], stale: int | None) -> list[str]:
    turns = [[*group] for _, group in groupby(enumerate(steps), lambda each: each[1].place.thread)]
    columns = [name for name in titles if any(command_of(step.place.thread) == name for step in steps)]

    def line(command: str, text: str) -> str:
        return " " * _WIDTH * columns.index(command) + text

    heads = (f"{name}: {' '.join(titles[name].split())}" for name in columns)
    lines = [
        "".join(
            (head if len(head) <= _COMMAND_WIDTH else f"{head[: _COMMAND_WIDTH - 3]}...").ljust(_WIDTH)
            for head in heads
        ).rstrip()
    ]
    for number, turn in enumerate(turns[:_TURNS_SHOWN]):
        command = command_of(turn[0][1].place.thread)
        calls = [index for index, step in turn if step.op not in _DULL]
        changes = [index for index, step in turn if _changes(step) and step.op != "access"]
        shown = {stale, *changes[: _CHANGES_SHOWN // 2], *changes[-_CHANGES_SHOWN // 2 :]}
        shown.update(
            calls[: _AROUND_A_SWITCH if number else 0], calls[-_AROUND_A_SWITCH:] if number + 1 < len(turns) else ()
        )
        marked = [(index in shown, index, step) for index, step in turn if step.op not in _DULL or index == stale]
        for is_shown, group in groupby(marked, itemgetter(0)):
            part = [(index, step) for _, index, step in group]
            if is_shown or len(part) == 1:
                lines += [line(command, words_of(step) + "   <- goes stale" * (index == stale)) for index, step in part]
            else:
                lines.append(line(command, f"({len(part):,} more steps)"))
    return lines + [f"({len(turns) - _TURNS_SHOWN:,} more turns)"] * (len(turns) > _TURNS_SHOWN)
