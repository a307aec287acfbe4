"""Passes a database's state by what has changed in it where that is enough, and otherwise has it judged whole."""

from collections.abc import Callable, Sequence
from functools import cached_property

from harness.state.databases import Databases
from harness.state.tree import Tree
from harness.sweep.problems import Problem
from harness.sweep.rules.bounds import Bounds
from harness.sweep.rules.records import RecordRules


class DatabaseRules:
    """Every finding comes from the `whole` rules. They are made only when needed, since they hold every row."""

    def __init__(self, path: str, reader: Databases, afters: Sequence[Tree], whole: Callable[[], RecordRules]) -> None:
        self._path, self._reader, self._afters, self._make_whole = path, reader, afters, whole
        self._whole: RecordRules | None = None
        self.first, self.last = reader.versions(path).first, reader.version(afters[0], path)

    @property
    def suspects_the_clock(self) -> bool:
        return bool(self._whole and self._whole.suspects_the_clock)

    @cached_property
    def _bounds(self) -> Bounds:
        return Bounds(self.first, [self._reader.version(after, self._path) for after in self._afters])

    def _rules(self) -> RecordRules:
        self._whole = self._whole or self._make_whole()
        return self._whole

    def harm(self, tree: Tree) -> Problem | None:
        if self._bounds.apply and self._bounds.admit(self._reader.version(tree, self._path)):
            return None
        return self._rules().harm(self._reader.read(tree, self._path))

    def undone(self, tree: Tree) -> Problem | None:
        if self._bounds.apply and self._reader.digest(tree, self._path) == self.last.digest:
            return None
        return self._rules().undone(self._reader.read(tree, self._path))

    def is_as_before(self, tree: Tree) -> bool:
        if self._bounds.apply and self._reader.digest(tree, self._path) == self.first.digest:
            return True
        return self._rules().is_as_before(self._reader.read(tree, self._path))
