"""Reads a file's bytes as records: the values of JSON, the members of an archive, or lines. Its name plays no part."""

import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from harness.rows.records import Records, Row
from harness.state.content import Content, content_of

BYTES_MAX = 8 << 20
"""A larger file is compared only as a whole."""
KEYS, ITEMS, LINES, MEMBERS, OPAQUE, WHOLE = "keys", "list items", "lines", "members", "words", "whole file"
"""These are the table names of a plain file's records. `WHOLE` has a digest, which identifies a copy in any format."""

CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")
_WORD = re.compile(rb"[0-9A-Za-z\x80-\xff]+")
_WIDE_TEXT = (b"\xff\xfe", b"\xfe\xff")
_COMPRESSORS = {b"\x1f\x8b": "gzip", b"BZh": "bz2", b"\xfd7zXZ": "lzma"}
_SNIFFED = 1 << 16


def is_binary(content: Content) -> bool:
    head = content.read(0, _SNIFFED)
    return bool(CONTROL.search(head)) and not head.startswith(_WIDE_TEXT)


@lru_cache(maxsize=64)
def read_records(content: Content) -> dict[str, Records]:
    tables = _parsed(bytes(content)) if content.size <= BYTES_MAX else {OPAQUE: Records(("words",))}
    inner = tables[WHOLE].rows if WHOLE in tables else ()
    return tables | {WHOLE: _digests([*inner, digest_row(content)] if content.size else [])}


def lines_in(data: bytes) -> Records:
    return Records(("line",), (), [(line,) for line in data.splitlines() if line.strip()])


def words_in(values: Iterable[object]) -> set[bytes]:
    """Returns the words in these values. Data is followed from one format to another by its words."""
    texts = (value if isinstance(value, bytes) else str(value).encode() for value in values if value is not None)
    return set(_WORD.findall(b" ".join(texts)))


def digest_row(content: Content) -> Row:
    return (b"%016x" % abs(hash(content)),)


def _digests(rows: list[Row]) -> Records:
    return Records(("digest",), (), rows)


def _parsed(data: bytes) -> dict[str, Records]:
    if packed := _unpacked(data):
        return packed
    if CONTROL.search(data, 0, _SNIFFED) and not data.startswith(_WIDE_TEXT):
        return {OPAQUE: Records(("words",), (), [(b" ".join(_WORD.findall(data)),)])}
    try:
        leaves = list(_leaves(json.loads(data), ""))
    except (ValueError, RecursionError):
        return {LINES: lines_in(data)}
    keys, items = ([row for table, row in leaves if table == name] for name in (KEYS, ITEMS))
    return {KEYS: Records(("key", "value"), ("key",), keys), ITEMS: Records(("key", "value"), (), items)}


def _leaves(value: object, key: str) -> Iterator[tuple[str, Row]]:
    """Yields each value with its dotted key.

    List items share their list's key, since an index shifts with each insert.
    """
    name = key.encode(errors="surrogatepass")
    if isinstance(value, dict):
        for part, inner in value.items():
            yield from _leaves(inner, f"{key}.{part}" if key else part)
    elif isinstance(value, list):
        yield from ((ITEMS, (name, _json_text(item))) for item in value)
    else:
        yield KEYS, (name, value if type(value) in (int, float) and value == value else _json_text(value))


def _json_text(value: object) -> bytes:
    return json.dumps(value, ensure_ascii=False, sort_keys=True).encode(errors="surrogatepass")


def _unpacked(data: bytes) -> dict[str, Records] | None:
    """Returns the records of an archive or compressed stream, or None if it is neither, damaged or too large."""
    compressor = next((module for magic, module in _COMPRESSORS.items() if data.startswith(magic)), None)
    try:
        if compressor:
            with __import__(compressor).open(io.BytesIO(data)) as stream:
                inner = stream.read(BYTES_MAX + 1)
            # A stream that is compressed twice is left unread, so one that unpacks to itself cannot loop.
            is_readable = len(inner) <= BYTES_MAX and not inner.startswith(tuple(_COMPRESSORS))
            return read_records(content_of(inner)) if is_readable else None
        members = _members(data)
    except Exception:  # Each library has its own errors for a damaged file.
        return None
    if members is None:
        return None
    digests = [digest_row(content_of(member)) for _, member in members if member]
    rows = [(name.encode(errors="surrogateescape"), member) for name, member in members]
    return {MEMBERS: Records(("name", "content"), ("name",), rows), WHOLE: _digests(digests)}


def _members(data: bytes) -> list[tuple[str, bytes]] | None:
    # These are imported here, since most sweeps meet no archive and should start sooner.
    if data.startswith(b"PK\3\4"):
        import zipfile

        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            if sum(each.file_size for each in archive.infolist()) <= BYTES_MAX:
                return [(each.filename, archive.read(each)) for each in archive.infolist()]
    elif data.startswith(b"ustar", 257):
        import tarfile

        with tarfile.open(fileobj=io.BytesIO(data), mode="r:") as tar:
            if sum(each.size for each in tar) <= BYTES_MAX:
                files = ((each, tar.extractfile(each) if each.isfile() else None) for each in tar)
                return [(each.name, file.read() if file else each.linkname.encode()) for each, file in files]
    return None
