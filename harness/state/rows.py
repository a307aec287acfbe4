"""Judges the rows of a database or a view at each moment.

It looks only at the rows that changed since the last state.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from harness.rows.contents import SCHEMA, RecordStore
from harness.rows.records import NO_RECORDS, Columns, Records, Row
from harness.state.changes import ChangeTracker, Surplus
from harness.state.moves import CopyFinder
from harness.state.problems import Problem, TableHarm, undecided, unreadable
from harness.state.records import words_in
from harness.state.references import References
from harness.state.tree import Tree
from harness.state.view import VIEW
from harness.state.wording import describe_rows, describe_versions

_Identity = tuple[str, Row]
"""A table, and the values of a row's key there."""


class _ChangedRows:
    """The rows of one state that differ from those before the command, by table and key."""

    def __init__(self, references: References, path: str) -> None:
        self.tracker = ChangeTracker(references.reader, path)
        self.by_identity: dict[_Identity, dict[Row, int]] = defaultdict(dict)
        self._columns: object = None

    def move_to(self, tree: Tree) -> set[_Identity]:
        """Returns the identities that may have changed."""
        tracker, touched = self.tracker, set[_Identity]()
        steps: Surplus = tracker.move_to(tree)
        if (columns := {name: table.columns for name, table in tracker.new.items()}) != self._columns:
            touched.update(self.by_identity)
            self._columns, self.by_identity, steps = columns, defaultdict(dict), dict(tracker.surplus)
        for (name, row), step in steps.items():
            copies = tracker.surplus.get((name, row), 0)
            table = (tracker.new if (copies or -step) > 0 else tracker.old)[name]
            identity = name, tuple([row[table.columns.index(column)] for column in self.key_of(name, table)])
            touched.add(identity)
            self.by_identity[identity].pop(row, None)
            self.by_identity[identity].update({row: copies} if copies else {})
        return touched

    def key_of(self, name: str, table: Records) -> Columns:
        """Returns the columns that identify a row: the old key if possible, else the new key or the first column."""
        old = self.tracker.old.get(name, table)
        key = old.key or old.columns[:1]
        return key if set(key) <= set(table.columns) else table.key or table.columns[:1]

    def count(self, identity: _Identity) -> int:
        return sum(self.by_identity.get(identity, {}).values())

    def rows(self, identity: _Identity, *, added: bool) -> list[dict[str, object]]:
        columns = (self.tracker.new if added else self.tracker.old).get(identity[0], NO_RECORDS).columns
        rows = (row for row, copies in self.by_identity.get(identity, {}).items() if (copies > 0) == added)
        return [dict(zip(columns, row, strict=True)) for row in rows]


