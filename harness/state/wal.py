"""Reads a WAL's frames, to tell whether a checkpoint really moved its pages."""

import os
import struct
from array import array
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend

HEADER = struct.Struct(">I4xI4x8sII")
FRAME = struct.Struct(">II8sII")
_INDEX_HEADER = struct.Struct("=16xI12x8s8x")
WORD_PAIRS = {0x377F0682: struct.Struct("<II"), 0x377F0683: struct.Struct(">II")}
"""The magic number gives the byte order in which the checksums read their input."""
_PAGE_SIZES = {2**power for power in range(9, 17)}
# Every connection to the index keeps a shared lock on this byte of it.
_CONNECTED_BYTE = 128

Pages = dict[int, tuple[int, bytes]]
"""By offset in the main file: the page's size, and a digest of what the main file has there."""


class _Frame(NamedTuple):
    page: int
    size_after_commit: int
    offset: int
    sums_before: tuple[int, int]
    sums: tuple[int, int]


def sidecar(database: Path, suffix: str) -> str:
    """SQLite follows a link, and keeps its other files beside the real one."""
    return f"{(database.resolve() if os.path.islink(database) else database).as_posix()}{suffix}"


def _read_at(descriptor: int, size: int, offset: int) -> bytes:
    os.lseek(descriptor, offset, os.SEEK_SET)
    return os.read(descriptor, size)


def wal_size(database: Path) -> int:
    try:
        return os.stat(sidecar(database, "-wal")).st_size
    except OSError:
        return 0


def pages_to_merge(database: Path) -> Pages:
    """The pages whose newest committed version is in the WAL and not in the main file."""
    if wal_size(database) < HEADER.size or not database.is_file():
        return {}
    with open(sidecar(database, "-wal"), "rb") as wal, database.open("rb") as main:
        page_size, frames = _committed_frames(database, wal.fileno())
        pages = {}
        for page, offset in {frame.page: frame.offset for frame in frames}.items():
            if page <= frames[-1].size_after_commit:
                old = _read_at(main.fileno(), page_size, (page - 1) * page_size)
                if old != _read_at(wal.fileno(), page_size, offset + FRAME.size):
                    pages[(page - 1) * page_size] = page_size, blake2b(old, digest_size=8).digest()
        return pages


def _committed_frames(database: Path, wal: int) -> tuple[int, list[_Frame]]:
    header = _read_at(wal, HEADER.size, 0)
    magic, page_size, salt, first, second = HEADER.unpack(header)
    words, sums = WORD_PAIRS.get(magic), (first, second)
    if not words or page_size not in _PAGE_SIZES or checksum(words, header[:24], (0, 0)) != sums:
        return 0, []
    frames: list[_Frame] = []
    step = FRAME.size + page_size
    for offset in range(HEADER.size, os.fstat(wal).st_size - step + 1, step)[: _frames_in_index(database, salt)]:
        page, size_after_commit, frame_salt, first, second = FRAME.unpack(_read_at(wal, FRAME.size, offset))
        if frame_salt != salt or not page:
            break  # The rest is left from before the WAL was last restarted.
        frames.append(_Frame(page, size_after_commit, offset, sums, (first, second)))
        sums = first, second

    def is_whole(frame: _Frame) -> bool:
        data = _read_at(wal, step, frame.offset)
        return frame_checksum(words, data, frame.sums_before) == frame.sums

    # A killed or failed writer spoils only the end, and summing every page would take seconds.
    # So go back from the end until one transaction is whole.
    end = 0
    for index in reversed(range(len(frames))):
        if frames[index].size_after_commit:
            if end:
                break
            end = index + 1
        if end and not is_whole(frames[index]):
            end = 0
    return page_size, frames[:end]


def checksum(words: struct.Struct, data: bytes, sums: tuple[int, int]) -> tuple[int, int]:
    first, second = sums
    for even, odd in words.iter_unpack(data):
        first = (first + even + second) & 0xFFFFFFFF
        second = (second + odd + first) & 0xFFFFFFFF
    return first, second


def frame_checksum(words: struct.Struct, frame: bytes, sums: tuple[int, int]) -> tuple[int, int]:
    """Several times as fast as `checksum`: the sums are linear, so a page can be folded in half again and again.

    Each pair of words is a 64-bit lane of two long integers. The earlier half is carried past the later, and added.
    """
    first, second = checksum(words, frame[:8], sums)
    page = array("I", frame[FRAME.size :])
    if words.format[0] == ">":
        page.byteswap()
    lanes, whole = len(page) // 2, int.from_bytes(page, "little")
    mask = _low_words(lanes)
    firsts = (whole + first + second & 0xFFFFFFFF) | (whole & mask) >> 64 << 64
    seconds = firsts + (whole >> 32 & mask) + second & mask
    while lanes := lanes // 2:
        mask, (a, b, c), shift = _low_words(lanes), _carry(lanes), 64 * lanes
        early, late = firsts & mask, seconds & mask
        firsts = (a * early & mask) + (b * late & mask) + (firsts >> shift) & mask
        seconds = (b * early & mask) + (c * late & mask) + (seconds >> shift) & mask
    return firsts, seconds


@cache
def _low_words(lanes: int) -> int:
    return int.from_bytes(b"\xff\xff\xff\xff\0\0\0\0" * lanes, "little")


@cache
def _carry(pairs: int) -> tuple[int, int, int]:
    """The symmetric matrix by which that many pairs of zeros change the sums."""
    words, zeros = struct.Struct("II"), bytes(8 * pairs)
    return (*checksum(words, zeros, (1, 0)), checksum(words, zeros, (0, 1))[1])


def _frames_in_index(database: Path, salt: bytes) -> int | None:
    """While anyone is connected, a commit counts only once it is in the index. Otherwise the index is rebuilt."""
    with suppress(OSError), open(sidecar(database, "-shm"), "rb") as index:
        is_connected = backend().has_read_lock(index, _CONNECTED_BYTE)
        header, twin = index.read(_INDEX_HEADER.size), index.read(_INDEX_HEADER.size)
        if is_connected and header == twin and len(header) == _INDEX_HEADER.size:
            frames, index_salt = _INDEX_HEADER.unpack(header)
            return int(frames) if index_salt == salt else None
    return None


def count_unmerged(database: Path, pages: Pages) -> int:
    """A page that has changed at all was merged, since a checkpoint writes only a page's newest version."""
    if not database.is_file():
        return len(pages)
    with database.open("rb") as main:
        return sum(
            blake2b(_read_at(main.fileno(), size, offset), digest_size=8).digest() == digest
            for offset, (size, digest) in pages.items()
        )
