"""Reads the disk writes that QEMU's `blklogwrites` has logged, and works out what a power cut may leave of them."""

import struct
from collections.abc import Container, Iterator
from random import Random
from typing import BinaryIO, NamedTuple

from harness.state.content import BLOCK

SECTOR = 512
DISK_BYTES = 1 << 30
MARK_OFFSET = DISK_BYTES
"""This lies just past the file system. A write there marks an event's place among the disk's writes."""
_ENTRY = struct.Struct("<QQQ")
_FLUSH = 1


class Piece(NamedTuple):
    """The part of a write that lies in one block, which reaches the disk whole or not at all."""

    offset: int
    data: bytes
    marks: int
    """How many marks came before it."""


class Epoch(NamedTuple):
    """The writes between two flushes. Until the second, the disk may hold any of them and lack the others."""

    pieces: list[Piece]
    first_marks: int
    last_marks: int

    def partial(self, file_blocks: Container[bytes], limit: int, random: Random) -> list[list[Piece]]:
        """Returns subsets of the writes: each prefix, each suffix, and all but each one, up to the limit.

        A file system's own records count only if they are whole, so all that is not file data is kept or lost together.
        """
        data = {piece.offset for piece in self.pieces if piece.data in file_blocks}
        units = [at if piece.offset in data else -1 for at, piece in enumerate(self.pieces)]
        order = list(dict.fromkeys(units))
        count = len(order)
        gaps = {gap for at in range(count) for gap in ((at, count), (0, at), (at, at + 1))} - {(0, count), (0, 0)}
        missing = [set(order[start:end]) for start, end in sorted(random.sample(sorted(gaps), min(limit, len(gaps))))]
        return [[piece for piece, unit in zip(self.pieces, units, strict=True) if unit not in each] for each in missing]


def read_epochs(log: BinaryIO) -> Iterator[Epoch]:
    """Yields the epochs from the log's present position to its end."""
    pieces: list[Piece] = []
    first_marks = marks = 0
    while head := log.read(SECTOR):
        sector, sectors, flags = _ENTRY.unpack_from(head)
        offset, data = sector * SECTOR, log.read(sectors * SECTOR)
        if flags & _FLUSH and pieces:
            yield Epoch(pieces, first_marks, marks)
            pieces, first_marks = [], marks
        elif offset == MARK_OFFSET:
            marks += 1
        elif data:
            starts = [0, *range(BLOCK - offset % BLOCK, len(data), BLOCK)]
            pieces += [Piece(offset + at, data[at : at + BLOCK - (offset + at) % BLOCK], marks) for at in starts]
    yield Epoch(pieces, first_marks, marks)
