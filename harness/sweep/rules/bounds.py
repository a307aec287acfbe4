"""Shows from a state's changed rows alone that `RecordRules.harm` would find nothing in it.

Each rule there counts rows by some of their columns, and wants the count between those before and after. Here a count
is kept as its difference from before. A state that leaves these bounds is not yet bad: it is for those rules to judge.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

from harness.rows.contents import RecordStore
from harness.rows.records import Columns, Records, Row
from harness.state.versions import DatabaseVersion

Surplus = Mapping[str, Mapping[Row, int]]
"""By table, how many more copies of each row there are than before."""


class _Count(NamedTuple):
    """Of the rows that have these values in these columns."""

    table: str
    columns: Columns
    values: Row


class Bounds:
    def __init__(self, first: DatabaseVersion, lasts: Sequence[DatabaseVersion]) -> None:
        self._first, self._last, self._at = first, lasts[0], first
        self._tables = {**first.shape.tables, **self._last.shape.tables}
        self._admitted: set[int] = set()
        self._counts, self._outside = Counter[Hashable](), set[Hashable]()
        self.apply = all(each.depth is not None and self._is_comparable(each) for each in (first, *lasts))
        if not self.apply:
            return
        work, *others = (_surplus(last, first) for last in lasts)
        self.apply = all(self._varies_harmlessly(name, work, other) for other in others for name in {*work, *other})
        self._counted = {name: dict(self._ways_to_count(name, work.get(name, {}))) for name in self._tables}
        self._goals = Counter[Hashable]()
        for name, rows in work.items():
            for columns in self._counted[name]:
                self._goals.update({_Count(name, columns, v): n for v, n in self._only(name, rows, columns).items()})
        self._moves: dict[tuple[str, Row], list[Hashable]] = defaultdict(list)
        self._find_moves(work)

    def admit(self, state: DatabaseVersion) -> bool:
        if not self.apply or state.digest in self._admitted:
            return self.apply
        if state.depth is None or not state.shape.sound or not self._is_comparable(state):
            return False
        for name, row, copies in state.changes_since(self._at):
            self._count(name, row, copies)
        self._at = state
        if not self._outside:
            self._admitted.add(state.digest)
        return not self._outside

    def _is_comparable(self, version: DatabaseVersion) -> bool:
        """Its tables have the columns that they always have, and no search index has changed."""
        shape, first = version.shape, self._first.shape
        return (
            all(_form(table) == _form(self._tables.get(name)) for name, table in shape.tables.items())
            and shape.stale <= first.stale
            and _searches(self._last.shape, first).isdisjoint(version.digests)
        )

    def _count(self, name: str, row: Row, copies: int) -> None:
        table = self._tables.get(name)
        if table is None or len(row) != len(table.columns):
            return  # It came and went on the way here, since both ends are comparable.
        for columns, is_capped in self._counted[name].items():
            count = _Count(name, columns, _values(table, row, columns))
            goal = self._goals.get(count, 0)
            self._add(count, copies, min(goal, 0), max(goal, 0) if is_capped else None)
        for move in self._moves.get((name, row), ()):
            self._add(move, copies, 0, None)

    def _add(self, count: Hashable, copies: int, least: int, most: int | None) -> None:
        total = self._counts[count] = self._counts[count] + copies
        is_within = least <= total and (most is None or total <= most)
        self._outside.discard(count) if is_within else self._outside.add(count)

    def _only(self, name: str, rows: Mapping[Row, int], columns: Columns) -> dict[Row, int]:
        counts = Counter[Row]()
        for row, copies in rows.items():
            counts[_values(self._tables[name], row, columns)] += copies
        return {values: copies for values, copies in counts.items() if copies}

    def _ways_to_count(self, name: str, work: Mapping[Row, int]) -> Iterator[tuple[Columns, bool]]:
        """The columns, and whether too many is as wrong as too few."""
        table = self._tables[name]
        for columns in (table.key,) if table.key else (table.columns[:1], ()):
            yield columns, False
        for search in _searches(self._last.shape, self._first.shape):
            # The index does not change, so it can mirror only columns that the finished work leaves as they were.
            for columns in (self._tables[search].shared(table), table.key):
                if columns and not self._only(name, work, columns):
                    yield columns, True
        yield table.columns, True

    def _varies_harmlessly(self, name: str, work: Surplus, other: Surplus) -> bool:
        """Rows that differ between clean runs are also counted by their steady columns. The rest must imply that."""
        ours, theirs, key = work.get(name, {}), other.get(name, {}), self._tables[name].key
        if ours == theirs or min(ours.values(), default=0) >= 0:
            return True
        has_null = any(None in _values(self._tables[name], row, key) for row in (*ours, *theirs))
        return bool(key) and not has_null and self._only(name, ours, key) == self._only(name, theirs, key)

    def _find_moves(self, work: Surplus) -> None:
        """Values that leave a table and turn up again must never be in fewer rows than at first."""
        for name, rows in work.items():
            table, leaving = self._tables[name], defaultdict[Row, list[Row]](list)
            columns = tuple(column for column in table.columns if (column,) != table.key)
            kept = {_values(table, row, table.key) for row, copies in rows.items() if copies > 0 and table.key}
            for row, copies in rows.items():
                if copies < 0 and _values(table, row, table.key) not in kept:
                    leaving[_values(table, row, columns)].append(row)
            holders: dict[Row, set[tuple[str, Row]]] = defaultdict(set)
            for other, arrivals in work.items() if leaving else ():
                for row, copies in arrivals.items() if set(columns) <= set(self._tables[other].columns) else ():
                    if copies > 0 and (values := _values(self._tables[other], row, columns)) in leaving:
                        holders[values].update([(other, row)], ((name, each) for each in leaving[values]))
            for values, holding in holders.items():
                for holder in holding:
                    self._moves[holder].append((name, values))


def _form(table: Records | None) -> object:
    return table and (table.columns, table.key)


def _searches(last: RecordStore, first: RecordStore) -> frozenset[str]:
    """Those that keep their own copy of the text, before and after."""
    return last.searches.intersection(last.tables, first.tables)


def _values(table: Records, row: Row, columns: Columns) -> Row:
    return row if columns == table.columns else tuple([row[table.columns.index(column)] for column in columns])


def _surplus(version: DatabaseVersion, first: DatabaseVersion) -> Surplus:
    counts: dict[str, Counter[Row]] = defaultdict(Counter)
    for name, row, copies in version.changes_since(first):
        counts[name][row] += copies
    found = {name: {row: copies for row, copies in rows.items() if copies} for name, rows in counts.items()}
    return {name: rows for name, rows in found.items() if rows}
