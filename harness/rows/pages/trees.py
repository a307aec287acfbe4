"""Finds how one b-tree differs between a sound database and its neighbour, and checks that the new one is in order."""

from collections import defaultdict
from collections.abc import Callable, Set
from itertools import pairwise

from harness.rows.pages.format import Cell, Pages, require, rowid_of

Part = Cell | int
"""A cell, or the number of a page that stands for all below it."""

InOrder = Callable[[bytes, bytes], bool]
"""Whether an index may hold these two records side by side."""


class _Walk:
    """Lists a tree's parts in order. Of the pages at one height, `closed` picks those that are not to be entered."""

    def __init__(self, pages: Pages, root: int, has_rowids: bool, closed: Callable[[Set[int], int], Set[int]]) -> None:
        self._pages, self._root, self._has_rowids, self._closed = pages, root, has_rowids, closed
        self.entered: dict[int, list[int]] = {}
        """The pages that were entered, with their children."""
        self.left: dict[int, set[int]] = defaultdict(set)
        """The pages that were not entered, by height."""
        self.parts = self.enter(root, pages.height(root))

    def enter(self, number: int, height: int, *, wholly: bool = False) -> list[Part]:
        has_rowids, cells, children = self._pages.page(number)
        require(has_rowids == self._has_rowids and bool(children) == bool(height) and number not in self.entered)
        require(cells or (number == self._root and not height))
        self.entered[number] = children
        if not children:
            return [*cells]
        parts: list[Part] = [0] * (len(children) + len(cells))
        parts[::2], parts[1::2] = children, cells
        distinct = set(children)
        closed = set() if wholly else self._closed(distinct, height - 1)
        require(len(distinct) == len(children) and self.left[height - 1].isdisjoint(closed))
        self.left[height - 1] |= closed
        for place in sorted(map(children.index, distinct - closed), reverse=True):
            parts[2 * place : 2 * place + 1] = self.enter(children[place], height - 1, wholly=wholly)
        return parts


class TreeChange:
    """`dirty` has the old tree's pages that differ, and all above them. A table with rowids needs no `in_order`."""

    def __init__(self, old: Pages, new: Pages, root: int, dirty: Set[int], in_order: InOrder | None) -> None:
        self._new, self._in_order, has_rowids = new, in_order, in_order is None
        before = _Walk(old, root, has_rowids, lambda pages, height: pages - dirty)
        after = _Walk(new, root, has_rowids, lambda pages, height: pages & before.left[height])
        for left, right in set(pairwise(after.parts)).difference(pairwise(before.parts)):
            require(self._may_follow(self._cell(left, -1), self._cell(right, 0)))
        old_parts, new_parts = set(before.parts), set(after.parts)
        for height, pages in list(before.left.items()):
            for number in pages - after.left[height]:  # SQLite frees a page without writing to it.
                old_parts.update(before.enter(number, height, wholly=True))
        self.children = after.entered
        self.old_pages, self.new_pages = list(before.entered), list(after.entered)
        """The pages that were looked at. The rest are the same in both trees."""
        self.removed = _entries(old, old_parts - new_parts, has_rowids, self.old_pages)
        self.added = _entries(new, new_parts - old_parts, has_rowids, self.new_pages)

    def _cell(self, part: Part, side: int) -> Cell:
        return self._new.edge(part, side) if isinstance(part, int) else part

    def _may_follow(self, left: Cell, right: Cell) -> bool:
        if not self._in_order:  # A divider may equal the rowid before it.
            return (rowid_of(left), isinstance(left, tuple)) < (rowid_of(right), isinstance(right, tuple))
        assert isinstance(left, bytes) and isinstance(right, bytes)
        return self._in_order(self._new.entry(left, False)[1], self._new.entry(right, False)[1])


def _entries(pages: Pages, parts: set[Part], has_rowids: bool, used: list[int]) -> list[tuple[int, bytes]]:
    found = []
    for rowid, record, chain in (pages.entry(part, has_rowids) for part in parts if isinstance(part, bytes)):
        found.append((rowid, record))
        used += chain
    return found
