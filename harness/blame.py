"""Finds the command, calls and lines that a violation goes back to. It explains a verdict, and never changes one."""

import re
from collections.abc import Iterable
from dataclasses import replace

from harness.facts.base import HAPPENINGS
from harness.history import Claimed, FileEvent, Gone, Happened, History, Printed, Record, Started, Wrote
from harness.verdicts import Role, Violation

# This matches a call as the monitor words it. One that failed ends in its errno.
_CALL = re.compile(
    r"(open for writing|open and empty|unlink|rename|truncate) (.*?)(?: -> (.*?))?(: E[A-Z]+)?", re.DOTALL
)
_SIDECAR = re.compile(r"-(?:wal|journal)$")
_MARKED_MAX = 8


def blame(violation: Violation, history: History) -> Violation:
    record = _record_of(violation, history)
    owner = _culprit(record, history)[0] if isinstance(record, Gone) else getattr(record, "command", None)
    verb = next((each.verb for each in history.of(Started) if each.command == owner), "")
    return replace(violation, command=verb, origin=_origin(record, owner, history) if isinstance(record, Gone) else "")


def roles(violations: Iterable[Violation], history: History) -> dict[int, Role]:
    """Returns the calls and lines that these violations rest on, keyed by their place in the history."""
    found: dict[int, Role] = {}
    for record in filter(None, (_record_of(each, history) for each in violations)):
        owner, marked = _culprit(record, history) if isinstance(record, Gone) else (getattr(record, "command", ""), {})
        if isinstance(record, Gone) and (began := set(record.writes)):
            lost = [write.at for write in history.of(Wrote) if write.began_at in began]
            marked |= dict.fromkeys(lost[:_MARKED_MAX], "lost")
        for place in _evidence(owner, history):
            found.setdefault(place, "evidence")
        found |= marked
    return found


def _record_of(violation: Violation, history: History) -> Record | None:
    return next((each for each in history.records if each.at == violation.at), None)


def _evidence(owner: str | None, history: History) -> list[int]:
    """Returns the places of a command's claims, its failed calls, and its last line."""
    lines = [each for each in history.of(Printed) if each.command == owner and each.text.strip()]
    claimed = {each.line for each in history.of(Claimed) if each.command == owner}
    calls = ((each.at, _CALL.fullmatch(each.text)) for each in history.of(FileEvent) if each.owner == owner)
    failed = [at for at, call in calls if call and call[4]]
    last = [each.at for each in lines if each.stream == "terminal"][-1:]
    return [*[each.at for each in lines if each.text in claimed][-_MARKED_MAX:], *failed[:_MARKED_MAX], *last]


def _culprit(gone: Gone, history: History) -> tuple[str | None, dict[int, Role]]:
    """Finds the command and calls that lost the file.

    The history has no writes, so failing a removal, it blames opens.
    """
    destroying, opening, beside = list[FileEvent](), list[FileEvent](), list[FileEvent]()
    for event in history.of(FileEvent):
        if event.at < gone.at and (call := _CALL.fullmatch(event.text)) and not call[4]:
            touched = [path for path in call.group(2, 3) if path]
            # Like an open, a truncation proves nothing: SQLite makes one at each checkpoint.
            is_open = call[1] not in ("unlink", "rename")
            # A call on a file concerns its folder, and a call on a folder concerns its files.
            if any(f"{path}/".startswith(f"{gone.path}/") or gone.path.startswith(f"{path}/") for path in touched):
                (opening if is_open else destroying).append(event)
            elif not is_open and any(_SIDECAR.sub("", path) == gone.path for path in touched):
                beside.append(event)
    owners = {event.owner for event in destroying or opening}
    if destroying and (len(owners) == 1 or gone.detail == "was deleted"):
        return destroying[-1].owner, {destroying[-1].at: "harm"}
    owner = owners.pop() if len(owners) == 1 else None
    emptying = [event for event in opening if event.text == f"open and empty {gone.path}"]
    if owner and emptying:
        return owner, {emptying[-1].at: "harm"}
    suspects = sorted(event.at for event in (*(destroying or opening), *beside) if owner in (None, event.owner))
    return owner, dict.fromkeys(suspects[-_MARKED_MAX:], "suspect")


def _origin(gone: Gone, owner: str | None, history: History) -> str:
    """Says what the command did to lose the rows, if it did so to each database that lost any.

    A `Gone` has no profile.
    """
    deeds = [each for each in history.of(Happened) if each.command == owner and HAPPENINGS[each.what].loses]
    databases = {each.path for each in history.of(Gone) if each.what == "rows"}
    return HAPPENINGS[deeds[0].what].loses if gone.what == "rows" and len(deeds) >= len(databases) else ""
