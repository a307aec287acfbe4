"""Checks that the case really happened: its faults fired, its writers wrote, and the harness did its part."""

import re
from collections.abc import Iterator

from harness.checks.base import Doubt, Finding, Remark
from harness.history import Armed, Damaged, Fired, History, Note, Refused, Started, Trouble, Wrote
from harness.targets.model import TargetFile

OWN_WRITER = "own/writer"
"""Fires when a writer starts that saves through the target's own storage code."""
_LOCKED_OUT = re.compile(r"\b(locked|locking protocol|busy)\b", re.IGNORECASE)


def check_soundness(history: History, target: TargetFile) -> Iterator[Finding]:
    troubles = [Doubt(trouble.text) for trouble in history.of(Trouble)]
    yield from troubles
    fired = {each.name for each in history.of(Fired)}
    for armed in history.of(Armed):
        if armed.name not in fired:
            yield (Remark if armed.optional else Doubt)(f"{armed.text} never happened")
    yield from _check_writers(history)
    if not troubles and not any(history.of(Started)) and OWN_WRITER not in fired:
        yield Doubt("the target never ran")
    yield from (Remark(note.text) for note in history.of(Note))


def _check_writers(history: History) -> Iterator[Doubt]:
    """Doubts a case in which a writer never saved a row, unless the case itself was what prevented it."""
    damaged = {each.profile for each in history.of(Damaged)}
    # For these actors, it is the target that has left a write unanswered.
    unanswered = {each.actor for each in history.of(Refused)}
    errors: dict[str, str] = {}
    able = {each.text.partition(":")[0] for each in history.of(Fired)}  # A fault names an actor that it refuses.
    for write in history.of(Wrote):
        errors.setdefault(write.actor, write.error or "it was never acknowledged")
        is_hindered = write.profile in damaged or _LOCKED_OUT.search(write.error)
        if write.outcome == "acknowledged" or is_hindered or (write.actor in unanswered and not write.error):
            able.add(write.actor)
    yield from (Doubt(f"{actor} could not write: {error}") for actor, error in errors.items() if actor not in able)
