"""What a judge asks of its rules, whether they read the home's files or a view's records."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from harness.rows.contents import RecordStore
from harness.state.tree import Tree
from harness.state.view import VIEW
from harness.state.wording import counted, listed
from harness.sweep.problems import Problem
from harness.sweep.promises import Promise
from harness.sweep.rules.records import RecordRules, lines_of

_WORD = re.compile(rb"[0-9A-Za-z]")


class Sight(NamedTuple):
    """A state, once it has been recovered and viewed."""

    tree: Tree
    view: RecordStore = RecordStore()
    another_run: bool = False
    """Whether something other than the recorded run has written to it."""


class Rules(ABC):
    def __init__(self, before: Sight, afters: Sequence[Sight]) -> None:
        self._first, self._lasts = before, afters
        self._strictness: dict[bytes, tuple[int, bool]] = {}

    @property
    @abstractmethod
    def varies(self) -> bool:
        """Whether the clean runs differ."""

    @property
    @abstractmethod
    def suspects_the_clock(self) -> bool:
        """Whether a verdict so far might change if a clean run were made in a later second."""

    @abstractmethod
    def harm(self, sight: Sight) -> list[Problem]:
        """What no moment of the command may show."""

    @abstractmethod
    def undone(self, sight: Sight) -> list[Problem]:
        """The work of a clean run that is missing."""

    @abstractmethod
    def done(self, sight: Sight) -> list[Problem]:
        """What is no longer as it was."""

    @abstractmethod
    def coverage(self) -> tuple[list[str], list[str]]:
        """In words, what is judged and what is left out."""

    @abstractmethod
    def _lines(self, sight: Sight, *, logs: bool) -> Iterator[bytes]: ...

    def _may_hide(self, sight: Sight, text: bytes) -> Problem | None:
        """Why text that was not found could be there after all."""
        return None

    def half_done(self, sight: Sight) -> list[Problem]:
        done = self.done(sight)
        undone = done and (self.harm(sight) + self.undone(sight))
        if not undone:
            return []
        sides = [[each for each in side if each.certain] for side in (done, undone)]
        if not all(sides):
            return [next(each for each in (*done, *undone) if not each.certain)]
        details = (f"done:     {listed([each.message for each in sides[0]])}", f"not done: {sides[1][0].message}")
        return [Problem("not-atomic", sides[0][0].path, "the work is half done", details + sides[1][0].details)]

    def broken(self, sight: Sight, promises: Sequence[Promise]) -> list[Problem]:
        """The first promised text that the state does not hold."""
        texts = _Texts(self, sight)
        for promise in promises:
            for text in promise.texts:
                if not texts.hold(text, *self._how_to_find(text)):
                    never = ("not even a clean run leaves it",) * (not self._clean.hold(text, 2, False))
                    message = (
                        f"{text.decode(errors='replace')!r} is lost, though the command had printed “{promise.line}”,"
                    )
                    return [
                        self._may_hide(sight, text) or Problem("promise", "", message, never * (not sight.another_run))
                    ]
        return []

    def _how_to_find(self, text: bytes) -> tuple[int, bool]:
        """As strictly as a clean run allows: a `7` must be new, and no part of a `17`, if it is so there."""
        if text not in self._strictness:
            ways = ((scope, whole) for scope in range(3) for whole in (True, False))
            self._strictness[text] = next((way for way in ways if self._clean.hold(text, *way)), (2, False))
        return self._strictness[text]

    @cached_property
    def _clean(self) -> "_Texts":
        return _Texts(self, self._lasts[0])

    @cached_property
    def _old_lines(self) -> set[bytes]:
        return set(self._lines(self._first, logs=True))


class _Texts:
    """A state's text in three scopes: what is new outside logs, all that is new, and all."""

    def __init__(self, rules: Rules, sight: Sight) -> None:
        self._rules, self._sight = rules, sight
        self._scopes: dict[int, bytes] = {}

    def hold(self, text: bytes, scope: int, whole: bool) -> bool:
        if scope not in self._scopes:
            old = self._rules._old_lines if scope < 2 else ()
            self._scopes[scope] = b"\n".join(x for x in self._rules._lines(self._sight, logs=scope > 0) if x not in old)
        found, at = self._scopes[scope], -1
        while (at := found.find(text, at + 1)) >= 0:
            if not whole or not ((at and _WORD.match(found, at - 1)) or _WORD.match(found, at + len(text))):
                return True
        return False


class ViewRules(Rules):
    def __init__(self, before: Sight, afters: Sequence[Sight]) -> None:
        super().__init__(before, afters)
        self._records = RecordRules("", before.view, [after.view for after in afters])

    @property
    def varies(self) -> bool:
        return len({after.view.digest for after in self._lasts}) > 1

    @property
    def suspects_the_clock(self) -> bool:
        return self._records.suspects_the_clock

    def harm(self, sight: Sight) -> list[Problem]:
        return list(filter(None, [self._records.harm(sight.view)]))

    def undone(self, sight: Sight) -> list[Problem]:
        return list(filter(None, [self._records.undone(sight.view)]))

    def done(self, sight: Sight) -> list[Problem]:
        return [] if self._records.is_as_before(sight.view) else [Problem("damaged", "", "the view has changed")]

    def coverage(self) -> tuple[list[str], list[str]]:
        first, last = self._first.view, self._lasts[0].view
        blind = ["the command's work, which --view does not show"] * (first.digest == last.digest)
        return [f"the view's {counted(len(last.tables[VIEW].rows), 'record')}"], blind or ["what --view does not show"]

    def _lines(self, sight: Sight, *, logs: bool) -> Iterator[bytes]:
        return lines_of(sight.view)
