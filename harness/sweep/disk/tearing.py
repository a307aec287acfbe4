"""Describes how much of one write is on the disk: which of its blocks, and how far the file grew."""

from collections.abc import Iterator
from itertools import combinations, pairwise
from typing import NamedTuple

from harness.state.content import BLOCK
from harness.sweep.disk.recording import Write
from harness.sweep.disk.replay import Tear

_CUTS_MAX = 6  # A long write is torn at its first and last block boundaries, and at a few between.
_SHORT_BLOCKS = 3  # A write of at most this many blocks is torn in every possible way.


def blocks_of(start: int, end: int) -> range:
    return range(start // BLOCK, (end - 1) // BLOCK + 1)


def block_cuts(start: int, end: int) -> list[int]:
    cuts = range(start - start % BLOCK + BLOCK, end, BLOCK)
    if len(cuts) <= _CUTS_MAX:
        return list(cuts)
    return [cuts[(len(cuts) - 1) * part // (_CUTS_MAX - 1)] for part in range(_CUTS_MAX)]


def pieces(start: int, cuts: list[int], end: int) -> list[Tear]:
    """Returns the tears that lose everything after a cut, and those that lose one piece between two cuts."""
    return [Tear(cut, end) for cut in cuts] + [Tear(*piece) for piece in pairwise([start, *cuts])]


class PersistedWrite(NamedTuple):
    """The part of a write that reached the disk.

    It says the same as a `Tear`, in a form that is easier to compute with.
    """

    start: int
    end: int
    missing: frozenset[int]
    """The blocks that did not reach the disk."""
    reach: int
    """Nothing from this offset on reached the disk."""
    zeros: bool = False
    """Whether the file grew to `reach` even if the last block before it is missing."""

    @classmethod
    def whole(cls, step: Write) -> "PersistedWrite":
        end = step.offset + len(step.data)
        return cls(step.offset, end, frozenset(), end)

    def less(self, tear: Tear | None) -> "PersistedWrite":
        if tear is None:
            return self._replace(reach=self.start)
        if tear.end == self.end and tear.fill == "nothing" and not tear.landed:
            return self._replace(reach=tear.start)
        reach = tear.cut or self.end
        missing = frozenset(blocks_of(tear.start, min(tear.end, reach))).difference(tear.landed)
        return PersistedWrite(self.start, self.end, missing, reach, tear.fill == "zeros")

    def settled(self, size_before: int) -> "PersistedWrite":
        """Returns the canonical form, so that two which leave the same bytes are equal."""
        reach = self.reach
        if not self.zeros or reach <= size_before:
            while reach > self.start and (reach - 1) // BLOCK in self.missing:
                reach = (reach - 1) // BLOCK * BLOCK
        if reach <= self.start:
            return PersistedWrite(self.start, self.end, frozenset(), self.start)
        missing = frozenset(block for block in self.missing if block * BLOCK < reach)
        return PersistedWrite(self.start, self.end, missing, reach, (reach - 1) // BLOCK in missing)

    @property
    def is_whole(self) -> bool:
        return not self.missing and self.reach == self.end

    def tear(self) -> Tear | None:
        """Returns it as a `Tear`, or None if all is lost. It must be `settled`, and must not be whole."""
        if not self.missing:
            return Tear(self.reach, self.end) if self.reach > self.start else None
        first = max(self.start, min(self.missing) * BLOCK)
        last = self.end if self.reach < self.end else min(self.end, (max(self.missing) + 1) * BLOCK)
        landed = tuple(block for block in blocks_of(first, min(last, self.reach)) if block not in self.missing)
        return Tear(first, last, "zeros" if self.zeros else "nothing", landed, self.reach if self.reach < last else 0)

    def partial(self, size_before: int) -> Iterator["PersistedWrite"]:
        """Yields the ways in which only part of the write can reach the disk. Some of them may be equal."""
        blocks, cuts = blocks_of(self.start, self.end), block_cuts(self.start, self.end)
        sizes = [*cuts, self.end]
        if self.start < size_before < self.end:
            sizes.insert(0, size_before)
        if len(blocks) <= _SHORT_BLOCKS:
            subsets = [frozenset(each) for count in range(len(blocks) + 1) for each in combinations(blocks, count)]
            yield from (
                PersistedWrite(self.start, self.end, missing, size, True) for size in sizes for missing in subsets
            )
            return
        yield from map(self.less, pieces(self.start, cuts, self.end))
        yield from (self.less(Tear(cut, self.end, "zeros")) for cut in (self.start, *cuts))
        yield PersistedWrite(self.start, self.end, frozenset(blocks[:1]), cuts[0], True)
        yield self._replace(reach=sizes[0])
