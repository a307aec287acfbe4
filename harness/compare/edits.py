"""Makes the edits of a trial."""

import json
from collections.abc import Iterable
from contextlib import suppress
from io import StringIO
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from harness.compare.trials import Edit
from harness.state.content import content_of
from harness.state.databases import SIDECARS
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
    if node.kind != "file":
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
    with suppress(ValueError, YAMLError, TypeError, AttributeError, LookupError):
        if not edit.path.endswith((".yaml", ".yml")):
            return json.dumps(_with_key(json.loads(data), edit), indent=2).encode()
        yaml, text = YAML(), StringIO()
        yaml.preserve_quotes = True
        yaml.dump(_with_key(yaml.load(data), edit), text)
        return text.getvalue().encode()
    return data


def _with_key(document: Any, edit: Edit) -> Any:
    """A key is dotted, and in a list it means the first item."""
    *sections, key = edit.key.split(".")
    section = document
    for name in sections:
        section = section.setdefault(name, {})
        section = section[0] if isinstance(section, list) else section
    if edit.kind == "drop-key":
        del section[key]
    elif edit.kind == "lower-number":
        section[key] = int(section[key] * float(edit.value))
    else:
        section[key] = json.loads(edit.value)
    return document
