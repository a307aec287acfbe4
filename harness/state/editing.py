"""Applies the change of a single record to a home, to learn how the program reacts to that value alone."""

import json
from contextlib import closing
from pathlib import Path

from harness.rows.sql import Connection, quote
from harness.state.content import Content, content_of, load
from harness.state.databases import files_of, temporary_copy
from harness.state.lost_records import Loss
from harness.state.records import KEYS, LINES
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree


def with_successor(tree: Tree, loss: Loss, scratch: Path) -> Tree:
    """Returns the tree with one overwritten record replaced by its successor.

    Raises ValueError or apsw.Error if the successor does not fit in the old place.
    """
    successor, old = loss.successor or {}, tree[loss.path].content
    if not loss.record.keys() <= successor.keys():
        raise ValueError("its successor has other columns")
    if loss.table == LINES:
        lines = bytes(old).splitlines(keepends=True)
        new = content_of(b"".join(_line(line, loss.row[0], successor["line"]) for line in lines))
    elif loss.table == KEYS:
        key, value = loss.row[0], successor["value"]
        assert isinstance(key, bytes)
        value = json.loads(value) if isinstance(value, bytes) else value
        new = content_of(json.dumps(_with_key(json.loads(bytes(old)), key.decode(), value)).encode())
    else:
        new = _with_row(tree, loss, scratch / "edited")
    sidecars = {loss.path + suffix for suffix in SIDECARS}
    return {path: node for path, node in tree.items() if path not in sidecars} | {
        loss.path: tree[loss.path]._replace(content=new)
    }


def _line(line: bytes, old: object, new: object) -> bytes:
    assert isinstance(old, bytes) and isinstance(new, bytes)
    return line.replace(old, new) if line.rstrip(b"\r\n") == old else line


def _with_key(document: object, key: str, value: object) -> object:
    if not key:
        return value
    if not isinstance(document, dict):
        return document
    return {
        name: _with_key(inner, key[len(name) + 1 :], value) if f"{key}.".startswith(f"{name}.") else inner
        for name, inner in document.items()
    }


def _with_row(tree: Tree, loss: Loss, copy: Path) -> Content:
    successor = loss.successor or {}
    with temporary_copy(files_of(tree, loss.path), copy):
        values = [_as_stored(successor[column]) for column in loss.columns]
        changes = ", ".join(f"{quote(column)} = ?" for column in loss.columns)
        naming = loss.shape.key or loss.columns
        where = " AND ".join(f"{quote(column)} IS ?" for column in naming)
        with closing(Connection(copy.as_uri())) as connection:
            values += [_as_stored(loss.record[column]) for column in naming]
            connection.run(f"UPDATE {quote(loss.table)} SET {changes} WHERE {where}", values)
        return content_of(bytes(load(str(copy))))


def _as_stored(value: object) -> object:
    return value.decode() if isinstance(value, bytes) else value
