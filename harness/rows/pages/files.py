"""Which tables of a sound database file plainly keep all of their rows in a later one."""

import os
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from harness.rows.pages.cursor import Cursor
from harness.rows.pages.format import Unproven, require

_CHUNK = 1 << 18  # Two of these stay in the processor's cache.
_SHARE_MAX = 1 / 32  # Where more of the pages differ, SQLite compares the rows sooner.


class _File:
    def __init__(self, file: FileIO) -> None:
        self._file, self.size = file, os.fstat(file.fileno()).st_size

    def read(self, offset: int, length: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(length)

    def fill(self, offset: int, buffer: bytearray) -> None:
        self._file.seek(offset)
        wanted = min(len(buffer), self.size - offset)
        require(self._file.readinto(buffer) == wanted)
        del buffer[wanted:]


def lossless_tables(before: Path, after: Path) -> set[str]:
    with suppress(Unproven, OSError), before.open("rb", buffering=0) as old, after.open("rb", buffering=0) as new:
        cursor = Cursor(first := _File(old))
        return cursor.lossless_tables(later := _File(new), _differing_pages(first, later, cursor.page_size))
    return set()


def _differing_pages(old: _File, new: _File, page_size: int) -> Iterator[int]:
    allowed = old.size // page_size * _SHARE_MAX
    # A new buffer for each read would cost more in page faults than the reading does.
    ours, theirs = bytearray(_CHUNK), bytearray(_CHUNK)
    for start in range(0, old.size, _CHUNK):
        old.fill(start, ours)
        new.fill(start, theirs)
        for at in () if ours == theirs else range(0, len(ours), page_size):
            if ours[at : at + page_size] != theirs[at : at + page_size]:
                require((allowed := allowed - 1) >= 0)
                yield (start + at) // page_size + 1
