"""Reads a home as fields: single values, each with an address that does not depend on the layout around it.

Two versions of a program can then be compared though one has added a column, a key or a member.
"""

import hashlib
import io
import json
import re
import stat
import tarfile
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from harness.rows.contents import SCHEMA, RecordStore
from harness.state.content import Content, content_of
from harness.state.databases import Databases, files_of, is_database
from harness.state.documents import lost_comments, parse_document
from harness.state.records import BYTES_MAX, is_binary
from harness.state.sidecars import SIDECARS
from harness.state.tree import Node, Tree

MEMBER = "!/"
"""Stands between an archive's path and that of a member."""
NULL, LINE, COMMENT, ITSELF, HEALTH = "NULL", "line", "comment", "", "health"

_ARCHIVE_BYTES_MAX = 256 << 20
NAMING_KEYS = ("id", "name", "key", "slug")
_ASSIGNMENT = re.compile(r"(?:export )?([A-Za-z_]\w*)=(.*)")
_KEYS = re.compile(r"\[[^]]*\]")
_FILES_KEPT = 4096


class Field(NamedTuple):
    path: str
    address: str
    """Like `sessions[a1].title` or `model.default`. The keys of rows and of list items are in brackets."""
    value: str

    @property
    def column(self) -> str:
        """The address with no keys, which is the same for each row of a table."""
        return _KEYS.sub("", self.address)

    @property
    def is_unique(self) -> bool:
        """Whether no other field of its file can have its address."""
        return self.address not in (ITSELF, LINE, COMMENT) and "[]" not in self.address


class FieldReader:
    def __init__(self, scratch: Path) -> None:
        self._databases = Databases(scratch, lambda tree: None, {})
        self._read: dict[object, list[tuple[str, str]]] = {}

    def fields(self, tree: Tree, paths: Iterable[str]) -> Iterator[Field]:
        for path in paths:
            if path in tree:
                yield from (Field(path, *pair) for pair in self._pairs(tree, path))

    def _pairs(self, tree: Tree, path: str) -> list[tuple[str, str]]:
        node = tree[path]
        if node.kind != "file":
            text = bytes(node.content).decode(errors="replace")
            return [(ITSELF, f"a link to {text}")] if node.kind == "link" else []
        is_yaml, is_runnable = path.endswith((".yaml", ".yml")), bool(node.mode & stat.S_IXUSR)
        key = signature(tree, path), is_yaml, is_runnable
        if key not in self._read:
            if len(self._read) > _FILES_KEPT:
                self._read.clear()
            store = self._databases.read(tree, path) if is_database(tree, path) else None
            pairs = _of_database(store) if store else _of_file(node.content, is_yaml)
            self._read[key] = [(ITSELF, "a file"), *[(ITSELF, "executable")] * is_runnable, *pairs]
        return self._read[key]


def signature(tree: Tree, path: str) -> object:
    """It is equal for two files that have the same fields, short of what only reading them would tell."""
    node = tree.get(path)
    return node and (node.kind, node.mode & stat.S_IXUSR, *map(hash, files_of(tree, path)))


def opened(tree: Tree, paths: Iterable[str]) -> tuple[Tree, set[str]]:
    """The tree with the members of these paths' archives beside them, and those paths with the members' too.

    A database stands for its journals.
    """
    members, wanted = dict[str, Node](), set[str]()
    for path in paths:
        if path.endswith(SIDECARS) and is_database(tree, main := path.rpartition("-")[0]):
            path = main
        wanted.add(path)
        if (node := tree.get(path)) and node.kind == "file" and (inside := _members(node.content)) is not None:
            members[path] = node._replace(content=content_of(b""))
            members |= {f"{path}{MEMBER}{name}": member for name, member in inside.items()}
    whole = {**tree, **members} if members else tree
    return whole, wanted | {path for path in members if not path.endswith(SIDECARS)}


