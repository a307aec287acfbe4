"""Keeps homes on disk, each as its changes to an earlier one. Names are digests, so workers can add to it at once."""

import hashlib
import json
import os
import zlib
from collections.abc import Iterable
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import NamedTuple

from harness.state.content import content_of
from harness.state.tree import Node, Tree, changed_paths


class Home(NamedTuple):
    tree: Tree
    time: float
    """When it was last used."""
    history: tuple[str, ...]
    """The command lines and edits that made it."""


class HomeStore:
    def __init__(self, folder: Path) -> None:
        self._folder, self._numbers = folder, count()
        folder.mkdir(exist_ok=True)
        self.load = lru_cache(maxsize=64)(self._load)
        # Equal files are one node, by which a folder knows that it need not write one again.
        self._node = lru_cache(maxsize=20_000)(self._read_node)

    def save(self, parent: str | None, tree: Tree, time: float, step: str) -> str:
        old = self.load(parent).tree if parent else {}
        changes = dict[str, list[object] | None]()
        for path in sorted(changed_paths(old, tree)):
            node, was = tree.get(path), old.get(path)
            if not node:
                changes[path] = None
            elif not node.same(was) or not was or node.mode != was.mode:
                changes[path] = [node.kind, self._put(bytes(node.content)), node.mode, int(time)]
        return self._put(json.dumps({"parent": parent, "time": time, "step": step, "changes": changes}).encode())

    def merged(self, home: str, onto: str) -> str | None:
        """With the last step of `home` made on `onto`. None if the two have changed one of its files differently."""
        record = json.loads(self._get(home))
        other, ends = self.load(onto), (self.load(record["parent"]).tree, self.load(home).tree)
        for path in record["changes"]:
            node = other.tree.get(path)
            if not any(node.same(end.get(path)) if node else path not in end for end in ends):
                return None
        return self._put(json.dumps(record | {"parent": onto, "time": max(other.time, record["time"])}).encode())

    def keep_only(self, homes: Iterable[str]) -> None:
        wanted, waiting = set[str](), set(homes)
        while waiting:
            wanted.add(name := waiting.pop())
            record = json.loads(self._get(name))
            wanted.update(entry[1] for entry in record["changes"].values() if entry)
            waiting |= {record["parent"]} - {None} - wanted
        for name in set(os.listdir(self._folder)) - wanted:
            (self._folder / name).unlink()

    def _load(self, name: str) -> Home:
        records = []
        while name:
            records.append(json.loads(self._get(name)))
            name = records[-1]["parent"]
        entries = {path: entry for record in reversed(records) for path, entry in record["changes"].items()}
        tree = {path: self._node(path, *entries[path]) for path in sorted(entries) if entries[path]}
        return Home(tree, records[0]["time"], tuple(record["step"] for record in reversed(records) if record["step"]))

    def _read_node(self, path: str, kind: str, digest: str, mode: int, seconds: int) -> Node:
        return Node(next(self._numbers), kind, content_of(self._get(digest)), mode, seconds * 10**9)  # type: ignore[arg-type]

    def _get(self, name: str) -> bytes:
        return zlib.decompress((self._folder / name).read_bytes())

    def _put(self, data: bytes) -> str:
        name = hashlib.sha256(data).hexdigest()[:24]
        if not (self._folder / name).exists():
            draft = self._folder / f"draft-{os.urandom(8).hex()}"
            draft.write_bytes(zlib.compress(data, 1))
            draft.replace(self._folder / name)
        return name
