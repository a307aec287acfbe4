"""A file's bytes as a value. Holes cost nothing, large files stay on disk, and a change costs what it touches."""

import errno
import os
import struct
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import groupby, pairwise
from typing import NamedTuple

BLOCK = 4096
_ZEROS = bytes(BLOCK)
_SPAN_BLOCKS = 256
_SPAN = _SPAN_BLOCKS * BLOCK
_IN_MEMORY_MAX = 4 * BLOCK
_OVERLAID_MAX = 16  # With more blocks changed than this, a span is spooled afresh.
_WEIGHTS = [hash(b"%d" % index) | 1 for index in range(_SPAN_BLOCKS)]
_SPLIT = struct.Struct(f"{BLOCK}s" * _SPAN_BLOCKS)


class Spool:
    """A temporary file with no name. It only grows, and goes with the last content that lies in it."""

    def __init__(self) -> None:
        self.size = 0

    @cached_property
    def descriptor(self) -> int:
        with tempfile.TemporaryFile() as file:
            descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, descriptor).atexit = False
        return descriptor


class _Spooled(NamedTuple):
    spool: Spool
    offset: int
    filled: tuple[tuple[int, int], ...]
    """The first block and the length of each stretch of blocks that are not all zeros."""


class _Span:
    """One megabyte of a file: changed blocks in memory, on top of unchanged ones in a spool file."""

    __slots__ = ("digest", "overlay", "spooled")

    def __init__(self, spooled: _Spooled | None, overlay: dict[int, bytes], digest: int) -> None:
        self.spooled, self.overlay, self.digest = spooled, overlay, digest

    def block(self, index: int) -> bytes:
        if (block := self.overlay.get(index)) or not self.spooled:
            return block or _ZEROS
        return os.pread(self.spooled.spool.descriptor, BLOCK, self.spooled.offset + index * BLOCK).ljust(BLOCK, b"\0")

    def read(self, first: int, end: int) -> bytes:
        if not self.spooled or self.overlay:
            return b"".join(map(self.block, range(first, end)))
        length = (end - first) * BLOCK
        return os.pread(self.spooled.spool.descriptor, length, self.spooled.offset + first * BLOCK).ljust(length, b"\0")

    def used(self) -> set[int]:
        """Returns the indexes of the blocks that may hold something other than zeros."""
        filled = self.spooled.filled if self.spooled else ()
        return set(self.overlay).union(*(range(first, first + count) for first, count in filled))

    def with_blocks(self, blocks: Mapping[int, bytes]) -> "_Span":
        overlay, digest = self.overlay.copy(), self.digest
        for index, block in blocks.items():
            if block != (old := self.block(index)):
                digest += _digest(index, block) - _digest(index, old)
                overlay[index] = block
                if block == _ZEROS and not self.spooled:
                    del overlay[index]
        return self if digest == self.digest else _Span(self.spooled, overlay, digest)

    def differing(self, other: "_Span") -> list[int]:
        if self.digest == other.digest:
            return []
        if self.spooled is other.spooled:
            suspects = {index for index, _ in self.overlay.items() ^ other.overlay.items()}
        else:
            suspects = self.used() | other.used()
        return [index for index in suspects if self.block(index) != other.block(index)]


_HOLE = _Span(None, {}, 0)


def _digest(index: int, block: bytes) -> int:
    """Returns one block's term of a span's digest, which is a sum.

    Python's tuple hash is so nearly linear that two swapped blocks would cancel out.
    """
    return _WEIGHTS[index] * (hash(block) - hash(_ZEROS))


def _placed(number: int, span: _Span) -> int:
    return hash(b"%d %d" % (number, span.digest)) if span.digest else 0


