"""The base class of actors, and their end of the protocol: one JSON object a line, on standard input and output."""

import json
import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from harness.backends import backend
from harness.engine.faults.base import Fault
from harness.engine.faults.windows import Handle
from harness.scenario.steps import Start


@dataclass(frozen=True)
class Place:
    home: Path
    database: Path


class Actor(Start):
    def describe(self) -> str:
        raise NotImplementedError

    def play(self, place: Place) -> None:
        """Runs in the actor's own process.

        It opens its file, calls `say("ready")`, and goes on until standard input ends.
        """
        raise NotImplementedError

    def brings(self) -> Fault | None:
        """Returns a fault that must be injected along with this actor, if there is one."""
        return None

    def file(self, place: Place) -> Path:
        """Returns the file that its `windows_handle` refers to."""
        return place.database

    def windows_handle(self) -> Handle | None:
        return None


class Writer(Actor):
    """An actor that writes rows. It announces each write's rows before it tries, and the outcome afterwards."""

    idle: bool = False
    """An idle writer saves only when a `write:` step says so. The rest also save whenever the target uses the file."""

    writes: ClassVar[bool] = True

    def uses_plain_sql(self) -> bool:
        """Whether it must control the connection itself, so that the target's own storage code cannot be used."""
        return False


def say(event: str, **fields: object) -> None:
    os.write(1, json.dumps({"event": event, **fields}).encode() + b"\n")


def requests() -> Iterator[dict[str, Any]]:
    with open(0, "rb", closefd=False) as lines:
        yield from map(json.loads, lines)


def hold_until_dismissed(seconds: float | None = None) -> None:
    say("ready")
    backend().await_input(seconds)
