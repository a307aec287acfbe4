"""Holds a sound database, and moves to a neighbouring state if that can be proved sound too."""

import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from typing import NamedTuple

import apsw

from harness.rows.health import is_virtual
from harness.rows.pages.format import HEADER_SIZE, Pages, PageSource, Unproven, require, values_of
from harness.rows.pages.replicas import Replica
from harness.rows.pages.searches import VirtualTables
from harness.rows.pages.trees import TreeChange
from harness.rows.records import RowChange
from harness.rows.sql import fold

_LOCK_BYTE = 1 << 30  # SQLite never uses the page that holds this byte.
# This is the header without the journal mode, the counters of changes, pages and free pages, and SQLite's version.
_STEADY_HEADER = struct.Struct("18s2x4s16x52s8x")
_READING_HEADER = struct.Struct("18s2x4s20x48s8x")  # This also leaves out the schema's counter.
_FORMAT = struct.Struct(">44xI4xII")
_LATEST_FORMAT_WITHOUT_AUTO_VACUUM_IN_UTF8 = (4, 0, 1)
_JOURNAL_MODES = (b"\1\1", b"\2\2")
_SEQUENCES = "sqlite_sequence"


class _Definition(NamedTuple):
    kind: str
    name: str
    table: str
    root: int
    sql: str | None


