"""What every actor is, and its end of the protocol: one JSON object a line, on standard input and output."""

import json
import os
import select
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from harness.engine.faults.base import Fault
from harness.engine.faults.windows import Handle
from harness.model import Model, Name
from harness.scenario.given import DEFAULT_PROFILE


@dataclass(frozen=True)
class Place:
    home: Path
    database: Path


class Actor(Model):
    start: str
    called: Name | None = Field(default=None, alias="as")
    """The name that later steps know it by. The default is its kind."""
    profile: Name = DEFAULT_PROFILE

    @property
    def name(self) -> str:
        return self.called or self.start

    def describe(self) -> str:
        raise NotImplementedError

    def play(self, place: Place) -> None:
        """Runs in the actor's own process: take hold, `say("ready")`, and go on until standard input ends."""
        raise NotImplementedError

    def brings(self) -> Fault | None:
        """A fault without which this actor makes no sense."""
        return None

    def windows_handle(self) -> Handle | None:
        return None


def say(event: str, **fields: object) -> None:
    os.write(1, json.dumps({"event": event, **fields}).encode() + b"\n")


def requests() -> Iterator[dict[str, Any]]:
    with open(0, "rb", closefd=False) as lines:
        yield from map(json.loads, lines)


def hold_until_dismissed(seconds: float | None = None) -> None:
    say("ready")
    select.select([0], [], [], seconds)
