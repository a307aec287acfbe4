"""Finds the tables of a sound database file that provably keep all of their rows in a later one."""

import os
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path

from harness.rows.pages.cursor import Cursor
from harness.rows.pages.format import FileSource, Unproven, require

_CHUNK = 1 << 18  # Two chunks of this size stay in the processor's cache.
_SHARE_MAX = 1 / 32  # If more of the pages differ, it is quicker to have SQLite compare the rows.


def lossless_tables(before: Path, after: Path) -> set[str]:
    with suppress(Unproven, OSError), before.open("rb", buffering=0) as old, after.open("rb", buffering=0) as new:
        cursor = Cursor(FileSource(old))
        return cursor.lossless_tables(FileSource(new), _differing_pages(old, new, cursor.page_size))
    return set()


def _differing_pages(old: FileIO, new: FileIO, page_size: int) -> Iterator[int]:
    size = old.seek(0, os.SEEK_END)
    allowed = size // page_size * _SHARE_MAX
    # A new buffer for each read would cost more in page faults than the reading does.
    ours, theirs = bytearray(_CHUNK), bytearray(_CHUNK)
    for start in range(0, size, _CHUNK):
        for file, buffer in ((old, ours), (new, theirs)):
            del buffer[size - start :]
            file.seek(start)
            require(file.readinto(buffer) == len(buffer))
        for at in () if ours == theirs else range(0, len(ours), page_size):
            if ours[at : at + page_size] != theirs[at : at + page_size]:
                require((allowed := allowed - 1) >= 0)
                yield (start + at) // page_size + 1
