"""Finds the declared foreign keys that have a child row with no parent."""

from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from typing import NamedTuple

import apsw

from harness.rows.records import Columns, Row, RowChange
from harness.rows.sql import Connection, all_of, fold, quote
from harness.rows.tables import StoredTable, describe, table_kinds

Dangling = frozenset[tuple[str, str]]
"""Pairs of a child table and the parent table that its foreign key names."""

_DECLARATIONS = """
    SELECT child.name, part.id, part."table", part."from", part."to"
    FROM sqlite_master AS child, pragma_foreign_key_list(child.name) AS part
    WHERE child.type = 'table' AND child.rootpage ORDER BY 1, 2, part.seq
"""
_NEEDS_A_FOREIGN_COLLATION = """
    SELECT 1 FROM pragma_foreign_key_list(?) AS reference, pragma_index_list(reference."table") AS list,
        pragma_index_xinfo(list.name) AS part
    WHERE list."unique" AND lower(part.coll) NOT IN ('binary', 'nocase', 'rtrim')
        AND coalesce(part.name = reference."to" COLLATE nocase, list.origin = 'pk')
"""


def dangling_references(connection: Connection) -> Dangling:
    """Reads every child table."""
    children = {child for child, *_ in connection.run(_DECLARATIONS)}
    return frozenset().union(*(_dangling_in(connection, child) for child in children))


def _dangling_in(connection: Connection, child: str) -> Dangling:
    """Checks one child table. SQLite refuses to if its key names no unique columns, and that is not a finding."""
    if connection.value(_NEEDS_A_FOREIGN_COLLATION, [child]):
        return frozenset()  # A search with our stand-in for the collation would miss parents that are there.
    with suppress(apsw.Error):
        return frozenset(connection.run('SELECT DISTINCT "table", parent FROM pragma_foreign_key_check(?)', [child]))
    return frozenset()


class _End(NamedTuple):
    """The columns at one end of a foreign key."""

    table: str
    columns: Columns
    positions: list[int] | None
    """Where a row has them. It is None if only SQLite can follow the key, as for a computed column."""

    def changed_keys(self, changes: Sequence[RowChange]) -> tuple[list[Row], list[Row]] | None:
        """Returns the keys that the table has gained and those that it has lost, or None if the rows do not tell."""
        counts = Counter[tuple[Row, Row]]()
        for table, row, count in changes:
            if table == self.table:
                if self.positions is None:
                    return None
                key = tuple(row[position] for position in self.positions)
                if None not in key:
                    counts[key, tuple(map(type, key))] += count  # To a text column, 1 and 1.0 are different keys.
        return [key for key, _ in +counts], [key for key, _ in -counts]

    def holds(self, connection: Connection, key: Row, collations: Sequence[str]) -> bool:
        tests = [f"{quote(c)} = ? COLLATE {quote(name)}" for c, name in zip(self.columns, collations, strict=True)]
        return bool(connection.value(f"SELECT 1 FROM {quote(self.table)} WHERE {all_of(tests)} LIMIT 1", key))


class _Key(NamedTuple):
    child: _End
    parent: _End

    def is_touched(self, changes: Sequence[RowChange]) -> bool:
        return any(end.changed_keys(changes) != ([], []) for end in self)

    def keeps_its_state(self, connection: Connection, changes: Sequence[RowChange], was_dangling: bool) -> bool:
        """Whether the key still dangles, or still does not, going by the changed rows.

        False means that a full check is due.
        """
        children, parents = self.child.changed_keys(changes), self.parent.changed_keys(changes)
        if children is None or parents is None or None in (self.child.positions, self.parent.positions):
            return False
        (new_children, lost_children), (new_parents, lost_parents) = children, parents
        if was_dangling and (lost_children or new_parents):
            return False
        ours, theirs = ([connection.column_metadata("main", end.table, c) for c in end.columns] for end in self)
        # The parent's types decide what matches, so a search among the children is exact only if theirs are the same.
        if lost_parents and [fold(each[0] or "") for each in ours] != [fold(each[0] or "") for each in theirs]:
            return False
        collations = [each[1] for each in theirs]
        all_have_parents = all(self.parent.holds(connection, key, collations) for key in new_children)
        return all_have_parents and not any(self.child.holds(connection, key, collations) for key in lost_parents)


class ForeignKeys:
    """The foreign keys of one schema, for following its states from one to the next."""

    def __init__(self, connection: Connection) -> None:
        declared: dict[tuple[str, int, str], list[tuple[str, str | None]]] = {}
        for child, number, parent, *columns in connection.run(_DECLARATIONS):
            declared.setdefault((child, number, parent), []).append((columns[0], columns[1]))
        self._keys = [
            _Key(_end(connection, child, [own for own, _ in pairs]), _end(connection, parent, [to for _, to in pairs]))
            for (child, _, parent), pairs in declared.items()
        ]

    def dangling_after(
        self, changes: Sequence[RowChange], before: Dangling, connect: Callable[[], AbstractContextManager[Connection]]
    ) -> Dangling:
        """Returns what dangles after the changes, whose text must be `str`.

        `connect` opens the later state if it is needed.
        """
        if not (touched := [key for key in self._keys if key.is_touched(changes)]):
            return before
        known = {(child, fold(parent)) for child, parent in before}
        with connect() as connection:
            doubtful = set()
            for key in touched:
                try:
                    if key.keeps_its_state(connection, changes, (key.child.table, fold(key.parent.table)) in known):
                        continue
                except (apsw.Error, ValueError):
                    pass  # The declaration does not fit the parent, or needs a collation that we lack.
                doubtful.add(key.child.table)
            kept = frozenset(pair for pair in before if pair[0] not in doubtful)
            return kept.union(*(_dangling_in(connection, child) for child in doubtful))


def _end(connection: Connection, name: str, named: Sequence[str | None]) -> _End:
    """Describes one end of a key. An end that names no columns means the primary key."""
    tables = {fold(table): table for table, kind in table_kinds(connection, "main").items() if kind != "virtual"}
    if fold(name) not in tables:
        return _End(name, (), None)
    table = describe(connection, "main", tables[fold(name)], "table")
    columns = tuple(filter(None, named)) or tuple(table.key)
    positions = {fold(column): position for position, column in enumerate(table.columns)}
    is_stored = len(columns) == len(named) and all(fold(column) in positions for column in columns)
    if not is_stored or (None in named and not _key_has_its_columns_collations(connection, table)):
        return _End(table.name, columns, None)
    return _End(table.name, columns, [positions[fold(column)] for column in columns])


def _key_has_its_columns_collations(connection: Connection, table: StoredTable) -> bool:
    declared = {column: fold(connection.column_metadata("main", table.name, column)[1]) for column in table.key}
    return declared == table.key
