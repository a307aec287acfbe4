"""Encodes trees as JSON, for the serial line between the host and the guest."""

import hashlib
import zlib
from base64 import b64decode, b64encode
from typing import Any

from harness.state.content import Content
from harness.state.tree import Node, Tree


class TreeCodec:
    """Each end of the line keeps one codec, so that a block is sent only once however many states hold it."""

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
        return {"blocks": fresh, "nodes": {path: self._encode_node(node) for path, node in tree.items()}}

    def decode(self, message: dict[str, Any]) -> Tree:
        for name, text in message["blocks"].items():
            self._learn(name, zlib.decompress(b64decode(text)))
        return {path: self._decode_node(fields) for path, fields in message["nodes"].items()}

    def _encode_node(self, node: Node) -> list[Any]:
        blocks = [[at, self._names[block]] for at, block in node.content.blocks.items()]
        attributes = [[name, value.hex()] for name, value in node.extended_attributes]
        return [node.number, node.kind, node.mode, node.modified_ns, node.content.size, blocks, attributes]

    def _decode_node(self, fields: list[Any]) -> Node:
        number, kind, mode, time, size, blocks, attributes = fields
        content = Content(size, {at: self._blocks[name] for at, name in blocks})
        return Node(number, kind, content, mode, time, tuple((name, bytes.fromhex(text)) for name, text in attributes))

    def _learn(self, name: str, block: bytes) -> None:
        self._blocks[name], self._names[block] = block, name
