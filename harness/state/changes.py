"""Works out how the records of a state differ from those of the home before the command."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from itertools import chain, repeat
from typing import NamedTuple, Protocol

from harness.rows.contents import RecordStore
from harness.rows.records import NO_RECORDS, Records, Row
from harness.state.content import EMPTY, Content
from harness.state.databases import files_of, is_database
from harness.state.records import BYTES_MAX, LINES, is_binary, lines_in, read_records
from harness.state.tree import Tree
from harness.state.versions import DatabaseVersion

Surplus = dict[tuple[str, Row], int]
"""Maps a table and a row to how many more copies of the row there are than before. No count is 0."""
Tables = Mapping[str, Records]


class Stores(Protocol):
    """Reads a store that keeps its records in tables: a SQLite database, or the output of `--view`."""

    def read(self, tree: Tree, path: str) -> RecordStore: ...

    def version(self, tree: Tree, path: str) -> DatabaseVersion: ...

    def first(self, path: str) -> DatabaseVersion: ...


class TableChange(NamedTuple):
    """The rows that one table has lost and gained. Each side has its own columns, since the schema may change."""

    removed: Records = NO_RECORDS
    added: Records = NO_RECORDS


class RecordReader:
    def __init__(self, before: Tree, stores: Stores) -> None:
        self.before, self.stores = before, stores

    def has_tables(self, tree: Tree, path: str) -> bool:
        """Whether the path is a database that we can open. An encrypted one is treated as a plain file."""
        if not _bytes(tree, path).size:
            return False
        # A file with a torn header may still be a database, since its journal can repair the header.
        may_be_one = is_database(tree, path) or is_database(self.before, path) or any(files_of(tree, path)[1:])
        return may_be_one and self.stores.version(tree, path).shape.readable

    def tables(self, tree: Tree, path: str) -> Tables:
        """Returns all of the file's records, by table."""
        return self.stores.read(tree, path).tables if self.has_tables(tree, path) else read_records(_bytes(tree, path))

    def differences(self, tree: Tree, path: str) -> dict[str, TableChange]:
        """Returns how each of the file's tables differs from what it was before the command."""
        tracker = ChangeTracker(self, path)
        tracker.move_to(tree)
        sides: dict[str, tuple[list[Row], list[Row]]] = defaultdict(lambda: ([], []))
        for (table, row), copies in tracker.surplus.items():
            sides[table][copies > 0].extend([row] * abs(copies))
        found = {}
        for name in {**tracker.old, **tracker.new}:
            old, new = (tables.get(name, NO_RECORDS) for tables in (tracker.old, tracker.new))
            removed, added = sides[name]
            found[name] = TableChange(Records(old.columns, old.key, removed), Records(new.columns, new.key, added))
        return found


class ChangeTracker:
    """Follows one path from state to state. For a database, a step costs only the rows that differ between the two."""

    def __init__(self, reader: RecordReader, path: str) -> None:
        self._reader, self._path = reader, path
        self.surplus: Surplus = {}
        self.old: Tables = {}
        self.new: Tables = {}
        """`old` and `new` are the tables before the command and now. Their rows may be missing."""
        self._began_as_a_store = reader.has_tables(reader.before, path) or not _bytes(reader.before, path).size
        self._at: DatabaseVersion | None = None

    def move_to(self, tree: Tree) -> Surplus:
        """Moves on to the next state, and returns how its rows differ from the previous state's."""
        reader, path, steps = self._reader, self._path, Counter[tuple[str, Row]]()
        version = reader.stores.version(tree, path) if reader.has_tables(tree, path) else None
        if version and version.depth is not None and self._began_as_a_store:
            first = reader.stores.first(path)
            if not self._at:
                steps.subtract(self.surplus)
            for table, row, copies in version.changes_since(self._at or first):
                steps[table, row] += copies
            self.old, self.new, self._at = first.shape.tables, version.shape.tables, version
        else:
            (self.old, self.new), self._at = self._both_sides(tree), None
            steps.update(_records(self.new))
            steps.subtract(_records(self.old))
            steps.subtract(self.surplus)
        changed = {record: copies for record, copies in steps.items() if copies}
        for record, copies in changed.items():
            if total := self.surplus.pop(record, 0) + copies:
                self.surplus[record] = total
        return changed

    def _both_sides(self, tree: Tree) -> tuple[Tables, Tables]:
        reader, path = self._reader, self._path
        old, new = _bytes(reader.before, path), _bytes(tree, path)
        ends_a_line = old.size > BYTES_MAX and old.read(old.size - 1, 1) == b"\n" and not is_binary(old)
        if ends_a_line and new.size - old.size <= BYTES_MAX and new.starts_with(old):
            return {LINES: lines_in(b"")}, {LINES: lines_in(new.read(old.size, BYTES_MAX))}
        return reader.tables(reader.before, path), reader.tables(tree, path)


def _records(tables: Tables) -> Counter[tuple[str, Row]]:
    return Counter(chain.from_iterable(zip(repeat(name), table.rows) for name, table in tables.items()))


def _bytes(tree: Tree, path: str) -> Content:
    node = tree.get(path)
    return node.content if node and node.kind == "file" else EMPTY
