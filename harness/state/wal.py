"""Reads a WAL, as in https://sqlite.org/fileformat2.html#walformat."""

import struct
from typing import NamedTuple

from harness.rows.pages.format import PageSource

HEADER_SIZE = 32
_HEADER = struct.Struct(">III4x8sII")
_FRAME_HEADER = struct.Struct(">II8sII")
# The magic number gives the byte order in which the checksums read their input.
_WORD_PAIRS = {0x377F0682: struct.Struct("<II"), 0x377F0683: struct.Struct(">II")}
_PAGE_SIZES = {2**power for power in range(9, 17)}


class Frame(NamedTuple):
    page: int
    size_after_commit: int
    """The pages that the database has after this frame if it ends a commit, and otherwise 0."""
    salt: bytes
    sums: tuple[int, int]


class Wal:
    """Frames are counted from 0. A WAL whose header is not valid has none."""

    def __init__(self, source: PageSource) -> None:
        self._source, header = source, source.read(0, HEADER_SIZE).ljust(HEADER_SIZE, b"\0")
        self._magic, self.version, self.page_size, self.salt, first, second = _HEADER.unpack(header)
        self._sums = first, second
        self._frame_size: int = _FRAME_HEADER.size + self.page_size
        is_known = self._magic in _WORD_PAIRS and self.page_size in _PAGE_SIZES
        is_valid = is_known and self._checksum(header[:24], (0, 0)) == self._sums
        self.frame_count = self.frames_within(source.size) if is_valid else 0

    def frames_within(self, length: int) -> int:
        return max(length - HEADER_SIZE, 0) // self._frame_size

    def offset(self, number: int) -> int:
        return HEADER_SIZE + number * self._frame_size

    def frame(self, number: int) -> Frame:
        header = self._source.read(self.offset(number), _FRAME_HEADER.size)
        page, size, salt, first, second = _FRAME_HEADER.unpack(header)
        return Frame(page, size, salt, (first, second))

    def page_in(self, number: int) -> bytes:
        return self._source.read(self.offset(number) + _FRAME_HEADER.size, self.page_size)

    def is_current(self, frame: Frame) -> bool:
        """Whether the frame was written since the WAL was last restarted.

        SQLite stops reading at the first that was not.
        """
        return frame.salt == self.salt and frame.page != 0

    def is_whole(self, number: int) -> bool:
        """Whether the frame's checksum is right. It continues from the checksum of the frame before."""
        sums = self.frame(number - 1).sums if number else self._sums
        data = self._source.read(self.offset(number), 8) + self.page_in(number)
        return self._checksum(data, sums) == self.frame(number).sums

    def end_of_last_commit(self, count: int) -> int:
        """Of the first `count` frames, returns how many there are up to the last one that ends a commit."""
        while count and not self.frame(count - 1).size_after_commit:
            count -= 1
        return count

    def _checksum(self, data: bytes, sums: tuple[int, int]) -> tuple[int, int]:
        first, second = sums
        for even, odd in _WORD_PAIRS[self._magic].iter_unpack(data):
            first = (first + even + second) & 0xFFFFFFFF
            second += odd + first
        return first, second & 0xFFFFFFFF