class Content:
    """The immutable bytes of a file. Two are equal if their sizes and their keyed 64-bit digests are equal."""

    def __init__(self, size: int = 0, blocks: Mapping[int, bytes] | None = None) -> None:
        self.size, self._sum = size, 0
        self._spans: dict[int, _Span] = {}
        if blocks:
            self._overlay(blocks)

    def _overlay(self, blocks: Mapping[int, bytes]) -> None:
        by_span: dict[int, dict[int, bytes]] = defaultdict(dict)
        for index, block in blocks.items():
            by_span[index // _SPAN_BLOCKS][index % _SPAN_BLOCKS] = block
        for number, own in by_span.items():
            self._put(number, self._spans.get(number, _HOLE).with_blocks(own))

    def _put(self, number: int, span: _Span) -> None:
        self._sum += _placed(number, span) - _placed(number, self._spans.get(number, _HOLE))
        self._spans[number] = span
        if not span.digest:
            del self._spans[number]

    def _copy(self, size: int) -> "Content":
        copy = Content(size)
        copy._spans, copy._sum = self._spans.copy(), self._sum
        return copy

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Content) and self.size == other.size and self._sum == other._sum

    def __hash__(self) -> int:
        return hash((self.size, self._sum))

    def __reduce__(self) -> tuple[object, ...]:
        return Content, (self.size, self.blocks)  # The digest is not pickled, since hashes differ between interpreters.

    def __bytes__(self) -> bytes:
        return self.read(0, self.size)

    @property
    def is_blank(self) -> bool:
        return not self._spans

    @property
    def blocks(self) -> dict[int, bytes]:
        """The blocks that are not all zeros, by index. This reads them into memory."""
        spans = sorted(self._spans.items())
        found = ((n * _SPAN_BLOCKS + index, span.block(index)) for n, span in spans for index in sorted(span.used()))
        return {index: block for index, block in found if block != _ZEROS}

    @property
    def stored_bytes(self) -> int:
        """Roughly its size, not counting holes."""
        return min(self.size, len(self._spans) * _SPAN)

    def block(self, index: int) -> bytes:
        return self._spans.get(index // _SPAN_BLOCKS, _HOLE).block(index % _SPAN_BLOCKS)

    def read(self, offset: int, length: int) -> bytes:
        end = min(offset + length, self.size)
        first, inside = divmod(offset, BLOCK)
        if end <= (first + 1) * BLOCK:
            return self.block(first)[inside : inside + end - offset] if offset < end else b""
        parts, last = [], -(-end // BLOCK)
        for number in range(first // _SPAN_BLOCKS, -(-last // _SPAN_BLOCKS)):
            start = number * _SPAN_BLOCKS
            parts.append(self._spans.get(number, _HOLE).read(max(first - start, 0), min(last - start, _SPAN_BLOCKS)))
        return b"".join(parts)[inside : end - first * BLOCK]

    def cut(self, size: int) -> "Content":
        cut = self._copy(size)
        if size < self.size:
            last, (edge, inside) = size // _SPAN, divmod(size % _SPAN, BLOCK)
            for number in [number for number in self._spans if number > last]:
                cut._put(number, _HOLE)
            span = self._spans.get(last, _HOLE)
            cleared = dict.fromkeys((index for index in span.used() if index > edge), _ZEROS)
            cut._put(last, span.with_blocks(cleared | {edge: span.block(edge)[:inside].ljust(BLOCK, b"\0")}))
        return cut

    def starts_with(self, other: "Content") -> bool:
        whole, rest = divmod(other.size, _SPAN)
        return (
            other.size <= self.size
            and all(ours.digest == theirs.digest for number, ours, theirs in self._unshared(other) if number < whole)
            and self.read(whole * _SPAN, rest) == other.read(whole * _SPAN, rest)
        )

    def _unshared(self, other: "Content") -> Iterator[tuple[int, _Span, _Span]]:
        for number in {number for number, _ in self._spans.items() ^ other._spans.items()}:
            yield number, self._spans.get(number, _HOLE), other._spans.get(number, _HOLE)

    def differing_blocks(self, other: "Content") -> list[int]:
        pairs = () if self._sum == other._sum else self._unshared(other)
        return sorted(n * _SPAN_BLOCKS + index for n, ours, theirs in pairs for index in ours.differing(theirs))

    def save(self, path: str) -> None:
        """Writes a new sparse file. The path must not exist, so that no link is ever written through."""
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        try:
            if self.size <= BLOCK and self._spans:
                return _write(descriptor, self.block(0)[: self.size], 0)
            for number, span in sorted(self._spans.items()):
                start = number * _SPAN
                if spooled := span.spooled:
                    for first, count in spooled.filled:
                        at = first * BLOCK
                        _copy(spooled.spool.descriptor, spooled.offset + at, descriptor, start + at, count * BLOCK)
                for first, count in stretches(sorted(span.overlay), _SPAN_BLOCKS):
                    blocks = map(span.overlay.__getitem__, range(first, first + count))
                    _write(descriptor, b"".join(blocks), start + first * BLOCK)
            return os.ftruncate(descriptor, self.size)
        finally:
            os.close(descriptor)

    def save_over(self, path: str, held: "Content | None") -> None:
        """Updates an existing file, writing only the blocks that differ.

        `held` is what it holds now, if that is known.
        """
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        try:
            os.ftruncate(descriptor, self.size)
            if held is None:
                extents = _extents(descriptor, self.size)
                for start in {*(n * _SPAN for n in self._spans), *(start - start % _SPAN for start, _ in extents)}:
                    if (data := self.read(start, _SPAN)) != (old := os.pread(descriptor, _SPAN, start)):
                        for at in range(0, len(data), BLOCK):
                            if data[at : at + BLOCK] != old[at : at + BLOCK]:
                                _write(descriptor, data[at : at + BLOCK], start + at)
            for first, count in stretches(self.differing_blocks(held or self), _SPAN_BLOCKS):
                _write(descriptor, self.read(first * BLOCK, count * BLOCK), first * BLOCK)
        finally:
            os.close(descriptor)


def _write(descriptor: int, data: bytes, offset: int) -> None:
    if os.pwrite(descriptor, data, offset) < len(data):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def _copy(source: int, start: int, target: int, offset: int, length: int) -> None:
    """Copies a range of bytes. On a file system with reflinks, the kernel shares the blocks instead."""
    done = 0
    with suppress(OSError, AttributeError):  # Some systems lack this call, and some pairs of file systems refuse it.
        done = os.copy_file_range(source, target, length, start, offset)
    if done < length:
        _write(target, os.pread(source, length - done, start + done), offset + done)


def stretches(indexes: list[int], longest: int) -> Iterator[tuple[int, int]]:
    """Yields the first index and the length of each run of consecutive indexes, split at `longest`."""
    if indexes and indexes[-1] - indexes[0] == len(indexes) - 1:  # Most files have no hole.
        yield from ((first, min(longest, indexes[-1] + 1 - first)) for first in indexes[::longest])
        return
    start = 0
    for end in range(1, len(indexes) + 1):
        if end == len(indexes) or indexes[end] != indexes[end - 1] + 1 or end - start == longest:
            yield indexes[start], end - start
            start = end


class ContentDraft:
    """A mutable copy of a `Content`. `freeze` gives the result."""

    def __init__(self, start: Content) -> None:
        self.size = start.size
        self._frozen = start
        self._written: dict[int, bytes] = {}

    def write(self, offset: int, data: bytes) -> None:
        done = 0
        while done < len(data):
            index, inside = divmod(offset + done, BLOCK)
            block = data[done : done + BLOCK - inside]
            done += len(block)
            if len(block) < BLOCK:
                old = self._written.get(index) or self._frozen.block(index)
                block = old[:inside] + block + old[inside + len(block) :]
            self._written[index] = block
        if data:
            self.size = max(self.size, offset + done)

    def resize(self, size: int) -> None:
        if size < self.size:
            self._frozen = self.freeze().cut(size)
        self.size = size

    def freeze(self) -> Content:
        if self._written or self.size != self._frozen.size:
            self._frozen = self._frozen._copy(self.size)
            self._frozen._overlay(self._written)
            self._written = {}
        return self._frozen


EMPTY = Content()


def content_of(data: bytes) -> Content:
    if len(data) <= BLOCK:  # This is a fast path, since a home may have a great many small files.
        content, block = Content(len(data)), data.ljust(BLOCK, b"\0")
        if block != _ZEROS:
            content._spans[0] = span = _Span(None, {0: block}, _digest(0, block))
            content._sum = _placed(0, span)
        return content
    draft = ContentDraft(EMPTY)
    draft.write(0, data)
    return draft.freeze()


def load(source: str | int, spool: Spool | None = None, like: Content = EMPTY) -> Content:
    """Reads a file by path or descriptor. It skips holes, and shares storage with `like` where their bytes agree."""
    descriptor = os.dup(source) if isinstance(source, int) else os.open(source, os.O_RDONLY)
    try:
        if len(start := os.pread(descriptor, _IN_MEMORY_MAX + 1, 0)) <= _IN_MEMORY_MAX:
            return content_of(start)
        content, spool = Content(os.fstat(descriptor).st_size), spool or Spool()
        for number, extents in groupby(_extents(descriptor, content.size), lambda extent: extent[0] // _SPAN):
            known = like._spans.get(number)
            span = known and _overlaid(known, os.pread(descriptor, _SPAN, number * _SPAN))
            content._put(number, span or _spooled(descriptor, extents, spool))
        return content
    finally:
        os.close(descriptor)


def _extents(descriptor: int, size: int) -> Iterator[tuple[int, int]]:
    """Yields the start and the end of each stretch of data between holes, split at the ends of spans."""
    offset = 0
    try:
        while offset < size and (offset := os.lseek(descriptor, offset, os.SEEK_DATA)) < size:
            end = min(max(os.lseek(descriptor, offset, os.SEEK_HOLE), offset + 1), size)
            yield from pairwise([offset, *range(offset + _SPAN - offset % _SPAN, end, _SPAN), end])
            offset = end
    except OSError as error:
        if error.errno != errno.ENXIO:  # Only a hole is left.
            raise


def _blocks(data: bytes) -> Iterable[tuple[int, bytes]]:
    return enumerate(_SPLIT.unpack(data.ljust(_SPAN, b"\0"))[: -(-len(data) // BLOCK)])


def _overlaid(known: _Span, data: bytes) -> _Span | None:
    old, data = known.read(0, _SPAN_BLOCKS), data.ljust(_SPAN, b"\0")
    if old == data:
        return known
    changed = {index: block for index, block in _blocks(data) if not old.startswith(block, index * BLOCK)}
    return known.with_blocks(changed) if len(changed) <= _OVERLAID_MAX else None


def _spooled(source: int, extents: Iterable[tuple[int, int]], spool: Spool) -> _Span:
    """Copies one span into the spool. The digest is taken from the copy, since the source may change meanwhile."""
    offset, spool.size = spool.size, spool.size + _SPAN
    for start, end in extents:
        _copy(source, start, spool.descriptor, offset + start % _SPAN, end - start)
    digests = [_digest(index, block) for index, block in _blocks(os.pread(spool.descriptor, _SPAN, offset))]
    filled = stretches([index for index, digest in enumerate(digests) if digest], _SPAN_BLOCKS)
    return _Span(_Spooled(spool, offset, tuple(filled)), {}, sum(digests))
