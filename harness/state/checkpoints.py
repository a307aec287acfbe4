"""Tells from a live database's files whether a checkpoint has moved the WAL's pages into the main file."""

import os
import struct
from contextlib import suppress
from hashlib import blake2b
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.rows.pages.format import FileSource
from harness.state.sidecars import sidecar
from harness.state.wal import HEADER_SIZE, Frame, Wal

_INDEX_HEADER, _BACKFILLED = struct.Struct("=16xI12x8s8x"), struct.Struct("=I")
# Every connection to the index keeps a shared lock on this byte of it.
_CONNECTED_BYTE = 128


class WalBacklog(NamedTuple):
    """What a checkpoint has to merge."""

    pages: dict[int, tuple[int, bytes]]
    """By offset in the main file: the page's size, and a digest of what the main file has there."""
    salt: bytes = b""
    frames: int = 0


class _Index(NamedTuple):
    """The `-shm` file's counts of frames."""

    committed: int
    backfilled: int


def wal_size(database: Path) -> int:
    try:
        return os.stat(sidecar(database, "-wal")).st_size
    except OSError:
        return 0


def backlog_of(database: Path) -> WalBacklog:
    """Returns the pages whose newest committed version is in the WAL and not in the main file."""
    if wal_size(database) < HEADER_SIZE or not database.is_file():
        return WalBacklog({})
    with open(sidecar(database, "-wal"), "rb", buffering=0) as wal_file, database.open("rb", buffering=0) as main_file:
        wal, main, pages = Wal(FileSource(wal_file)), FileSource(main_file), {}
        frames = _committed_frames(wal, _index(database, wal.salt))
        for page, number in {frame.page: number for number, frame in enumerate(frames)}.items():
            offset = (page - 1) * wal.page_size
            old = main.read(offset, wal.page_size)
            if page <= frames[-1].size_after_commit and old != wal.page_in(number):
                pages[offset] = wal.page_size, _digest(old)
        return WalBacklog(pages, wal.salt, len(frames))


def _committed_frames(wal: Wal, index: _Index | None) -> list[Frame]:
    numbers = range(wal.frame_count)[: index.committed if index else None]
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


def _index(database: Path, salt: bytes) -> _Index | None:
    """Returns None if nobody is connected, since the index would then be rebuilt."""
    with suppress(OSError), open(sidecar(database, "-shm"), "rb") as index:
        is_connected = backend().has_read_lock(index, _CONNECTED_BYTE)
        header, twin = index.read(_INDEX_HEADER.size), index.read(_INDEX_HEADER.size)
        backfilled = index.read(_BACKFILLED.size)
        if is_connected and header == twin and len(backfilled) == _BACKFILLED.size:
            frames, index_salt = _INDEX_HEADER.unpack(header)
            return _Index(frames, *_BACKFILLED.unpack(backfilled)) if index_salt == salt else None
    return None


def count_unmerged(database: Path, backlog: WalBacklog) -> int:
    """Counts the pages that are still unchanged.

    A checkpoint writes only the newest version, so any change is a merge.
    """
    if not database.is_file():
        return len(backlog.pages)
    with database.open("rb", buffering=0) as file:
        main = FileSource(file)
        same = {at for at, (size, digest) in backlog.pages.items() if _digest(main.read(at, size)) == digest}
    return len(same - _superseded(database, backlog)) if same else 0


def _superseded(database: Path, backlog: WalBacklog) -> set[int]:
    """A checkpoint that has got past the whole backlog has rightly skipped the pages that a later commit rewrote."""
    index = _index(database, backlog.salt)
    if not index or index.backfilled < backlog.frames or wal_size(database) < HEADER_SIZE:
        return set()
    with open(sidecar(database, "-wal"), "rb", buffering=0) as file:
        wal = Wal(FileSource(file))
        return {(frame.page - 1) * wal.page_size for frame in _committed_frames(wal, index)[backlog.frames :]}


def _digest(page: bytes) -> bytes:
    return blake2b(page, digest_size=8).digest()
