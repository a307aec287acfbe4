"""What the checks share."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from harness.history import Claimed, Erased, Finished, History, Printed, Started
from harness.targets.model import TargetFile
from harness.targets.unlisted import is_unlisted
from harness.verdicts import Violation


@dataclass(frozen=True)
class Doubt:
    """A reason why the case cannot pass, although nothing may be wrong with the target."""

    reason: str


@dataclass(frozen=True)
class Remark:
    text: str


Finding = Violation | Doubt | Remark
Check = Callable[[History, TargetFile], Iterator[Finding]]


@dataclass(frozen=True)
class Execution:
    """One command, as the history tells it."""

    started: Started
    finished: Finished | None
    lines: list[Printed]
    claims: list[Claimed]
    """`lines` and `claims` have only those that stay visible on the terminal."""
    is_recognised: bool
    """It is false if the target's file knows none of its main lines, so that its wording proves nothing."""
    is_unlisted: bool
    """Whether the scenario typed it out, and the target's file has no verb for it."""

    def first_line_like(self, regex: str) -> Printed | None:
        return next((each for each in self.lines if re.search(regex, each.text)), None)

    @property
    def status(self) -> int | None:
        """Its exit status, or None if it was killed or timed out."""
        return self.finished.status if self.finished and self.finished.how == "exited" else None

    @property
    def last_words(self) -> tuple[str, ...]:
        """Its last line, worded for a violation's details."""
        return (f"Its last line was: {self.lines[-1].text.strip()}",) if self.lines else ()


def runs(history: History, target: TargetFile) -> dict[str, Execution]:
    finished = {each.command: each for each in history.of(Finished)}
    lines: dict[str, list[Printed]] = {each.command: [] for each in history.of(Started)}
    claims: dict[str, list[Claimed]] = {name: [] for name in lines}
    erased = {each.printed_at for each in history.of(Erased)}
    for printed in history.of(Printed):
        lines[printed.command] += [printed] if printed.stream == "terminal" and printed.at not in erased else []
    wiped = {(each.command, each.text) for each in history.of(Printed) if each.at in erased}
    wiped -= {(name, each.text) for name, shown in lines.items() for each in shown} if wiped else set()
    for claimed in history.of(Claimed):
        claims[claimed.command] += (
            [claimed] if claimed.stream == "terminal" and (claimed.command, claimed.line) not in wiped else []
        )
    # A line that went to a log still shows that its wording is known.
    matched = {(claimed.command, claimed.claim) for claimed in history.of(Claimed)}
    found = {}
    for started in history.of(Started):
        name, required = started.command, target.verbs[started.verb].requires
        is_recognised = not required or any((name, claim) in matched for claim in required)
        unlisted = is_unlisted(started.verb, target)
        found[name] = Execution(started, finished.get(name), lines[name], claims[name], is_recognised, unlisted)
    return found
