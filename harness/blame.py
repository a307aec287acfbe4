"""Finds the command, and the call, that a violation goes back to. It explains a verdict, and never changes one."""

import re
from dataclasses import replace

from harness.history import FileEvent, Gone, History, Record, Started
from harness.verdicts import Violation

# As the monitor words a call. One that failed ends in its errno.
_CALL = re.compile(r"(open for writing|unlink|rename|truncate) (.*?)(?: -> (.*?))?(: E[A-Z]+)?", re.DOTALL)


def blame(violation: Violation, history: History) -> Violation:
    record = next((each for each in history.records if each.at == violation.at), None)
    call = harmful_call(record, history) if isinstance(record, Gone) else None
    owner = call.owner if call else getattr(record, "command", None)
    return replace(violation, command=next((each.verb for each in history.of(Started) if each.command == owner), ""))


def harmful_call(gone: Gone, history: History) -> FileEvent | None:
    """The last call that removed or replaced the file. Failing that, the first open of the only command to write it."""
    destroying, opening = list[FileEvent](), list[FileEvent]()
    for event in history.records[: _index_of(gone, history.records)]:
        if isinstance(event, FileEvent) and (call := _CALL.fullmatch(event.text)) and not call[4]:
            touched = [path for path in call.group(2, 3) if path]
            # A folder goes with the files in it, and a file with the folder that it is in.
            if any(f"{path}/".startswith(f"{gone.path}/") or gone.path.startswith(f"{path}/") for path in touched):
                (opening if call[1].startswith("open") else destroying).append(event)
    if destroying:
        return destroying[-1]
    return opening[0] if len({event.owner for event in opening}) == 1 else None


def _index_of(record: Record, records: list[Record]) -> int:
    return next(index for index, each in enumerate(records) if each is record)
