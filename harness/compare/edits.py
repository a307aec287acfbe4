"""Makes the edits of a trial."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import deepcopy
from io import StringIO
from itertools import groupby
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from harness.compare.database_edits import edited_database
from harness.compare.trials import DAY, TWIN_MARK, Edit
from harness.state.content import Content, content_of
from harness.state.databases import is_database
from harness.state.fields import NAMING_KEYS
from harness.state.sidecars import SIDECARS
from harness.state.tree import Node, Tree, revised

LINKED = ".linked"
DOCUMENTS = (".json", ".yaml", ".yml")
_NOTHING: tuple[object, ...] = (None, "", [], {})
_COPIES_MAX, _COPIED_BYTES_MAX = 110, 24 << 20


def edited(tree: Tree, edits: Iterable[Edit]) -> Tree:
    """An edit that does not fit the home is left out."""
    for (path, is_of_rows), group in groupby(edits, lambda each: (each.path, each.kind in ("sql", "twin", "level"))):
        own = list(group)
        if is_of_rows and path in tree and is_database(tree, path):
            files = {path + end: _holding(tree[path], each) for end, each in edited_database(tree, path, own).items()}
            tree = revised(tree, {**dict.fromkeys(path + suffix for suffix in SIDECARS), **files})
            continue
        for edit in own:
            tree = revised(tree, _changes(tree, edit, tree[path])) if path in tree else tree
    return tree


def _holding(node: Node, content: Content) -> Node:
    return node._replace(number=hash((node.number, content)) % 2**62, content=content)


def _changes(tree: Tree, edit: Edit, node: Node) -> dict[str, Node | None]:
    path = edit.path
    if edit.kind == "remove":
        inside = (each for each in tree if each.startswith(f"{path}/"))
        return dict.fromkeys([path, *inside, *(path + suffix for suffix in SIDECARS)])
    if edit.kind == "link":
        # As a dotfiles manager leaves it. With the world's folder for a value, the link has a full path.
        name = f"{edit.value}/{path}" if edit.value else path.rpartition("/")[2]
        moved = {f"{path}{LINKED}{each[len(path) :]}": tree[each] for each in tree if f"{each}/".startswith(f"{path}/")}
        link = Node(-hash(edit) % 2**62, "link", content_of(f"{name}{LINKED}".encode()), 0o777, node.modified_ns)
        return dict.fromkeys(each for each in tree if each.startswith(f"{path}/")) | moved | {path: link}
    if edit.kind == "multiply":
        return _older_copies(tree, path)
    if edit.kind == "chmod":
        return {path: node._replace(number=hash((node.number, edit)) % 2**62, mode=int(edit.value, 8))}
    if edit.kind == "create":
        return _created(tree, edit, node)
    return {path: _holding(node, content_of(rewritten(bytes(node.content), edit)))} if node.kind == "file" else {}


def _older_copies(tree: Tree, path: str) -> dict[str, Node | None]:
    """Of a file or folder whose name begins with a year. Each is a year older than the one before."""
    folder, _, name = path.rpartition("/")
    inside = {each.removeprefix(path): node for each, node in tree.items() if f"{each}/".startswith(f"{path}/")}
    count = min(_COPIES_MAX, _COPIED_BYTES_MAX // (1 + sum(node.content.size for node in inside.values())))
    return {
        copy: node._replace(number=hash(copy) % 2**62, modified_ns=max(node.modified_ns - age * 365 * DAY * 10**9, 0))
        for age in range(1, min(count, int(name[:4])) + 1)
        for rest, node in inside.items()
        if (copy := f"{folder}/{int(name[:4]) - age:04}{name[4:]}{rest}") not in tree
    }


def _created(tree: Tree, edit: Edit, folder: Node) -> dict[str, Node | None]:
    """The key is a new file's path in the folder."""
    created, path = dict[str, Node | None](), edit.path
    *names, last = edit.key.split("/")
    for name in names:
        if (path := f"{path}/{name}") not in tree or tree[path].kind != "folder":
            created[path] = folder._replace(number=hash(path) % 2**62)
    path, text = f"{path}/{last}", edit.value or "A file that the user has made: heron 4821."
    created[path] = Node(hash(path) % 2**62, "file", content_of(f"{text}\n".encode()), 0o644, folder.modified_ns)
    return created if folder.kind == "folder" and not any(each in tree for each in created) else {}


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
        case "replace":
            return data.replace(edit.key.encode(), edit.value.encode())
        case "sql":
            return data
        case "twin" if not edit.path.endswith(DOCUMENTS):
            return _with_a_twin_line(data, edit.key.encode()) if edit.key else re.sub(rb".+\n", rb"\g<0>\g<0>", data)
    with suppress(ValueError, YAMLError, TypeError, AttributeError, LookupError):
        if not edit.path.endswith((".yaml", ".yml")):
            return json.dumps(_with_key(json.loads(data), edit), indent=2).encode()
        yaml, text = YAML(), StringIO()
        yaml.preserve_quotes = True
        yaml.dump(_with_key(yaml.load(data), edit), text)
        return text.getvalue().encode()
    return data


