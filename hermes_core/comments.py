"""Keeps each comment in a YAML file with the line that it was above or beside.

The parser files a comment under the key before it, so it would move or vanish with that key. Above a section that has
become empty, it even makes the parser write invalid YAML. So the data is edited without the comments.
"""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import pairwise, takewhile, zip_longest
from typing import NamedTuple

from hermes_core import documents
from hermes_core.errors import Failure

_WITHOUT_DATA = re.compile(r"(%.*|(---|\.\.\.)([ \t]+#.*|[ \t]*)|[ \t]*(#.*)?)\n")
_COMMENT_MARK = re.compile(r"""(?m)([ \t]+|^|(?<=['"\]}]))#""")


class _Line(NamedTuple):
    above: str
    """Comments, blank lines and document markers."""
    data: str
    """A value that runs over several lines counts as one."""
    beside: str = ""
    """The comment at the end of the line, with the space before it."""
    within: tuple[str, ...] = ()
    """The comments on the earlier lines of such a value."""
    source: str = ""
    """The data and its comments, as they were written."""


def without(original: str) -> str:
    return "".join(line.data for line in _split(original)[0])


def carry_over(original: str, edited: str) -> str:
    """Returns the data of `edited`, with the comments of `original` put back."""
    old, ending = _split(original)
    pairs = list(_paired(old, [line.data for line in _split(edited)[0]]))
    lines = [_rewritten(line, data) for line, data in pairs]
    # New keys at the end go below the closing comments, but must stay inside the document.
    last = max((index + 1 for index, (line, _) in enumerate(pairs) if line), default=0)
    while last < len(lines) and lines[last].data.startswith((" ", "- ")):
        last += 1  # It belongs to the last section.
    closing, *after_the_end = re.split(r"(?m)^(?=\.\.\.)", ending)
    lines.insert(last, _Line(closing, ""))
    lines.append(_Line("".join(after_the_end), ""))
    # Below a block of text, a blank line or an indented comment would become part of that text.
    for unwanted in ("", r"(?m)^\s+"):
        text = "".join(re.sub(unwanted, "", line.above) + line.data for line in lines)
        if _scalars(text) == _scalars(edited):
            return text
    raise Failure("config.yaml cannot be changed without losing its comments; edit it by hand")


def _rewritten(old: _Line | None, data: str) -> _Line:
    if old is None:
        return _Line("", data)
    if not data:
        return _Line(old.above, "")  # The comments beside a setting go when that does.
    if old.within and _differ_only_in_layout(old.data, data):
        return _Line(old.above, old.source)
    # Comments that have no place in the new shape move above it.
    is_one_line = data.count("\n") == 1
    moved = [*old.within, *([old.beside] if old.beside and not is_one_line else [])]
    above = old.above + "".join(f"{' ' * _indent(data)}{comment.strip()}\n" for comment in moved)
    return _Line(above, f"{data[:-1]}{old.beside}\n" if is_one_line else data)


def _differ_only_in_layout(one: str, other: str) -> bool:
    first, second = ((_indent(text), re.sub(r"[\s,]", "", text), _scalars(text)) for text in (one, other))
    return first == second


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _split(text: str) -> tuple[list[_Line], str]:
    """Returns the lines of data, and what follows the last."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    text += "\n" if text and not text.endswith("\n") else ""
    inside, in_scalars = _inside_values(text)
    lines: list[_Line] = []
    above = ""
    for line in re.finditer(".*\n", text):
        if line.start() not in inside and _WITHOUT_DATA.fullmatch(line[0]):
            above += line[0]
            continue
        marks = _COMMENT_MARK.finditer(text, *line.span())
        end = next((mark.start() for mark in marks if mark.end() - 1 not in in_scalars), line.end() - 1)
        earlier = lines.pop() if line.start() in inside else _Line(above, "")
        data, beside = f"{earlier.data}{text[line.start() : end]}\n", text[end : line.end() - 1]
        within = (*earlier.within, earlier.beside) if earlier.beside else earlier.within
        lines.append(_Line(earlier.above, data, beside, within, earlier.source + line[0]))
        above = ""
    return lines, above


def _paired(old: list[_Line], new: list[str]) -> Iterator[tuple[_Line | None, str]]:
    """Pairs each old line with what it has become. A removed line has no data, and a new one has no old line."""
    before = [line.data for line in old]
    # Matching both ends first keeps a line from being taken for its twin in another section.
    head = _shared_start(before, new)
    tail = _shared_start(before[head:][::-1], new[head:][::-1])
    yield from zip(old[:head], new[:head], strict=True)
    old, new, new_keys = old[head:], new[head:], _keys(new)[head:]
    old_end, new_end = len(old) - tail, len(new) - tail
    matcher = SequenceMatcher(None, _keys(before)[head : len(before) - tail], new_keys[:new_end])
    for _, old_from, old_to, new_from, new_to in matcher.get_opcodes():
        for line, data in zip_longest(old[old_from:old_to], new[new_from:new_to]):
            yield line, data or ""
    yield from zip(old[old_end:], new[new_end:], strict=True)


def _shared_start(one: list[str], other: list[str]) -> int:
    return sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(one, other, strict=False)))


def _keys(lines: list[str]) -> list[tuple[str, ...]]:
    """Returns the full key of each line, which stays the same when the line gets another value or indent."""
    keys: list[tuple[str, ...]] = []
    parents: list[tuple[int, str]] = []
    for line in lines:
        # A list may be level with its key, and is below it all the same.
        depth = _indent(line) + line.lstrip().startswith("- ")
        parents = [*(each for each in parents if each[0] < depth), (depth, line.partition(":")[0].strip())]
        keys.append(tuple(name for _, name in parents))
    return keys


def _inside_values(text: str) -> tuple[set[int], set[int]]:
    """Returns the positions inside values, from the key on, and separately those inside a scalar."""
    inside: set[int] = set()
    in_scalars: set[int] = set()
    opened: list[int] = []
    for previous, token in pairwise(documents.yaml_codec("base").scan(text)):
        start, end = token.start_mark.index, token.end_mark.index
        if previous.id in (":", "-") and token.id in ("<scalar>", "[", "{"):
            inside.update(range(previous.end_mark.index, start + 1))
        if token.id in ("[", "{"):
            opened.append(start)
        elif token.id in ("]", "}"):
            inside.update(range(opened.pop() + 1, end))
        elif token.id == "<scalar>":
            in_scalars.update(range(start + 1, end))
    return inside | in_scalars, in_scalars


def _scalars(text: str) -> list[str]:
    return [token.value for token in documents.yaml_codec("base").scan(text) if token.id == "<scalar>"]
