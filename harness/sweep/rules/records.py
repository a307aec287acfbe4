"""One store of records, a database or a view, against what it held before the command and after each clean run."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from harness.rows.contents import SCHEMA, RecordStore
from harness.rows.expected import ExpectedRecords
from harness.rows.records import NO_RECORDS, Change, Columns, Records, Row, changes
from harness.state.wording import counted, listed
from harness.sweep.problems import Problem, Rule, doubt, unreadable
from harness.sweep.rules.counters import Counters


class _Mirror(NamedTuple):
    """A search index that keeps its own copy of a table's keys or text."""

    search: str
    index_columns: Columns
    table: str
    columns: Columns

    def holds(self, contents: RecordStore) -> bool:
        index, table = (contents.tables.get(name, NO_RECORDS) for name in (self.search, self.table))
        return index.counted(self.index_columns) == table.counted(self.columns)


class RecordRules:
    """`path` is empty for a view."""

    def __init__(
        self, path: str, before: RecordStore, afters: Sequence[RecordStore], ids_may_move: bool = False
    ) -> None:
        self._path, self.before, self.afters, self._ids_may_move = path, before, afters, ids_may_move
        self._name = path or "the view"
        self._expected = {
            name: ExpectedRecords(
                before.tables.get(name, NO_RECORDS), [after.tables.get(name, NO_RECORDS) for after in afters]
            )
            for name in sorted({*before.tables, *afters[0].tables}, key=lambda name: (name == SCHEMA, name))
        }
        self._harmless = {(name, table.digest) for name, table in before.tables.items()}
        self._counters = Counters(before, afters)
        self._harm_of: dict[int, Problem | None] = {}
        self.suspects_the_clock = False

    def harm(self, state: RecordStore) -> Problem | None:
        """What no moment of the command may show."""
        if state.health.state == self.afters[0].health.state == "not-a-database":
            return unreadable(self._path)  # The command encrypts it, say.
        if not state.sound and not (state.readable and not self.before.sound):
            if self.before.readable:
                return Problem("unsound", self._path, f"{self._name} is not a sound database: {state.health.detail}")
            return None  # It was no better before.
        if not self.before.readable:
            return None
        if state.digest not in self._harm_of:
            self._harm_of[state.digest] = next(self._harms(state), None)
        return self._harm_of[state.digest]

    def _harms(self, state: RecordStore) -> Iterator[Problem]:
        doubts = []
        for name, expected in self._expected.items():
            table = state.tables.get(name, NO_RECORDS)
            if (name, table.digest) in self._harmless:
                continue
            if lost := expected.lost(table):
                yield self._about("rows-lost", name, "has lost {}", lost)
            # A table's definition may pass through several forms.
            if name != SCHEMA and not self._is_renumbered(name, table) and (strangers := expected.strangers(table)):
                self.suspects_the_clock |= expected.may_be_the_clock(table)
                wound = [sure for each, sure in self._counters.wound(state, name) if not expected.strangers(each)]
                if not wound:
                    yield self._about("rows-changed", name, "has {} with neither the old value nor the new", strangers)
                elif not all(wound):
                    words = "between its old value and its new one; say with --check or --rerun whether that is valid"
                    doubts.append(doubt(self._path, f"{self._name} has a number, at {strangers[0]}, {words}"))
            else:  # A counter is harmless only beside the tables of this state.
                self._harmless.add((name, table.digest))
            self.suspects_the_clock |= expected.may_hide_a_loss(table)
        for name, columns, moved in self._moved:
            if gone := moved.difference(*(table.only(columns) for table in state.tables.values())):
                found = list(changes(Records(columns, (), list(gone)), NO_RECORDS))
                yield self._about("rows-lost", name, "has lost {}, which a clean run only moves", found)
        yield from self._stale(state, self.before)
        yield from doubts

    def _stale(self, state: RecordStore, *healthy: RecordStore) -> Iterator[Problem]:
        sides = (*healthy, self.afters[0])
        names = [name for name in sorted(state.stale) if all(name in each.searches - each.stale for each in sides)]
        for name in names + [mirror.search for mirror in self._mirrors if not mirror.holds(state)]:
            yield Problem(
                "stale-index", self._path, f"the search index {name} in {self._name} disagrees with its table"
            )

    def undone(self, state: RecordStore) -> Problem | None:
        """What the finished work may not lack."""
        if state.digest == self.afters[0].digest:
            return None
        return next((each._replace(rule="incomplete") for each in self._undone(state)), None)

    def _undone(self, state: RecordStore) -> Iterator[Problem]:
        if not state.sound and (self.afters[0].sound or not state.readable):
            yield Problem("unsound", self._path, f"{self._name} is not a sound database: {state.health.detail}")
        for name, expected in self._expected.items():
            table = state.tables.get(name, NO_RECORDS)
            if self._is_renumbered(name, table):
                continue
            absent, present = expected.undone(table)
            if absent:
                yield self._about("incomplete", name, "lacks {} that a clean run leaves", absent)
            if present:
                yield self._about("incomplete", name, "still has {} that a clean run removes", present)
            if name != SCHEMA and (extra := expected.strangers(table)):
                yield self._about("incomplete", name, "has {} that no clean run leaves", extra)
        yield from self._stale(state)

    def _is_renumbered(self, name: str, table: Records) -> bool:
        """Whether it is complete but for the numbers that SQLite gave to the new rows."""
        columns = tuple(column for column in table.columns if (column,) != table.key)
        if not self._ids_may_move or not columns or not all(isinstance(key[0], int) for key in table.only(table.key)):
            return False
        before, *afters, state = (
            Records(columns, (), each.only(columns))
            for each in (*(side.tables.get(name, NO_RECORDS) for side in (self.before, *self.afters)), table)
        )
        expected = ExpectedRecords(before, afters)
        return len(state.rows) == len(afters[0].rows) > 0 and not any(expected.undone(state))

    def is_as_before(self, state: RecordStore) -> bool:
        return state.digest == self.before.digest or (
            state.stale == self.before.stale
            and all(each.is_as_before(state.tables.get(name, NO_RECORDS)) for name, each in self._expected.items())
        )

    def _about(self, rule: Rule, table: str, words: str, found: list[Change]) -> Problem:
        if table in self.before.foreign | self.afters[0].foreign:
            return unreadable(self._path)
        what = counted(len(found), "row") + f" of table {table}" if self._path else counted(len(found), "record")
        examples = listed([str(change) for change in found[:3]])
        return Problem(rule, self._path, f"{self._name} {words.format(what)}", (f"such as: {examples}",))

    @cached_property
    def _mirrors(self) -> list[_Mirror]:
        tables, searches = self.afters[0].tables, self.afters[0].searches
        candidates = [
            _Mirror(index, *pair[:1], name, *pair[1:])
            for index in searches & tables.keys() & self.before.tables.keys()
            for name, table in tables.items()
            if name not in searches and name != SCHEMA
            for pair in ((tables[index].shared(table),) * 2, (tables[index].key, table.key))
            if pair[0] and pair[1] and (table.rows or self.before.tables[index].rows)
        ]
        return [each for each in candidates if all(map(each.holds, (self.before, *self.afters)))]

    @cached_property
    def _moved(self) -> list[tuple[str, Columns, set[Row]]]:
        """Text that leaves a table, or its key, and turns up under the same column names somewhere else."""
        found = []
        for name, old in self.before.tables.items():
            columns = tuple(column for column in old.columns if (column,) != old.key)
            new = self.afters[0].tables.get(name, NO_RECORDS)
            if name == SCHEMA or not self._path or old.digest == new.digest:
                continue
            kept = set(new.only(old.key))
            left = {row for row, key in zip(old.only(columns), _keys(old), strict=False) if key not in kept}
            left = {row for row in left if any(isinstance(cell, bytes) for cell in row)}
            for after in self.afters:
                left &= set[Row]().union(*(table.only(columns) for table in after.tables.values()))
            if left:
                found.append((name, columns, left))
        return found


def _keys(table: Records) -> Sequence[Row | None]:
    return table.only(table.key) or [None] * len(table.rows)


def lines_of(contents: RecordStore) -> Iterator[bytes]:
    """Each record as text, in which to look for what was promised."""
    for name, table in contents.tables.items():
        for row in () if name == SCHEMA else table.rows:
            yield b"\t".join([cell if isinstance(cell, bytes) else str(cell).encode() for cell in row])