def _with_a_twin_line(data: bytes, text: bytes) -> bytes:
    """The first line that has the text is followed by a near copy, and by what parts the file's entries."""
    lines = data.split(b"\n")
    marks = [line for line in lines if line.strip() and not re.search(rb"\w", line)]
    between = [mark for mark, count in Counter(marks).most_common(1) if count * 4 > len(lines)]
    for at in [at for at, line in enumerate(lines) if text in line][:1]:
        lines[at + 1 : at + 1] = [*between, lines[at] + TWIN_MARK.encode()]
    return b"\n".join(lines)


def _with_key(document: Any, edit: Edit) -> Any:
    """A key is dotted, and in a list it means each item."""
    if edit.kind == "key-everywhere":
        for record in list(_records(document)):
            record.setdefault(edit.key, json.loads(edit.value))
        return document
    if edit.kind == "level":
        _level(document[edit.key])
        return document
    *names, key = edit.key.split(".")
    holders = [document]
    for name in names:
        holders = [section.setdefault(name, {}) for holder in holders for section in _items(holder)]
    if edit.kind == "twin":
        for holder in holders:
            _add_twins(holder, key, edit.value)
        return document
    for section in (each for holder in holders for each in _items(holder)):
        if edit.kind == "drop-key":
            section.pop(key, None)
        elif edit.kind == "copy-key":
            section.setdefault(edit.value, deepcopy(section[key]))
        else:
            section[key] = json.loads(edit.value)
    return document


def _records(value: Any) -> Iterator[dict[str, Any]]:
    """The mappings that have a plain value. One that has only mappings is a collection, whose keys are names."""
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    if isinstance(value, dict) and not all(isinstance(each, dict | list) for each in inner):
        yield value
    for each in inner:
        yield from _records(each)


def _level(value: Any) -> None:
    """In each collection, a record takes from the others what it lacks."""
    inner = list(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())
    if all(isinstance(each, dict) for each in inner):
        held = {key: own for record in inner for key, own in record.items() if own not in _NOTHING}
        for record in inner:
            record.update({key: deepcopy(own) for key, own in held.items() if record.get(key) in _NOTHING})
    for each in inner:
        _level(each)


def _add_twins(holder: Any, key: str, value: str) -> None:
    """To a list of texts that the key holds, or to a list whose items have the key."""
    if not isinstance(holder, list):
        if isinstance(texts := holder.get(key), list):
            texts += [each + TWIN_MARK for each in texts if isinstance(each, str)]
        return
    for twin in [deepcopy(each) for each in holder if key in each]:
        for name in {key, next((each for each in NAMING_KEYS if each in twin), key)}:
            if isinstance(twin[name], str) or name != key:
                twin[name] += TWIN_MARK if isinstance(twin[name], str) else 1000
        twin.update({key: json.loads(value)} if value else {})
        holder.append(twin)


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list) else [value]
