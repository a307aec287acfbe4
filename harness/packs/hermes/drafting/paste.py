"""Removes what pasting adds to a log: quotes, fences, colours, escapes and substituted punctuation."""

import html
import json
import re
import sys
import unicodedata
from pathlib import Path

from harness.errors import UsageError

BYTES_MAX = 4 * 2**20
_LINE_MAX = 2000

# The escape character itself, or what an editor, a shell or a browser shows in its place.
_COLOUR = re.compile(r"(?:\x1b|␛|\ufffd|\^\[|ESC|\\(?:e|033|x1b|u001b))?\[[0-9;]*[mK]")
_MARKDOWN = re.compile(r"^(?:\s*>)+|\*\*|\\(?=[^\w\s])|</?(?:code|pre|b|br|p|details|summary)\s*/?>")
# Marks, arrows and dashes rarely survive a terminal, an editor and a chat window as they were.
_SYMBOL = re.compile(r"[^\w\s!-~]|-+>|=>|(?<!\S)(?:-+|\?+)(?!\S)")
_FENCE = re.compile(r"\s*(?:```|~~~)[^`]*$")
# A mark counts after a line number, a timestamp or a logger's name, but not after prose.
_MARK = re.compile(
    r"[\s`*-]*(?:\S*[\d:]\S*\s+){0,6}(?:[✓✔✗✘⚠◆]|(?:[\w.]*(?:Error|Exception)|error|fatal):|(?:ERROR|WARNING|CRITICAL)\b)"
)
_CURLY_QUOTES = str.maketrans("‘’‚“”«»", '\'\'\'""""')
_QUOTES = _CURLY_QUOTES | str.maketrans("`", "'")


class PastedLine(str):
    """A pasted line, normalised by `plain`."""

    source = ""
    """The line with its punctuation, which a command needs."""
    is_code = False
    """Whether it stands between fences."""
    is_marked = False
    """Whether it starts as a program's verdict or error does."""


def read_report(name: str) -> list[PastedLine]:
    try:
        with sys.stdin.buffer if name == "-" else Path(name).open("rb") as file:
            data = file.read(BYTES_MAX + 1)
    except OSError as error:
        raise UsageError(f"{name}: cannot read this report: {error.strerror}") from error
    if len(data) > BYTES_MAX:
        raise UsageError(
            f"{name}:1: the report is larger than the limit of {BYTES_MAX // 2**20} MB; cut it to the part that matters"
        )
    text = data.decode(json.detect_encoding(data), errors="replace")
    text = re.sub(r" \\\r?\n\s*", " ", text)  # A command may go on in the next line.
    pieces = (line[start : start + _LINE_MAX] for line in text.splitlines() for start in range(0, len(line), _LINE_MAX))
    lines: dict[tuple[str, bool], PastedLine] = {}
    is_code = False
    for piece in (_MARKDOWN.sub("", html.unescape(_COLOUR.sub("", piece))) for piece in pieces):
        is_code ^= bool(_FENCE.match(piece))
        line = PastedLine(plain(piece))
        line.is_code, line.is_marked = is_code, bool(_MARK.match(piece))
        line.source = unicodedata.normalize("NFKC", piece).translate(_CURLY_QUOTES)
        # Prose may name a command before a block of code runs it.
        lines.setdefault((line, is_code), line)
    return [line for line in lines.values() if line]


def plain(text: str) -> str:
    """Normalises a pasted line or a claim's template, so that the two differ only where their words do."""
    return " ".join(_SYMBOL.sub(" ", unicodedata.normalize("NFKC", text).translate(_QUOTES)).split())
