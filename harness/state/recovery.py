"""Computes what SQLite's recovery makes of a database, for one state after another, from only what has changed."""

import struct
from collections import defaultdict
from collections.abc import Iterable

from harness.rows.pages.format import HEADER_SIZE, Unproven, page_size_in, require
from harness.state import wal
from harness.state.content import BLOCK, EMPTY, Content, ContentDraft

Files = tuple[Content | None, Content | None, Content | None]
"""A database, its WAL and its journal."""

_WAL_VERSION, _IN_WAL_MODE = 3007000, b"\2\2"
_FORMAT_SIZE = 24  # SQLite may read this much of the main file's header before it recovers.
_JOURNAL_MAGIC = bytes.fromhex("d9d505f920a163d7")
_JOURNAL_HEADER = struct.Struct(">8sIIIII")
_TO_THE_END, _LOCK_BYTE = 0xFFFFFFFF, 1 << 30


def pages_in(blocks: Iterable[int], page_size: int) -> set[int]:
    return {n + 1 for b in blocks for n in range(b * BLOCK // page_size, ((b + 1) * BLOCK - 1) // page_size + 1)}


class _Log:
    """The committed frames of a WAL. When it moves to another state, it rereads only from the first change on."""

    def __init__(self) -> None:
        self._content, self._wal = EMPTY, wal.Wal(EMPTY)
        self._frames: list[wal.Frame] = []
        """The valid frames, whether or not they are committed."""
        self._committed = 0
        self._versions: dict[int, list[int]] = defaultdict(list)
        """The numbers of each page's committed frames."""

    @property
    def page_count(self) -> int:
        return self._frames[self._committed - 1].size_after_commit if self._committed else 0

    def page(self, number: int) -> bytes | None:
        frames = self._versions.get(number)
        return self._wal.page_in(frames[-1]) if frames else None

    def move_to(self, content: Content, log: wal.Wal) -> set[int]:
        """Moves to another state of the WAL, and returns the pages whose content may have changed."""
        kept, changed = self._wal.frames_within(_common_length(self._content, content)), set()
        self._content, self._wal = content, log
        while self._committed > kept or (self._committed and not self.page_count):
            self._committed -= 1
            changed.add(page := self._frames[self._committed].page)
            self._versions[page].pop()
        del self._frames[kept:]
        for number in range(len(self._frames), log.frame_count):
            if not (log.is_current(frame := log.frame(number)) and log.is_whole(number)):
                break
            self._frames.append(frame)
            while frame.size_after_commit and self._committed <= number:
                changed.add(page := self._frames[self._committed].page)
                self._versions[page].append(self._committed)
                self._committed += 1
        return changed


def _common_length(one: Content, other: Content) -> int:
    """Returns how many bytes at the start are the same in both."""
    length = min(one.size, other.size)
    for block in one.differing_blocks(other)[:1]:
        if block * BLOCK < length:
            bits = int.from_bytes(one.block(block)) ^ int.from_bytes(other.block(block))
            length = min(length, (block + 1) * BLOCK - (bits.bit_length() + 7) // 8)
    return length


class _Journal:
    """The pages that a rollback journal restores. Raises `Unproven` if SQLite would stop reading it half-way."""

    def __init__(self, content: Content, page_size: int) -> None:
        self.content, self._page_size = content, page_size
        self.offsets: dict[int, int] = {}
        self.page_count = 0
        if content is EMPTY:
            return
        # A journal that ends in the magic number belongs to a commit across several databases.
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
        self._log, self._journal = _Log(), _Journal(EMPTY, page_size)

    def image(self, files: Files) -> Content | None:
        """Returns the recovered database as one file, or None if only SQLite itself can tell what it is."""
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
        parsed = wal.Wal(log)
        require(log.size <= wal.HEADER_SIZE or (parsed.version, parsed.page_size) == (_WAL_VERSION, size))
        if size != self._page_size:
            self._start(main, size)
        changed = pages_in(self._main.differing_blocks(main), size)
        if journal != self._journal.content:
            old, self._journal = self._journal, _Journal(journal, size)
            changed.update(old.offsets, self._journal.offsets)
        changed |= self._log.move_to(log, parsed)
        count = self._log.page_count or self._journal.page_count or main.size // size
        if count * size > main.size + log.size + journal.size + 2 * size:
            self._page_size = 0  # The size is impossible, so the next state must start afresh.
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
