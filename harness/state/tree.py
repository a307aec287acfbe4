"""A folder's whole state as a value: every path in it, and the node that the path names."""

import errno
import os
import stat
from collections.abc import ItemsView, Iterator, KeysView, Mapping, ValuesView
from functools import cached_property
from typing import Any, Literal, NamedTuple

from harness.errors import CannotJudge
from harness.state.content import EMPTY, Content, Spool, content_of, load

NodeKind = Literal["file", "folder", "link", "pipe"]
Inode = tuple[int, int]
ExtendedAttributes = tuple[tuple[str, bytes], ...]
"""Names with their values, in the order of the names."""

# Sockets and devices hold no state, and are left out.
KINDS: dict[int, NodeKind] = {stat.S_IFREG: "file", stat.S_IFDIR: "folder", stat.S_IFLNK: "link", stat.S_IFIFO: "pipe"}
# The other extended attributes are the system's own, such as SELinux's labels.
_COPIED_ATTRIBUTES = ("user.", "system.posix_acl_")
BYTES_MAX = 2 << 30  # A sweep keeps a few copies in the temporary folder.


class Node(NamedTuple):
    number: int
    """Paths whose nodes share a number are hard links to one file."""
    kind: NodeKind
    content: Content
    """A file's bytes, or the text of a symbolic link."""
    mode: int
    modified_ns: int
    extended_attributes: ExtendedAttributes = ()

    @property
    def access(self) -> object:
        return self.mode, self.extended_attributes

    @property
    def digest(self) -> int:
        """Of all that a program can see of it but its times."""
        return hash((self.kind, self.content, self.access))

    def same(self, other: "Node | None") -> bool:
        """Modes, times and extended attributes are carried along, but never compared."""
        return other is not None and self.kind == other.kind and self.content == other.content


Tree = Mapping[str, Node]
"""Keyed by relative path, with each folder before what is in it. The top folder is ``""``."""


class Lineage(NamedTuple):
    """Where a tree stands among those of one replay."""

    log: list[str]
    """Each path that the replay has changed, in turn. It goes on growing."""
    length: int
    damaged: frozenset[str] = frozenset()


class Revision(Tree):
    """A tree as a few changes to another, where None removes a path. It is put together only if it is gone through."""

    def __init__(self, base: Tree, changes: Mapping[str, Node | None], lineage: Lineage, digest: int) -> None:
        self._base, self._changes, self.lineage, self.digest = base, changes, lineage, digest

    def get(self, path: str, default: Any = None) -> Node | Any:
        return (self._changes[path] if path in self._changes else self._base.get(path)) or default

    def __getitem__(self, path: str) -> Node:
        node: Node | None = self.get(path)
        if node is None:
            raise KeyError(path)
        return node

    def __contains__(self, path: Any) -> bool:
        return self.get(path) is not None

    @cached_property
    def _whole(self) -> dict[str, Node]:
        return {path: node for path, node in sorted({**self._base, **self._changes}.items()) if node}

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._whole)

    def keys(self) -> KeysView[str]:
        return self._whole.keys()

    def items(self) -> ItemsView[str, Node]:
        return self._whole.items()

    def values(self) -> ValuesView[Node]:
        return self._whole.values()


def changed_paths(one: Tree, other: Tree) -> set[str]:
    """All that differ, and perhaps more. Between two trees of one replay, it costs only what lies between them."""
    if isinstance(one, Revision) and isinstance(other, Revision) and one.lineage.log is other.lineage.log:
        first, last = sorted((one.lineage.length, other.lineage.length))
        return {*one.lineage.log[first:last], *one.lineage.damaged, *other.lineage.damaged}
    return {path for path, node in one.items() if other.get(path) is not node} | (other.keys() - one.keys())


def inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def read_node(number: int, path: str, status: os.stat_result, spool: Spool, like: Node | None = None) -> Node:
    """`like` is a node with which it may share most of its bytes."""
    kind, content = KINDS[stat.S_IFMT(status.st_mode)], EMPTY
    if kind == "file":
        content = load(path, spool, like.content if like else EMPTY)
    elif kind == "link":
        content = content_of(os.fsencode(os.readlink(path)))
    attributes = read_extended_attributes(path) if kind in ("file", "folder") else ()
    return Node(number, kind, content, stat.S_IMODE(status.st_mode), status.st_mtime_ns, attributes)


def read_extended_attributes(path: str) -> ExtendedAttributes:
    """Those that programs set, and access lists. A symbolic link is followed."""
    try:
        names = os.listxattr(path) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return ()
        raise
    return tuple((name, os.getxattr(path, name)) for name in sorted(names) if name.startswith(_COPIED_ATTRIBUTES))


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


def scan(folder: str | os.PathLike[str], like: Tree | None = None) -> dict[str, Node]:
    nodes: dict[Inode, Node] = {}
    tree, spool = {}, Spool()
    for relative, path, status in measured_walk(os.path.realpath(folder)):
        if inode(status) not in nodes:
            nodes[inode(status)] = read_node(len(nodes), path, status, spool, like.get(relative) if like else None)
        tree[relative] = nodes[inode(status)]
    return tree


def is_wal_index(path: str) -> bool:
    """SQLite changes its `-shm` file through a mapping, and rebuilds it when it is missing."""
    return path.endswith("-shm") and os.path.isfile(path.removesuffix("-shm"))