class Cursor:
    """`source` must have passed SQLite's own checks. Every method may raise `Unproven`, and then changes nothing."""

    def __init__(self, source: PageSource) -> None:
        self._pages = pages = Pages(source)
        require(_FORMAT.unpack_from(pages.header) == _LATEST_FORMAT_WITHOUT_AUTO_VACUUM_IN_UTF8)
        _require_its_size(pages)
        rows = [values_of(record) for _, record in sorted(pages.entries(1))]
        require(all(len(row) == len(_Definition._fields) for row in rows))
        self._schema = [_Definition._make(row) for row in rows]
        require(all(isinstance(text, str) for each in self._schema for text in (*each[:3], each.sql or "")))
        self._trees = {each.root: each for each in self._schema if each.root}
        self._virtual = VirtualTables(
            {each.name: each.sql for each in self._schema if each.sql and is_virtual(each.sql)},
            [each.sql or "" for each in self._schema if each.kind == "view"],
        )
        self._replicas: dict[str, Replica] = {}
        self._parents = array("I", [0]) * (pages.count + 1)
        """The parent of each page in any tree but the schema's. A root is its own parent."""
        for root in self._trees:
            level = array("I", [root])  # A list would take ten times the memory.
            for _ in range(pages.height(root)):
                level = array("I", (child for number in level for child in self._adopt(number, pages.children(number))))
            self._parents[root] = root
        self._trunks = _trunks(pages)
        self._free = set(_free_pages(self._trunks.items()))

    @property
    def page_size(self) -> int:
        return self._pages.page_size

    def _adopt(self, parent: int, children: list[int]) -> list[int]:
        for child in children:
            self._parents[child] = parent
        return children

    def move_to(self, source: PageSource, suspects: Iterable[int], *, trusts_searches: bool) -> list[RowChange]:
        """Moves to another state, and returns the changed rows. `suspects` must have every page that differs."""
        old, new = self._pages, Pages(source)
        require(_STEADY_HEADER.unpack(old.header) == _STEADY_HEADER.unpack(new.header))
        require(new.header[18:20] in _JOURNAL_MODES)
        _require_its_size(new)
        shared = min(old.count, new.count)
        changed = {number for number in suspects if 1 < number <= shared and old.raw(number) != new.raw(number)}
        require(old.raw(1)[HEADER_SIZE:] == new.raw(1)[HEADER_SIZE:])
        dirty = self._with_ancestors(changed)
        try:
            trees = {root: self._tree_change(new, root, dirty) for root in dirty & self._trees.keys()}
            trunks = _trunks(new)
            taken, freed = (
                _free_pages(a.items() - b.items()) for a, b in ((self._trunks, trunks), (trunks, self._trunks))
            )
            before = [*taken, *(number for tree in trees.values() for number in tree.old_pages)]
            after = [*freed, *(number for tree in trees.values() for number in tree.new_pages)]
            # Each page is still used exactly once, and none has changed that was not looked at.
            lock = _LOCK_BYTE // new.page_size + 1
            grown, shrunk = ([n for n in range(shared + 1, side.count + 1) if n != lock] for side in (new, old))
            require(sorted(before + grown) == sorted(after + shrunk) and new.count != lock)
            require(changed.difference(before) <= self._free)
            tables = sorted({self._trees[root].table for root in trees})
            require(trusts_searches or not any(map(self._virtual.served_by, tables)))
            rows = self._virtual.as_rows([change for table in tables for change in self._row_changes(table, trees)])
        except (apsw.Error, UnicodeError) as error:
            raise Unproven from error
        self._pages, self._trunks = new, trunks
        self._free.difference_update(taken)
        self._free.update(freed)
        self._note_parents(trees)
        return rows

    def lossless_tables(self, source: PageSource, suspects: Iterable[int]) -> set[str]:
        """Returns the tables whose every row is in `source` too, byte for byte. That does not prove `source` sound."""
        old, new = self._pages, Pages(source)
        require(_READING_HEADER.unpack(old.header) == _READING_HEADER.unpack(new.header) and new.count >= old.count)
        require(old.raw(1)[HEADER_SIZE:] == new.raw(1)[HEADER_SIZE:])
        _require_its_size(new)
        changed = set(suspects) - {1}
        dirty, unexplained = self._with_ancestors(changed), changed - self._free
        touched, doubtful = set(), set()
        for root in dirty & self._trees.keys():
            has_rowids = old.page(root).has_rowids
            tree = TreeChange(old, new, root, dirty, None if has_rowids else lambda left, right: True)
            unexplained.difference_update(tree.old_pages)
            touched.add(name := self._trees[root].name)
            if self._trees[root].kind == "table" and (tree.removed or not has_rowids):
                doubtful.add(name)
        require(not unexplained)
        # A virtual table reads its own tables, and perhaps another.
        busy = {fold(name).rpartition("_")[0] for name in touched}
        tables = (each for each in self._schema if each.kind == "table" and each.name not in doubtful)
        return {each.name for each in tables if each.root or not (doubtful or fold(each.name) in busy)}

    def _with_ancestors(self, pages: Iterable[int]) -> set[int]:
        found = set()
        for number in pages:
            while self._parents[number] and number not in found:
                found.add(number)
                number = self._parents[number]
        return found

    def _note_parents(self, trees: dict[int, TreeChange]) -> None:
        self._parents.extend([0] * (self._pages.count + 1 - len(self._parents)))
        for tree in trees.values():
            for number in tree.old_pages:
                self._parents[number] = 0
        for root, tree in trees.items():
            self._parents[root] = root
            for number, children in tree.children.items():
                self._adopt(number, children)

    def _tree_change(self, new: Pages, root: int, dirty: Set[int]) -> TreeChange:
        _, name, table, *_ = self._trees[root]
        orders = {name: None} if name == _SEQUENCES else self._replica(table).orders
        require(name in orders)
        return TreeChange(self._pages, new, root, dirty, orders[name])

    def _row_changes(self, table: str, trees: dict[int, TreeChange]) -> Iterator[RowChange]:
        own = {self._trees[root].name: tree for root, tree in trees.items() if self._trees[root].table == table}
        removed, added = (own[table].removed, own[table].added) if table in own else ([], [])
        if table == _SEQUENCES:
            require(all(len(values_of(record)) == 2 for _, record in added))
            return
        surplus = Counter[tuple[str, bytes]]()
        for entries, sign in ((removed, -1), (added, 1)):
            rows, indexes = self._replica(table).store(entries)
            yield from ((table, row, sign) for row in rows)
            for name, records in indexes.items():
                for record in records:
                    surplus[name, record] += sign
        for name in own.keys() - {table}:
            surplus.update((name, record) for _, record in own[name].removed)
            surplus.subtract((name, record) for _, record in own[name].added)
        require(not any(surplus.values()))

    def _replica(self, table: str) -> Replica:
        if table not in self._replicas:
            own = [each for each in self._schema if each.root and fold(each.table) == fold(table)]
            require(all(each.table == table for each in own))
            replica = Replica(table, [each.sql for each in sorted(own, key=lambda e: e.kind != "table") if each.sql])
            require(replica.orders.keys() == {each.name for each in own})
            self._replicas[table] = replica
        return self._replicas[table]


def _require_its_size(pages: Pages) -> None:
    require(int.from_bytes(pages.header[28:32]) == pages.count)


def _trunks(pages: Pages) -> dict[int, bytes]:
    """Returns the freelist's trunk pages, each with its list of free pages."""
    number, total = struct.unpack_from(">II", pages.header, 32)
    trunks: dict[int, bytes] = {}
    while number:
        data = pages.raw(number)
        following, count = struct.unpack_from(">II", data)
        require(number not in trunks and count <= pages.usable // 4 - 2)
        trunks[number], number, total = data[8 : 8 + 4 * count], following, total - count - 1
    require(not total)
    return trunks


def _free_pages(trunks: Iterable[tuple[int, bytes]]) -> list[int]:
    return [page for number, listed in trunks for page in (number, *struct.unpack(f">{len(listed) // 4}I", listed))]
