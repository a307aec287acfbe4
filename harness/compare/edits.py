"""Makes the edits of a trial."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from copy import deepcopy
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from harness.compare.trials import Edit
from harness.state.content import content_of
from harness.state.databases import files_of
from harness.state.sidecars import SIDECARS
from harness.state.tree import Node, Tree, revised

LINKED = ".linked"


def edited(tree: Tree, edits: Iterable[Edit]) -> Tree:
    """An edit that does not fit the home is left out."""
    for edit in edits:
        if node := tree.get(edit.path):
            tree = revised(tree, _changes(tree, edit, node))
    return tree


def _changes(tree: Tree, edit: Edit, node: Node) -> dict[str, Node | None]:
    path = edit.path
    if edit.kind == "remove":
        inside = (each for each in tree if each.startswith(f"{path}/"))
        return dict.fromkeys([path, *inside, *(path + suffix for suffix in SIDECARS)])
    if edit.kind == "link":
        # As a dotfiles manager leaves it.
        name = path.rpartition("/")[2]
        moved = {f"{path}{LINKED}{each[len(path) :]}": tree[each] for each in tree if f"{each}/".startswith(f"{path}/")}
        link = Node(-hash(edit) % 2**62, "link", content_of(f"{name}{LINKED}".encode()), 0o777, node.modified_ns)
        return dict.fromkeys(each for each in tree if each.startswith(f"{path}/")) | moved | {path: link}
    # A database's file alone is not the database while a journal has content.
    if node.kind != "file" or (edit.kind == "sql" and any(each and each.size for each in files_of(tree, path)[1:])):
        return {}
    content = content_of(rewritten(bytes(node.content), edit))
    return {path: node._replace(number=hash((edit, content)) % 2**62, content=content)}


def rewritten(data: bytes, edit: Edit) -> bytes:
    match edit.kind:
        case "append":
            return data.rstrip(b"\n") + f"\n{edit.value or '# A line that the user has added: heron 4821.'}\n".encode()
        case "cut":
            return data[: len(data) * 2 // 3]
        case "garble":
            return data[: len(data) // 2] + b"\n\t{]: \xff'\n" + data[len(data) // 2 + 9 :]
        case "empty":
            return b""
        case "bom":
            return b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n")
        case "sql":
            return _after_statement(data, edit.value)
    with suppress(ValueError, YAMLError, TypeError, AttributeError, LookupError):
        if not edit.path.endswith((".yaml", ".yml")):
            return json.dumps(_with_key(json.loads(data), edit), indent=2).encode()
        yaml, text = YAML(), StringIO()
        yaml.preserve_quotes = True
        yaml.dump(_with_key(yaml.load(data), edit), text)
        return text.getvalue().encode()
    return data


def _after_statement(data: bytes, statement: str) -> bytes:
    """A database in memory cannot have a WAL, so the header's two bytes that ask for one are put back afterwards."""
    with suppress(sqlite3.Error), closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.deserialize(data[:18] + b"\1\1" + data[20:])
        database.execute(statement)
        edited = database.serialize()
        return edited[:18] + data[18:20] + edited[20:]
    return data


def _with_key(document: Any, edit: Edit) -> Any:
    """A key is dotted, and in a list it means each item."""
    *names, key = edit.key.split(".")
    sections = _items(document)
    for name in names:
        sections = [each for section in sections for each in _items(section.setdefault(name, {}))]
    for section in sections:
        if edit.kind == "drop-key":
            section.pop(key, None)
        elif edit.kind == "copy-key":
            section.setdefault(edit.value, deepcopy(section[key]))
        else:
            section[key] = json.loads(edit.value)
    return document


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value]
