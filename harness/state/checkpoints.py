"""Tells from a live database's files whether a checkpoint has moved the WAL's pages into the main file."""

import os
import struct
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile
from pathlib import Path

from harness.backends import backend
from harness.rows.pages.format import FileSource
from harness.state.sidecars import sidecar
from harness.state.wal import HEADER_SIZE, Frame, Wal

_INDEX_HEADER = struct.Struct("=16xI12x8s8x")
# Every connection to the index keeps a shared lock on this byte of it.
_CONNECTED_BYTE = 128

Pages = dict[int, tuple[int, bytes]]
"""By offset in the main file: the page's size, and a digest of what the main file has there."""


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
