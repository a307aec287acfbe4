"""An order in which some commands take turns, and the steps that they make in it."""

import re
from typing import NamedTuple

_SWITCH = re.compile(r"(\w+)@(\d{1,9})(?:\.(\d{1,9}))?:(\w+)")


class Position(NamedTuple):
    """How far a thread has come."""

    thread: str
    """Its command's number or `s` for the server, with `t1`, `t2` and so on for each further thread or child."""
    calls: int
    """How many calls it has made."""
    access: int = 0
    """Which access to shared memory since the last call comes next, counting from 1. It is 0 if a call comes next."""


class Preemption(NamedTuple):
    at: Position
    to: str

    def __str__(self) -> str:
        return f"{self.at.thread}@{self.at.calls}{f'.{self.at.access}' if self.at.access else ''}:{self.to}"


class Order(NamedTuple):
    """A schedule: each thread runs until it must wait or a switch preempts it. The first of `commands` begins."""

    commands: tuple[int, ...]
    switches: tuple[Preemption, ...] = ()

    def __str__(self) -> str:
        return ",".join(["".join(map(str, self.commands)), *map(str, self.switches)])

    def then(self, switch: Preemption) -> "Order":
        return Order(self.commands, (*self.switches, switch))


def read_order(text: str) -> Order:
    commands, *words = text.strip().split(",")
    found = [match for word in words if (match := _SWITCH.fullmatch(word.strip()))]
    if sorted(commands) != [str(n + 1) for n in range(len(commands))] or not commands or len(found) < len(words):
        raise ValueError(f"{text!r} is not an order as a race's finding gives it, such as 12,1@3:2")
    switches = (Preemption(Position(each[1], int(each[2]), int(each[3] or 0)), each[4]) for each in found)
    return Order(tuple(map(int, commands)), tuple(switches))


def command_of(thread: str) -> str:
    return thread.partition("t")[0]


class Use(NamedTuple):
    """What a step does with a file's bytes, a name, a folder's listing or a file's locks."""

    what: str
    how: str
    """It is `reads`, `writes` or `adds`. Two `adds`, such as new names in one folder, do not conflict."""


class RaceStep(NamedTuple):
    place: Position
    op: str
    path: str
    words: str
    uses: frozenset[Use]
    others: tuple[str, ...]
    """The threads that could have run instead."""
    site: object
    """A key that is equal for steps which the same code makes."""
    offset: int | None = None
    has_stored: bool = False
    is_after_a_switch: bool = False
