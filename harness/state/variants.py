"""Learns from several clean runs which parts of some bytes vary, such as a timestamp, and holds the rest fixed."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

from harness.state.records import CONTROL

# A value is taken whole, since two times or two random names often share some of their characters by chance.
_VALUE = rb"[\w+/.:-]+"
_TOKEN = re.compile(_VALUE + rb"| +|.", re.DOTALL)
_LABEL = re.compile(rb".*[a-z]{3}[:/_.-]")
_SHAPES = [re.compile(shape, re.DOTALL) for shape in (_VALUE, rb"[^\0\n]*", rb"[^\0]*", rb"(?!.*\0{16}).*", rb".*")]
_NUMBER_SLACK = 3  # In binary data, the bytes next to one that varies may belong to the same number.
_ALIGNED_TOKENS_MAX = 4_000  # Alignment is quadratic.


class _Difference(NamedTuple):
    start: int
    end: int
    instead: bytes


class _Gap(NamedTuple):
    shortest: int
    longest: int
    shape: re.Pattern[bytes]
    then: bytes
    """The fixed bytes that follow."""


class Variants:
    def __init__(self, samples: Sequence[bytes]) -> None:
        self._first = first = samples[0]
        self._text = all(map(_is_text, samples))
        others = [sample for sample in dict.fromkeys(samples) if sample != first]
        differences = [(_in_text if self._text else _in_binary)(first, other) for other in others]
        spans = _merged([(start, end) for each in differences for start, end, _ in each])
        self._head = first[: spans[0][0]] if spans else first
        self._gaps = []
        remaining = [each[::-1] for each in differences]
        for (start, end), following in zip(spans, [*(start for start, _ in spans[1:]), len(first)], strict=False):
            values = [first[start:end], *(_value(first, start, end, each) for each in remaining)]
            self._gaps.append(self._gap(values, first[end:following]))
        self._any_order = bool(others) and all(_pieces(other) == _pieces(first) for other in others)

    def _gap(self, values: list[bytes], then: bytes) -> _Gap:
        shortest, longest = min(map(len, values)), max(map(len, values))
        shapes = _SHAPES if self._text else _SHAPES[3:]
        shape = next(shape for shape in shapes if all(map(shape.fullmatch, values)))
        if self._text:
            # A number or a time may be a little shorter by chance, but half of a random key must not match.
            return _Gap(max(min(shortest * 3 // 4, shortest - 3), min(shortest, 1)), 2 * longest + 8, shape, then)
        # Compressed data changes its length along with its content.
        slack = 8 + longest // 50 if shortest != longest or longest > 64 else 0
        return _Gap(max(shortest - slack, 0), longest + slack, shape, then)

    def matches(self, data: bytes) -> bool:
        if self._any_order and _pieces(data) == _pieces(self._first):
            return True
        places = {len(self._head)} if data.startswith(self._head) else set()
        for gap in self._gaps:
            places = {end for place in places for end in _ends(gap, data, place)}
        return len(data) in places


def _is_text(data: bytes) -> bool:
    return not CONTROL.search(data) and "\ufffd" not in data.decode(errors="replace")


def _pieces(data: bytes) -> list[bytes]:
    return sorted(_TOKEN.findall(data))


def _ends(gap: _Gap, data: bytes, place: int) -> Iterator[int]:
    end = place + gap.shortest - 1
    while (end := data.find(gap.then, end + 1, place + gap.longest + len(gap.then))) >= 0:
        if (gap.then or end == len(data)) and gap.shape.fullmatch(data, place, end):
            yield end + len(gap.then)


def _merged(spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for start, end in sorted(spans):
        if merged and start <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged


def _value(first: bytes, start: int, end: int, remaining: list[_Difference]) -> bytes:
    """Returns what another sample has in place of `first[start:end]`.

    It pops from `remaining`, which is in reverse order.
    """
    value = b""
    while remaining and remaining[-1].end <= end:
        difference = remaining.pop()
        value += first[start : difference.start] + difference.instead
        start = difference.end
    return value + first[start:end]


def _shared_ends(one: Sequence[object], other: Sequence[object]) -> tuple[int, int]:
    shortest = min(len(one), len(other))
    head = next((index for index in range(shortest) if one[index] != other[index]), shortest)
    tail = next((index for index in range(shortest - head) if one[~index] != other[~index]), shortest - head)
    return head, tail


def _in_text(first: bytes, other: bytes) -> list[_Difference]:
    ours, theirs = _TOKEN.findall(first), _TOKEN.findall(other)
    offsets = [0, *accumulate(map(len, ours))]
    differences = []
    for start, end, their_start, their_end in _aligned(ours, theirs):
        instead = b"".join(theirs[their_start:their_end])
        label = _LABEL.match(instead, 0, _shared_ends(first[offsets[start] : offsets[end]], instead)[0])
        kept = label.end() if label else 0
        differences.append(_Difference(offsets[start] + kept, offsets[end], instead[kept:]))
    return differences


def _aligned(ours: list[bytes], theirs: list[bytes]) -> list[tuple[int, int, int, int]]:
    if len(ours) == len(theirs):
        return [(index, index + 1, index, index + 1) for index, token in enumerate(ours) if token != theirs[index]]
    head, tail = _shared_ends(ours, theirs)
    ours, theirs = ours[head : len(ours) - tail], theirs[head : len(theirs) - tail]
    if len(ours) + len(theirs) > _ALIGNED_TOKENS_MAX:
        return [(head, head + len(ours), head, head + len(theirs))]
    edits = SequenceMatcher(None, ours, theirs, autojunk=False).get_opcodes()
    return [(head + a, head + b, head + c, head + d) for edit, a, b, c, d in edits if edit != "equal"]


def _in_binary(first: bytes, other: bytes) -> list[_Difference]:
    if len(first) != len(other):
        head, tail = (max(shared - _NUMBER_SLACK, 0) for shared in _shared_ends(first, other))
        return [_Difference(head, len(first) - tail, other[head : len(other) - tail])]
    changed = (int.from_bytes(first) ^ int.from_bytes(other)).to_bytes(len(first))
    runs = [run.span() for run in re.finditer(rb"[^\0]+", changed)]
    spans = _merged([(max(start - _NUMBER_SLACK, 0), min(end + _NUMBER_SLACK, len(first))) for start, end in runs])
    return [_Difference(start, end, other[start:end]) for start, end in spans]
