"""A folder's whole state as a value: every path in it, and the node that the path names."""

import os
import stat
from collections.abc import Iterator
from typing import Literal, NamedTuple

from harness.errors import CannotJudge
from harness.sweep.disk.content import EMPTY, Content, content_of, load

NodeKind = Literal["file", "folder", "link", "pipe"]
Inode = tuple[int, int]

# Sockets and devices hold no state, and are left out.
KINDS: dict[int, NodeKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFIFO: "pipe"}
BYTES_MAX = 2 << 30  # A tree lives in memory.


class Node(NamedTuple):
    number: int
    """Paths whose nodes share a number are hard links to one file."""
    kind: NodeKind
    content: Content
    """A file's bytes, or the text of a symbolic link."""
    mode: int
    modified_ns: int

    def same(self, other: "Node | None") -> bool:
        """Modes and times are carried along, but never compared."""
        return other is not None and self.kind == other.kind and self.content == other.content


Tree = dict[str, Node]
"""Keyed by relative path, with each folder before what is in it. The top folder is ``""``."""


def inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def read_node(number: int, path: str, status: os.stat_result) -> Node:
    kind = KINDS[stat.S_IFMT(status.st_mode)]
    content = load(path) if kind == "file" else content_of(os.fsencode(os.readlink(path))) if kind == "link" else EMPTY
    return Node(number, kind, content, stat.S_IMODE(status.st_mode), status.st_mtime_ns)


def walk(top: str) -> Iterator[tuple[str, str, os.stat_result]]:
    """The relative path, real path and status of `top` and of all below it. No link is followed."""
    waiting = [("", top)]
    while waiting:
        relative, path = waiting.pop()
        status = os.lstat(path)
        if stat.S_IFMT(status.st_mode) in KINDS:
            yield relative, path, status
        if stat.S_ISDIR(status.st_mode):
            prefix = f"{relative}/" if relative else ""
            waiting += [(prefix + name, f"{path}/{name}") for name in sorted(os.listdir(path), reverse=True)]


def measured_walk(top: str) -> list[tuple[str, str, os.stat_result]]:
    found = list(walk(top))
    if sum({inode(status): min(status.st_size, status.st_blocks * 512) for *_, status in found}.values()) > BYTES_MAX:
        raise CannotJudge(f"{top} holds more than {BYTES_MAX >> 30} GB, which is more than the disk model takes")
    return found


def scan(folder: str | os.PathLike[str]) -> Tree:
    nodes: dict[Inode, Node] = {}
    tree = {}
    for relative, path, status in measured_walk(os.path.realpath(folder)):
        if inode(status) not in nodes:
            nodes[inode(status)] = read_node(len(nodes), path, status)
        tree[relative] = nodes[inode(status)]
    return tree


def is_wal_index(path: str) -> bool:
    """SQLite changes its `-shm` file through a mapping, and rebuilds it when it is missing."""
    return path.endswith("-shm") and os.path.isfile(path.removesuffix("-shm"))
