"""What SQLite's recovery makes of one state of a database after another, worked out from what differs between them."""

import struct
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from harness.rows.pages.format import HEADER_SIZE, Unproven, page_size_in, require
from harness.state import wal
from harness.state.content import BLOCK, EMPTY, Content, ContentDraft

Files = tuple[Content | None, Content | None, Content | None]
"""A database, its WAL and its journal."""

_WAL_VERSION, _IN_WAL_MODE = (3007000).to_bytes(4), b"\2\2"
_FORMAT_SIZE = 24  # SQLite may take this much of the header from the main file, before it looks at the others.
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_JOURNAL_HEADER = struct.Struct(">8sIIIII")
_TO_THE_END, _LOCK_BYTE = 0xFFFFFFFF, 1 << 30


def pages_in(blocks: Iterable[int], page_size: int) -> set[int]:
    return {n + 1 for b in blocks for n in range(b * BLOCK // page_size, ((b + 1) * BLOCK - 1) // page_size + 1)}


class _Frame(NamedTuple):
    page: int
    sums: tuple[int, int]


class _Log:
    """A WAL's valid frames. Only those from the first changed block on are read again."""

    def __init__(self, page_size: int) -> None:
        self._page_size, self._step = page_size, wal.FRAME.size + page_size
        self._content = EMPTY
        self._frames: list[_Frame] = []
        self._commits: list[tuple[int, int]] = []
        """How many frames each takes in, and the pages that the database then has."""
        self._versions: dict[int, list[int]] = defaultdict(list)
        """For each page, its committed frames."""
        self._committed = 0

    @property
    def page_count(self) -> int:
        return self._commits[-1][1] if self._commits else 0

    def page(self, number: int) -> bytes | None:
        frames = self._versions.get(number)
        return self._content.read(self._offset(frames[-1]) + wal.FRAME.size, self._page_size) if frames else None

    def _offset(self, frame: int) -> int:
        return wal.HEADER.size + frame * self._step

    def move_to(self, content: Content) -> set[int]:
        """Returns the pages that may now read otherwise."""
        old, self._content, changed = self._content, content, set()
        same = min(old.size, content.size)
        for block in old.differing_blocks(content)[:1]:
            start = block * BLOCK
            if start < same:
                bits = int.from_bytes(old.block(block)) ^ int.from_bytes(content.block(block))
                same = min(same, start + BLOCK - (bits.bit_length() + 7) // 8)
        kept = max(same - wal.HEADER.size, 0) // self._step
        del self._commits[bisect_right(self._commits, kept, key=lambda commit: commit[0]) :]
        while self._committed > (self._commits[-1][0] if self._commits else 0):
            self._committed -= 1
            changed.add(page := self._frames[self._committed].page)
            self._versions[page].pop()
        del self._frames[kept:]
        self._read_on()
        while self._commits and self._committed < self._commits[-1][0]:
            changed.add(page := self._frames[self._committed].page)
            self._versions[page].append(self._committed)
            self._committed += 1
        return changed

    def _read_on(self) -> None:
        content, frames = self._content, self._frames
        if self._offset(len(frames) + 1) > content.size:
            return
        header = content.read(0, wal.HEADER.size)
        magic, page_size, salt, *first_sums = wal.HEADER.unpack(header)
        if magic not in wal.WORD_PAIRS:
            return
        words = wal.WORD_PAIRS[magic]
        sums = frames[-1].sums if frames else wal.checksum(words, header[:24], (0, 0))
        if not frames and list(sums) != first_sums:
            return
        while self._offset(len(frames) + 1) <= content.size and page_size == self._page_size:
            data = content.read(self._offset(len(frames)), self._step)
            page, page_count, own_salt, *own_sums = wal.FRAME.unpack_from(data)
            if own_salt != salt or not page:
                return
            if list(sums := wal.frame_checksum(words, data, sums)) != own_sums:
                return
            frames.append(_Frame(page, sums))
            self._commits += [(len(frames), page_count)] * bool(page_count)


class _Journal:
    """The pages that a rollback journal puts back. One that SQLite would stop reading half-way is `Unproven`."""

    def __init__(self, content: Content, page_size: int) -> None:
        self.content, self._page_size = content, page_size
        self.offsets: dict[int, int] = {}
        self.page_count = 0
        if content is EMPTY:
            return
        # A commit to several databases ends its journals so.
        require(content.size >= 512 and content.read(content.size - 8, 8) != _JOURNAL_MAGIC)
        magic, _, _, self.page_count, sector, size = _JOURNAL_HEADER.unpack(content.read(0, _JOURNAL_HEADER.size))
        require(magic == _JOURNAL_MAGIC and self.page_count and size == page_size and sector == 512)
        at = 0
        while at + sector <= content.size and content.read(at, 8) == _JOURNAL_MAGIC:
            _, count, nonce, *_ = _JOURNAL_HEADER.unpack(content.read(at, _JOURNAL_HEADER.size))
            require(count != _TO_THE_END or not at)
            at += sector
            for _ in range((content.size - at) // (size + 8) if count == _TO_THE_END else count):
                record = content.read(at, size + 8)
                number, total = int.from_bytes(record[:4]), nonce + sum(record[size - 196 : 4 : -200])
                require(len(record) == size + 8 and number not in (0, _LOCK_BYTE // size + 1))
                require(total % 2**32 == int.from_bytes(record[-4:]))
                self.offsets[number], at = at + 4, at + size + 8
            at += -at % sector

    def page(self, number: int) -> bytes | None:
        return self.content.read(self.offsets[number], self._page_size) if number in self.offsets else None


class Recovery:
    def __init__(self) -> None:
        self._page_size = 0

    def _start(self, main: Content, page_size: int) -> None:
        self._page_size, self._main, self._image = page_size, main, main
        self._log, self._journal = _Log(page_size), _Journal(EMPTY, page_size)

    def image(self, files: Files) -> Content | None:
        """The database as one file, or None where only SQLite can tell."""
        try:
            return self._recovered(*(each or EMPTY for each in files))
        except Unproven:
            return None

    def _recovered(self, main: Content, log: Content, journal: Content) -> Content:
        journal = journal if any(journal.read(0, 1)) else EMPTY
        if not log.size and journal is EMPTY:
            return main
        header = main.read(0, HEADER_SIZE)
        size = page_size_in(header)
        require(not main.size % size and (header[18:20] == _IN_WAL_MODE) == bool(log.size) == (journal is EMPTY))
        require(log.size <= wal.HEADER.size or log.read(4, 8) == _WAL_VERSION + size.to_bytes(4))
        if size != self._page_size:
            self._start(main, size)
        changed = pages_in(self._main.differing_blocks(main), size)
        if journal != self._journal.content:
            old, self._journal = self._journal, _Journal(journal, size)
            changed.update(old.offsets, self._journal.offsets)
        changed |= self._log.move_to(log)
        count = self._log.page_count or self._journal.page_count or main.size // size
        if count * size > main.size + log.size + journal.size + 2 * size:
            self._page_size = 0  # Nothing so large was ever written. The next state starts afresh.
            raise Unproven
        draft = ContentDraft(self._image)
        draft.resize(count * size)
        for number in changed.union(range(self._image.size // size + 1, count + 1)):
            if number <= count:
                data = self._log.page(number) or self._journal.page(number) or main.read((number - 1) * size, size)
                draft.write((number - 1) * size, data.ljust(size, b"\0"))
        self._main, self._image = main, draft.freeze()
        require(self._image.read(0, _FORMAT_SIZE) == header[:_FORMAT_SIZE])
        return self._image
