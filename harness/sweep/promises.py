"""The printed lines that `--ack` takes for promises."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

from harness.backends.events import Call, Watcher, ops

_LINE_MAX = 1 << 16
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Promise(NamedTuple):
    line: str
    texts: tuple[bytes, ...] = ()
    """What every later state must hold. With none, it must hold all of the work."""

    def __str__(self) -> str:
        return self.line if self == EXIT else f"prints “{self.line}”"


EXIT = Promise("the command exits 0")


def promise_in(line: str, pattern: str | None) -> Promise | None:
    line = _ESCAPE.sub("", line).rstrip()
    found = re.search(pattern, line) if pattern else None
    return found and Promise(line, tuple(os.fsencode(text) for text in found.groups() if text))


class Listener(Watcher):
    """Hears each line as it is written, so that its place among the calls is known."""

    ops = ops("write")

    def __init__(self, is_output: Callable[[str], bool], hear: Callable[[str], None]) -> None:
        self._is_output, self._hear = is_output, hear
        self._unfinished: dict[str, bytes] = {}

    def before(self, call: Call) -> None:
        if self._is_output(call.path):
            with suppress(OSError):
                *lines, rest = re.split(rb"[\r\n]", self._unfinished.get(call.path, b"") + call.written())
                self._unfinished[call.path] = rest[:_LINE_MAX]
                for line in lines:
                    self._hear(os.fsdecode(line))

    def flush(self) -> None:
        while self._unfinished:
            self._hear(os.fsdecode(self._unfinished.popitem()[1]))
