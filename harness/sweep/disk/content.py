"""A file's bytes as a map of blocks, so that holes cost nothing and thousands of states share what they can."""

import errno
import os
from collections.abc import Iterator
from functools import cached_property

BLOCK = 4096
_ZEROS = bytes(BLOCK)
_BLOCKS_AT_ONCE = 256


class Content:
    """Never changed once made. Every stored block is whole, and a block of zeros is not stored."""

    def __init__(self, size: int = 0, blocks: dict[int, bytes] | None = None) -> None:
        self.size = size
        self.blocks = blocks or {}

    def __eq__(self, other: object) -> bool:
        return self is other or (isinstance(other, Content) and self.size == other.size and self.blocks == other.blocks)

    def __hash__(self) -> int:
        return self._digest

    def __reduce__(self) -> tuple[object, ...]:
        return Content, (self.size, self.blocks)  # Hashes differ from one interpreter to the next.

    def __bytes__(self) -> bytes:
        return self.read(0, self.size)

    @cached_property
    def _digest(self) -> int:
        return hash((self.size, frozenset(self.blocks.items())))

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        first, inside = divmod(offset, BLOCK)
        if offset <= end <= (first + 1) * BLOCK:
            return self.blocks.get(first, _ZEROS)[inside : inside + end - offset]
        whole = b"".join([self.blocks.get(index, _ZEROS) for index in range(first, -(-end // BLOCK))])
        return whole[inside : max(end - first * BLOCK, 0)]

    def cut(self, size: int) -> "Content":
        draft = Draft(self)
        draft.resize(size)
        return Content(size, draft.blocks)

    def starts_with(self, other: "Content") -> bool:
        return other.size <= self.size and self.cut(other.size) == other

    def differing_blocks(self, other: "Content") -> list[int]:
        return sorted({index for index, _ in self.blocks.items() ^ other.blocks.items()})

    def save(self, path: str) -> None:
        """Holes stay holes. The path must be free, so that no link is ever written through."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            for first, count in stretches(sorted(self.blocks), _BLOCKS_AT_ONCE):
                blocks = list(map(self.blocks.__getitem__, range(first, first + count)))
                if os.pwritev(descriptor, blocks, first * BLOCK) < count * BLOCK:
                    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), path)
            os.ftruncate(descriptor, self.size)
        finally:
            os.close(descriptor)


def stretches(indexes: list[int], longest: int) -> Iterator[tuple[int, int]]:
    """The first index and the count of each run of consecutive ones."""
    if indexes and indexes[-1] - indexes[0] == len(indexes) - 1:  # Most files have no hole.
        yield from ((first, min(longest, indexes[-1] + 1 - first)) for first in indexes[::longest])
        return
    start = 0
    for end in range(1, len(indexes) + 1):
        if end == len(indexes) or indexes[end] != indexes[end - 1] + 1 or end - start == longest:
            yield indexes[start], end - start
            start = end


class Draft:
    """A content that is being changed."""

    def __init__(self, start: Content) -> None:
        self.size = start.size
        self.blocks = start.blocks.copy()

    def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            index, inside = divmod(offset + done, BLOCK)
            block = data[done : done + BLOCK - inside]
            done += len(block)
            if len(block) < BLOCK:
                old = self.blocks.get(index, _ZEROS)
                block = old[:inside] + block + old[inside + len(block) :]
            if block == _ZEROS:
                self.blocks.pop(index, None)
            else:
                self.blocks[index] = block
        if data:
            self.size = max(self.size, offset + done)

    def resize(self, size: int) -> None:
        if size < self.size:
            self.write(size, _ZEROS[: -size % BLOCK])
            self.blocks = {index: block for index, block in self.blocks.items() if index * BLOCK < size}
        self.size = size

    def freeze(self) -> Content:
        return Content(self.size, self.blocks.copy())


EMPTY = Content()


def content_of(data: bytes) -> Content:
    draft = Draft(EMPTY)
    draft.write(0, data)
    return Content(draft.size, draft.blocks)


def load(source: str | int) -> Content:
    """From a path or a descriptor. Skips holes, so a sparse file of any size is cheap."""
    draft = Draft(EMPTY)
    descriptor = os.dup(source) if isinstance(source, int) else os.open(source, os.O_RDONLY)
    try:
        size, offset = os.fstat(descriptor).st_size, 0
        while offset < size:
            offset = os.lseek(descriptor, offset, os.SEEK_DATA)
            data = os.pread(descriptor, _BLOCKS_AT_ONCE * BLOCK, offset)
            draft.write(offset, data)
            offset = offset + len(data) if data else size
    except OSError as error:
        if error.errno != errno.ENXIO:  # Only a hole is left.
            raise
    finally:
        os.close(descriptor)
    draft.resize(size)
    return Content(size, draft.blocks)