class RowRules:
    """A row that exists before and after must exist in between. Its values may differ, if they were committed."""

    def __init__(self, references: References, path: str) -> None:
        self._references, self._path, reader = references, path, references.reader
        self._state, *self._afters = (_ChangedRows(references, path) for _ in range(len(references.afters) + 1))
        for changes, after in zip(self._afters, references.afters, strict=True):
            changes.move_to(after)
        self._first, self._last = (
            reader.stores.version(tree, path).shape if path in tree else RecordStore()
            for tree in (references.before, references.after)
        )
        self._lost: set[_Identity] = set()
        self._altered: set[_Identity] = set()
        self._mirrors = [each for each in self._possible_mirrors() if all(map(each.holds, self._afters))]

    def _possible_mirrors(self) -> Iterator["_MirroredIndex"]:
        """Yields each way in which a search index might mirror a table: by shared columns, or by their keys."""
        tables, searches = self._last.tables, self._last.searches
        changed = {name for name, _ in self._afters[0].by_identity} & tables.keys() & self._first.tables.keys()
        for index in sorted(changed & searches):
            for name in sorted(changed - searches - {SCHEMA}):
                shared, keys = tables[index].shared(tables[name]), (tables[index].key, tables[name].key)
                pairs = [pair for pair in ((shared, shared), keys) if all(pair)]
                yield from (_MirroredIndex(index, ours, name, theirs) for ours, theirs in pairs)

    def broken_invariant(self, tree: Tree, *, is_finished: bool = False) -> Problem | None:
        """Returns a problem if integrity, a search index or a foreign key holds before and after, but not here.

        An index that the command creates may be filled in a later step, so it counts only once the work `is_finished`.
        """
        path, first, last = self._path, self._first, self._last
        shape = self._references.reader.stores.version(tree, path).shape
        if shape.health.state == last.health.state == "not-a-database":
            return Problem("damaged", path, f"{path} unreadable", doubt=unreadable(path))  # It may be encrypted.
        if not shape.sound and (first.sound or not shape.readable):
            return Problem("unsound", path, f"{path} corrupt ({shape.health.detail})") if first.readable else None
        healthy = (last.searches if is_finished else first.searches & last.searches) - first.stale - last.stale
        stale = sorted(shape.stale & healthy)
        if self._mirrors and self._references.reader.has_tables(tree, path):
            self._move_to(tree)
            stale += [mirror.index for mirror in self._mirrors if not mirror.holds(self._state)]
        if stale:
            message = f"the search index {stale[0]} of {path} out of step with its table"
            return Problem("stale-index", path, message, tables=tuple(TableHarm(e, "are out of step") for e in stale))
        dangling = sorted(shape.dangling - first.dangling - last.dangling)
        for child, parent in dangling[:1]:
            if child in first.tables or child in last.tables:
                message = f"rows of table {child} in {path} whose row in {parent} is missing"
                tables = tuple(TableHarm(name, f"lack their row in {other}") for name, other in dangling)
                return Problem("dangling", path, message, tables=tables)
        return None

    def harm(self, tree: Tree, copies: CopyFinder) -> Problem | None:
        problem = self.broken_invariant(tree)
        if (problem and not problem.tables) or not self._first.readable:
            return problem
        self._move_to(tree)
        lost = sorted(filter(self._must_be_kept, self._lost), key=_in_order)
        tables = tuple(TableHarm(name, lost=count) for name, count in Counter(name for name, _ in lost).items())
        if problem:
            return problem._replace(tables=problem.tables + tables)
        if lost:
            problem = self._about(lost, "without")._replace(tables=tables)
            # An index or a trigger holds no data, so the next run may make it anew.
            holders = [self._holders(each, copies) for each in lost if each[0] != SCHEMA]
            return problem._replace(is_recoverable=all(holders), copies=tuple({*sum(holders, ())}))
        if altered := sorted(self._altered, key=_in_order):
            problem = self._about(altered, "with other values in")
            return problem._replace(rule="step", doubt=problem.doubt or undecided(self._path), is_recoverable=True)
        return None

    def _move_to(self, tree: Tree) -> None:
        state = self._state
        for identity in state.move_to(tree):
            is_lost = state.count(identity) < min(0, *(after.count(identity) for after in self._afters))
            self._lost.discard(identity)
            self._altered.discard(identity)
            if is_lost:
                self._lost.add(identity)
            if self._is_altered(identity):
                self._altered.add(identity)

    def _is_altered(self, identity: _Identity) -> bool:
        """Whether a value that every clean run keeps is gone.

        In a view, any value that is neither old nor new counts.
        """
        olds, found = (self._state.rows(identity, added=added) for added in (False, True))
        if not olds or identity[0] == SCHEMA:
            return False
        news = [row for after in self._afters for row in after.rows(identity, added=True)]
        if identity[0] == VIEW and any(row not in news for row in found):
            return True
        if not news and any(after.count(identity) < 0 for after in self._afters):
            return False
        kept = {name: value for name, value in olds[0].items() if all(new.get(name, ()) == value for new in news)}
        return not any(kept.items() <= row.items() for row in found)

    def _must_be_kept(self, identity: _Identity) -> bool:
        """Whether a missing row is a loss.

        If the table has no unique key, only rows that every run keeps whole count.
        """
        name = identity[0]
        if self._first.tables.get(name, NO_RECORDS).key or name in self._tables_named_by_a_column:
            return True
        removed = [after.by_identity.get(identity, {}) for after in self._afters]
        rows = self._state.by_identity[identity].items()
        return any(copies < min(0, *(each.get(row, 0) for each in removed)) for row, copies in rows)

    @cached_property
    def _tables_named_by_a_column(self) -> set[str]:
        tables = self._references.reader.tables(self._references.before, self._path)
        return {name for name, table in tables.items() if len(set(table.only(table.columns[:1]))) == len(table.rows)}

    def _holders(self, identity: _Identity, copies: CopyFinder) -> tuple[str, ...]:
        versions = [*self._state.rows(identity, added=False), *self._afters[0].rows(identity, added=True)]
        return next(filter(None, (copies.holding(words_in(row.values())) for row in versions)), ())

    def _about(self, identities: list[_Identity], fate: str) -> Problem:
        name, path = identities[0][0], self._path
        own = [each for each in identities if each[0] == name]
        details: list[str] = []
        for identity in own[:3]:
            old, found = (next(iter(self._state.rows(identity, added=added)), None) for added in (False, True))
            new = next(iter(self._afters[0].rows(identity, added=True)), old)
            details += describe_versions(self._state.key_of(name, self._first.tables[name]), old, new, found)
        doubt = unreadable(path) if name in self._first.foreign | self._last.foreign else ""
        return Problem("rows-lost", path, f"{path} {fate} {describe_rows(len(own), name)}", tuple(details), doubt)


def _in_order(identity: _Identity) -> tuple[bool, str, int, str]:
    """Sorts rows before schema entries, since a lost row makes the clearer message."""
    return identity[0] == SCHEMA, identity[0], len(repr(identity[1])), repr(identity[1])


class _MirroredIndex:
    """A search index that keeps its own copy of a table's keys or text, and so must change as the table does."""

    def __init__(self, index: str, index_columns: Columns, table: str, columns: Columns) -> None:
        self.index, self._sides = index, {index: (index_columns, 1), table: (columns, -1)}

    def holds(self, changes: _ChangedRows) -> bool:
        tracker, balance = changes.tracker, Counter[Row]()
        for (name, row), copies in tracker.surplus.items():
            if name in self._sides:
                (columns, sign), table = self._sides[name], (tracker.new if copies > 0 else tracker.old)[name]
                for values in Records(table.columns, (), [row]).only(columns):
                    balance[values] += sign * copies
        return not any(balance.values())
