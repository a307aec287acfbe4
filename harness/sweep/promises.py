"""Finds the printed lines that match `--ack`, each of which is a promise about the state."""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.backends.events import Call, Watcher, ops
from harness.errors import CannotJudge
from harness.state.counts import PrintedCount, Side

_LINE_MAX = 1 << 16
_NUMBER, _SMALL_NUMBER = re.compile(r"\d{1,18}|\d{1,3}([,.' _]\d{3}){1,5}"), re.compile(r"\d{1,3}")
_SIDES: tuple[Side, ...] = ("added", "removed")
_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")


class Promise(NamedTuple):
    line: str
    texts: tuple[bytes, ...] = ()
    """The texts that every later state must hold."""
    counts: tuple[PrintedCount, ...] = ()

    @property
    def is_of_all_work(self) -> bool:
        return not self.texts and not self.counts

    def __str__(self) -> str:
        return self.line if self == EXIT else f"prints “{self.line}”"


EXIT = Promise("the command exits 0")


def promise_in(line: str, pattern: str | None) -> Promise | None:
    line = _ESCAPE.sub("", line).rstrip()
    found = re.search(pattern, line) if pattern else None
    if not found:
        return None
    counted = {number: side for side in _SIDES if (number := found.re.groupindex.get(side))}
    groups = [(counted.get(number), text) for number, text in enumerate(found.groups(), 1) if text]
    counts = tuple(PrintedCount(side, _number(text, side, line), line) for side, text in groups if side)
    return Promise(line, tuple(os.fsencode(text) for side, text in groups if not side), counts)


def _number(text: str, side: str, line: str) -> int:
    if not _NUMBER.fullmatch(text):
        raise CannotJudge(f"the group `{side}` of --ack must match a whole number, and matches {text!r} in “{line}”")
    return int(re.sub(r"\D", "", text))


def require_unambiguous(pattern: str, promises: Sequence[Promise]) -> None:
    """Refuses an unnamed group that matches only small numbers, since those could be counts or ids."""
    matches = [found for promise in promises if (found := re.search(pattern, promise.line))]
    for number in range(1, matches[0].re.groups + 1) if matches else ():
        texts = [found[number] for found in matches if found[number]]
        if texts and number not in matches[0].re.groupindex.values() and all(map(_SMALL_NUMBER.fullmatch, texts)):
            raise CannotJudge(
                f"--ack is ambiguous: its group matches only small numbers, as in “{matches[0].string}”; name the group"
                " (?P<added>...) or (?P<removed>...) if it counts records, or (?P<id>...) if it is a text to look for"
            )


class Listener(Watcher):
    """Sees each line as it is written, so that its place among the calls is known."""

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
