"""SQLite's pages, cells and records, as in https://sqlite.org/fileformat2.html, read at least as strictly."""

import os
import struct
from collections.abc import Iterator
from functools import lru_cache
from typing import BinaryIO, NamedTuple, Protocol

HEADER_SIZE = 100
_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF = 2, 5, 10, 13
_DEPTH_MAX = 19
_PAGES_KEPT, _CELLS_KEPT = 128, 1024
_INTEGER_SIZES = {1: 1, 2: 2, 3: 3, 4: 4, 5: 6, 6: 8}
_CONSTANTS = {0: None, 8: 0, 9: 1}

Value = int | float | str | bytes | None
Cell = bytes | tuple[int]
"""A row or an index entry, without any pointer to a child; or the rowid that divides two parts of a table."""


class Unproven(Exception):
    """The pages do not show that the database is sound."""


def require(condition: object) -> None:
    if not condition:
        raise Unproven


class PageSource(Protocol):
    size: int

    def read(self, offset: int, length: int) -> bytes: ...


class FileSource:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self.size = file, file.seek(0, os.SEEK_END)

    def read(self, offset: int, length: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(length)


class Page(NamedTuple):
    has_rowids: bool
    cells: list[Cell]
    children: list[int]


def page_size_in(header: bytes) -> int:
    size = int.from_bytes(header[16:18])
    size = 65536 if size == 1 else size
    require(size >= 512 and size.bit_count() == 1)
    return size


class Pages:
    """A database as one file, with no journal left to apply."""

    def __init__(self, source: PageSource) -> None:
        self._source = source
        self.header = source.read(0, HEADER_SIZE)
        require(len(self.header) == HEADER_SIZE)
        self.page_size = page_size_in(self.header)
        self.usable = self.page_size - self.header[20]
        self.count, rest = divmod(source.size, self.page_size)
        require(not rest)
        self._parsed: dict[int, Page] = {}

    def raw(self, number: int) -> bytes:
        require(0 < number <= self.count)
        return self._source.read((number - 1) * self.page_size, self.usable)

    def page(self, number: int) -> Page:
        if number not in self._parsed:
            if len(self._parsed) > _PAGES_KEPT:
                self._parsed.clear()
            self._parsed[number] = _parse(self.raw(number), HEADER_SIZE if number == 1 else 0)
        return self._parsed[number]

    def children(self, number: int) -> list[int]:
        """Returns the children of an inner page that is known to be sound, without reading its cells."""
        data = self.raw(number)
        count, _, _, last = struct.unpack_from(">HHBI", data, 3)
        return [*(int.from_bytes(data[at : at + 4]) for at in struct.unpack_from(f">{count}H", data, 12)), last]

    def height(self, number: int) -> int:
        for height in range(_DEPTH_MAX):
            if not (children := self.page(number).children):
                return height
            number = children[0]
        raise Unproven

    def edge(self, number: int, side: int) -> Cell:
        """Returns the first cell below a page for side 0, and the last for side -1."""
        while (page := self.page(number)).children:
            number = page.children[side]
        require(page.cells)
        return page.cells[side]

    def entries(self, root: int) -> Iterator[tuple[int, bytes]]:
        """Yields the rowid and the record of each entry in a tree that is known to be sound, in no order."""
        page = self.page(root)
        yield from (self.entry(cell, page.has_rowids)[:2] for cell in page.cells if isinstance(cell, bytes))
        for child in page.children:
            yield from self.entries(child)

    def entry(self, cell: bytes, has_rowid: bool) -> tuple[int, bytes, list[int]]:
        """Returns a cell's rowid or 0, its record, and the pages into which the record overflows."""
        length, rowid, start, local = _measure(cell, has_rowid, self.usable)
        parts, chain = [cell[start : start + local]], []
        following = int.from_bytes(cell[start + local :])
        require(length <= self._source.size)
        for _ in range(local, length, self.usable - 4):
            chain.append(following)
            data = self.raw(following)
            following = int.from_bytes(data[:4])
            parts.append(data[4:])
        require(not following)
        return rowid, b"".join(parts)[:length], chain


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for count, byte in enumerate(data[at : at + 9], 1):
        value = value << 8 | byte if count == 9 else value << 7 | byte & 0x7F
        if byte < 0x80 or count == 9:
            # SQLite never pads a varint, and reads some padded ones differently.
            require(count in (1, 9) or data[at] != 0x80)
            return value - (value >> 63 << 64), at + count
    raise Unproven


def _measure(cell: bytes, has_rowid: bool, usable: int) -> tuple[int, int, int, int]:
    """Returns the record's length, the rowid, where the record starts, and how much of it is in the cell."""
    length, start = _varint(cell, 0)
    require(0 < length < 1 << 31 and start <= 5)
    rowid, start = _varint(cell, start) if has_rowid else (0, start)
    most = usable - 35 if has_rowid else (usable - 12) * 64 // 255 - 23
    if length <= most:
        return length, rowid, start, length
    least = (usable - 12) * 32 // 255 - 23
    local = least + (length - least) % (usable - 4)
    return length, rowid, start, local if local <= most else least


def rowid_of(cell: Cell) -> int:
    return cell[0] if isinstance(cell, tuple) else _varint(cell, _varint(cell, 0)[1])[0]


@lru_cache(_CELLS_KEPT)  # Most cells of a changed page have been seen before.
def _read_cell(room: bytes, kind: int, usable: int) -> tuple[Cell, int, int]:
    """Returns the cell at the start of `room`, its size, and its child."""
    cell: Cell
    start = 0 if kind in (_INDEX_LEAF, _TABLE_LEAF) else 4
    if kind == _TABLE_INTERIOR:
        rowid, end = _varint(room, start)
        cell = (rowid,)
    else:
        length, _, skipped, local = _measure(room[start:], kind == _TABLE_LEAF, usable)
        end = start + skipped + local + (4 if local < length else 0)
        cell = room[start:end]
    require(max(end, 4) <= len(room))
    return cell, max(end, 4), int.from_bytes(room[:start])


@lru_cache(_PAGES_KEPT)
def _parse(data: bytes, start: int) -> Page:
    """Parses a page, whose cells, free blocks and counted fragments must fill its content area exactly."""
    kind, free, count, top, fragments, last_child = struct.unpack_from(">BHHHBI", data, start)
    require(kind in (_INDEX_INTERIOR, _TABLE_INTERIOR, _INDEX_LEAF, _TABLE_LEAF))
    is_leaf, top, usable = kind in (_INDEX_LEAF, _TABLE_LEAF), top or 65536, len(data)
    start += 8 if is_leaf else 12
    require(start + 2 * count <= top <= usable)
    pointers = struct.unpack_from(f">{count}H", data, start)
    gaps = dict(_free_blocks(data, free))
    starts = sorted([*pointers, *gaps])
    ends = dict(zip(starts, [*starts[1:], usable], strict=False))
    require(len(ends) == len(starts) and (not starts or top <= starts[0] <= starts[-1] < usable))
    require(all(at + size <= ends[at] for at, size in gaps.items()))
    found = [_read_cell(data[at : ends[at]], kind, usable) for at in pointers]
    cells, sizes, children = zip(*found, strict=True) if found else ((), (), ())
    require(top + sum(sizes) + sum(gaps.values()) + fragments == usable)
    return Page(kind in (_TABLE_INTERIOR, _TABLE_LEAF), list(cells), [] if is_leaf else [*children, last_child])


def _free_blocks(data: bytes, at: int) -> Iterator[tuple[int, int]]:
    while at:
        require(at + 4 <= len(data))
        following, size = struct.unpack_from(">HH", data, at)
        require(size >= 4 and (not following or following > at + size + 3))
        yield at, size
        at = following


def values_of(record: bytes) -> list[Value]:
    end, at = _varint(record, 0)
    require(at < end <= len(record))
    values: list[Value] = []
    place = end
    while at < end:
        kind, at = _varint(record, at)
        require(kind >= 0 and kind not in (10, 11))
        size = (kind - 12) // 2 if kind >= 12 else 8 if kind == 7 else _INTEGER_SIZES.get(kind, 0)
        require(place + size <= len(record))
        values.append(_value(kind, record[place : place + size]))
        place += size
    require(at == end and place == len(record))
    return values


def _value(kind: int, data: bytes) -> Value:
    if kind >= 12:
        try:
            return data.decode() if kind % 2 else data
        except UnicodeDecodeError:
            raise Unproven from None
    if kind == 7:
        number: float = struct.unpack(">d", data)[0]
        require(number == number)  # SQLite reads a NaN as NULL.
        return number
    return _CONSTANTS[kind] if kind in _CONSTANTS else int.from_bytes(data, signed=True)
