"""Splits a value into words that are the same in any format.

`true`, `yes` and `1` are one word, as are 2.50 and 2.5.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime

from harness.rows.records import Columns, Records, Row
from harness.state.records import CONTROL, ITEMS, KEYS, LINES, MEMBERS

_WORD = re.compile(rb"(?<![\w.])(?P<number>-?\d+\.\d+|-\d+)(?!\w|\.\d)|[0-9A-Za-z\x80-\xff]+")
_SYNONYMS = {b"true": b"1", b"yes": b"1", b"on": b"1", b"false": b"0", b"no": b"0", b"off": b"0", b"null": b""}
_DATE = re.compile(rb"\d{4}-\d\d-\d\d([T ][\d:.]+(Z|[+-][\d:]+)?)?")
_SETTING = re.compile(
    rb"""\s*(?:export |- )?["']?([A-Za-z_][\w.-]*)["']?\s*(?:=|:(?=\s|$))(.*)|\s*(\[[\w. "-]+\])\s*"""
)
_SECONDS = range(10**8, 4 * 10**9)


def cells(table: str, shape: Records, row: Row) -> tuple[Row, dict[str, object]]:
    """Returns a record's key, which is empty if it has none, and its values by column.

    A changed key alone is no loss.
    """
    if table in (KEYS, ITEMS, MEMBERS) and len(row) == 2:
        return row[:1] if shape.key else (), {shape.columns[1]: row[1]}
    if table == LINES and isinstance(row[0], bytes) and (setting := _SETTING.fullmatch(row[0])):
        return (setting[1] or setting[3],), {shape.columns[0]: setting[2]}
    return picked(shape, row, shape.key), dict(zip(shape.columns, row, strict=True))


def picked(shape: Records, row: Row, columns: Columns) -> Row:
    return tuple([row[shape.columns.index(column)] for column in columns])


def words_of(value: object, *, with_names: bool = False) -> list[bytes]:
    """Returns the value's words. In JSON, the keys are left out unless `with_names` is set."""
    if isinstance(value, bytes) and CONTROL.search(value):
        return [b"%x" % hash(value)]
    if isinstance(value, bytes) and value.lstrip()[:1] in (b"{", b"[", b'"'):
        with suppress(ValueError, RecursionError):
            return [word for leaf in _leaves(json.loads(value), with_names) for word in _plain_words(leaf)]
    return _plain_words(value)


def _leaves(value: object, with_names: bool) -> Iterator[object]:
    if isinstance(value, dict):
        value = [*value.values(), *(value if with_names else ())]
    if isinstance(value, list):
        for inner in value:
            yield from _leaves(inner, with_names)
    else:
        yield value


def _plain_words(value: object) -> list[bytes]:
    if value is None:
        return []
    text = value if isinstance(value, bytes) else str(value).encode(errors="surrogatepass")
    words = (_canonical(found) for found in _WORD.finditer(_DATE.sub(_in_seconds, text)))
    return list(filter(None, words))


def _canonical(found: re.Match[bytes]) -> bytes:
    word = found[0]
    if found["number"]:
        return word.rstrip(b"0").rstrip(b".") if b"." in word else word
    if word.endswith(b"000") and word.isdigit() and 3 < len(word) < 14 and int(word[:-3]) in _SECONDS:
        return word[:-3]  # It is a time in milliseconds.
    return _SYNONYMS.get(word.lower(), word)


def _in_seconds(date: re.Match[bytes]) -> bytes:
    try:
        moment = datetime.fromisoformat(date[0].decode())
        return b" %f " % moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    except ValueError:
        return date[0]