def _members(content: Content) -> dict[str, Node] | None:
    """Other files stay out of the cache, from which they would push the archives."""
    head = content.read(0, 512)
    is_a_zip = head.startswith(b"PK\3\4")
    is_a_tar = head.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ")) or head.startswith(b"ustar", 257)
    return _unpacked(content, is_a_zip) if is_a_zip or is_a_tar else None


@lru_cache(maxsize=16)
def _unpacked(content: Content, is_a_zip: bool) -> dict[str, Node] | None:
    with suppress(Exception):  # Each library has its own errors for a damaged file, which is then read as bytes.
        if is_a_zip:
            with zipfile.ZipFile(io.BytesIO(bytes(content))) as archive:
                files = [each for each in archive.infolist() if not each.is_dir()]
                if sum(each.file_size for each in files) <= _ARCHIVE_BYTES_MAX:
                    return {each.filename: _member(archive.read(each), each.external_attr >> 16) for each in files}
        else:
            with tarfile.open(fileobj=io.BytesIO(bytes(content))) as tar:
                if sum(each.size for each in tar) <= _ARCHIVE_BYTES_MAX:
                    found = ((each, tar.extractfile(each)) for each in tar if each.isfile())
                    return {each.name: _member(file.read(), each.mode) for each, file in found if file}
    return None


def _member(data: bytes, mode: int) -> Node:
    return Node(0, "file", content_of(data), stat.S_IMODE(mode), 0)


def _of_database(store: RecordStore) -> Iterator[tuple[str, str]]:
    yield HEALTH, "sound" if store.sound and not store.stale else f"damaged ({store.health.state})"
    for name, table in store.tables.items():
        if name in store.searches:
            continue
        for row in table.rows:
            cells = dict(zip(table.columns, map(_text, row), strict=True))
            if name != SCHEMA:
                label = _label(",".join(cells[column] for column in table.key if column in cells))
                for column, value in cells.items():
                    yield from _leaves(f"{name}[{label}].{column}", _json_in(value))
            elif cells["type"] in ("table", "trigger"):
                yield f"{SCHEMA}[{_label(cells['name'])}]", cells["type"]


def _of_file(content: Content, is_yaml: bool) -> Iterator[tuple[str, str]]:
    data = bytes(content)
    if content.size > BYTES_MAX or is_binary(content):
        yield "bytes", _text(data)
        return
    text = data.decode("utf-8-sig", errors="replace")
    if isinstance(document := _json_in(text), dict | list):
        yield from _leaves("", document)
    elif is_yaml and isinstance(document := parse_document(data), dict | list):
        yield from _leaves("", document)
        yield from ((COMMENT, comment) for comment in lost_comments(data, b""))
    else:
        for line in filter(str.strip, text.splitlines()):
            if found := _ASSIGNMENT.fullmatch(line):
                yield found[1], found[2].strip("\"'")
            elif isinstance(item := _json_in(line), dict):
                yield from _leaves("", [item])
            else:
                yield LINE, line


def _json_in(text: str) -> object:
    if text.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(text)
    return text


def _leaves(address: str, value: object) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _leaves(f"{address}.{key}" if address else str(key), inner)
    elif isinstance(value, list):
        for item in value:
            name = next((item[key] for key in NAMING_KEYS if key in item), "") if isinstance(item, dict) else ""
            yield from _leaves(f"{address}[{_label(str(name))}]", item)
    elif isinstance(value, str) and isinstance(inner := _json_in(value), dict | list):
        yield from _leaves(address, inner)
    else:
        yield address, _text(value)


def _label(key: str) -> str:
    return key.replace("]", ")")


def _text(value: object) -> str:
    if not isinstance(value, bytes):
        return NULL if value is None else str(value)
    try:
        return value.decode()
    except UnicodeDecodeError:
        return f"{len(value)} bytes with the digest {hashlib.sha256(value).hexdigest()[:16]}"
