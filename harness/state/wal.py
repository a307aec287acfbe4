"""Reads a WAL, as in https://sqlite.org/fileformat2.html#walformat, and tells whether a checkpoint moved its pages."""

import os
import struct
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.rows.pages.format import FileSource, PageSource
from harness.state.sidecars import sidecar

HEADER_SIZE = 32
_HEADER = struct.Struct(">III4x8sII")
_FRAME_HEADER = struct.Struct(">II8sII")
_INDEX_HEADER = struct.Struct("=16xI12x8s8x")
# The magic number gives the byte order in which the checksums read their input.
_WORD_PAIRS = {0x377F0682: struct.Struct("<II"), 0x377F0683: struct.Struct(">II")}
_PAGE_SIZES = {2**power for power in range(9, 17)}
# Every connection to the index keeps a shared lock on this byte of it.
_CONNECTED_BYTE = 128

Pages = dict[int, tuple[int, bytes]]
"""By offset in the main file: the page's size, and a digest of what the main file has there."""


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


def wal_size(database: Path) -> int:
    try:
        return os.stat(sidecar(database, "-wal")).st_size
    except OSError:
        return 0


def pages_to_merge(database: Path) -> Pages:
    """Returns the pages whose newest committed version is in the WAL and not in the main file."""
    if wal_size(database) < HEADER_SIZE or not database.is_file():
        return {}
    with open(sidecar(database, "-wal"), "rb", buffering=0) as wal_file, database.open("rb", buffering=0) as main_file:
        wal, main, pages = Wal(FileSource(wal_file)), FileSource(main_file), {}
        frames = _committed_frames(database, wal)
        for page, number in {frame.page: number for number, frame in enumerate(frames)}.items():
            offset = (page - 1) * wal.page_size
            old = main.read(offset, wal.page_size)
            if page <= frames[-1].size_after_commit and old != wal.page_in(number):
                pages[offset] = wal.page_size, _digest(old)
        return pages


def _committed_frames(database: Path, wal: Wal) -> list[Frame]:
    numbers = range(wal.frame_count)[: _frames_in_index(database, wal.salt)]
    frames = list(takewhile(wal.is_current, map(wal.frame, numbers)))
    # A killed or failed writer spoils only the end, and summing every page would take seconds.
    # So this goes back from the end until one transaction is whole.
    end = wal.end_of_last_commit(len(frames))
    while end:
        start = wal.end_of_last_commit(end - 1)
        if all(map(wal.is_whole, range(start, end))):
            break
        end = start
    return frames[:end]


def _frames_in_index(database: Path, salt: bytes) -> int | None:
    """Returns the `-shm` index's count of committed frames, or None if nobody is connected and it would be rebuilt."""
    with suppress(OSError), open(sidecar(database, "-shm"), "rb") as index:
        is_connected = backend().has_read_lock(index, _CONNECTED_BYTE)
        header, twin = index.read(_INDEX_HEADER.size), index.read(_INDEX_HEADER.size)
        if is_connected and header == twin and len(header) == _INDEX_HEADER.size:
            frames, index_salt = _INDEX_HEADER.unpack(header)
            return int(frames) if index_salt == salt else None
    return None


def count_unmerged(database: Path, pages: Pages) -> int:
    """Counts the pages that are still unchanged.

    A checkpoint writes only the newest version, so any change is a merge.
    """
    if not database.is_file():
        return len(pages)
    with database.open("rb", buffering=0) as file:
        main = FileSource(file)
        return sum(_digest(main.read(offset, size)) == digest for offset, (size, digest) in pages.items())


def _digest(page: bytes) -> bytes:
    return blake2b(page, digest_size=8).digest()
