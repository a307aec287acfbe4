"""Trees as JSON, for the line between the host and the guest."""

import hashlib
import zlib
from base64 import b64decode, b64encode
from typing import Any

from harness.state.content import Content
from harness.state.tree import Node, Tree


class TreeCodec:
    """Each end keeps one, so that a block crosses the line once however many states hold it."""

    def __init__(self) -> None:
        self._blocks: dict[str, bytes] = {}
        self._names: dict[bytes, str] = {}

    def encode(self, tree: Tree) -> dict[str, Any]:
        fresh = {}
        for node in tree.values():
            for block in node.content.blocks.values():
                if block not in self._names:
                    name = hashlib.sha256(block).hexdigest()[:24]
                    self._learn(name, block)
                    fresh[name] = b64encode(zlib.compress(block, 1)).decode()
        nodes = [
            [path, number, kind, mode, time, content.size, [[at, self._names[b]] for at, b in content.blocks.items()]]
            for path, (number, kind, content, mode, time) in tree.items()
        ]
        return {"blocks": fresh, "nodes": nodes}

    def decode(self, message: dict[str, Any]) -> Tree:
        for name, text in message["blocks"].items():
            self._learn(name, zlib.decompress(b64decode(text)))
        return {
            path: Node(number, kind, Content(size, {at: self._blocks[name] for at, name in blocks}), mode, time)
            for path, number, kind, mode, time, size, blocks in message["nodes"]
        }

    def _learn(self, name: str, block: bytes) -> None:
        self._blocks[name], self._names[block] = block, name
