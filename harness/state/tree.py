"""A folder's whole state as a value: every path in it, and the node that the path names."""

import errno
import os
import stat
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from functools import cached_property
from operator import itemgetter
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
        """A hash of everything that a program can see of the node, except its times."""
        return hash((self.kind, self.content, self.access))

    def same(self, other: "Node | None") -> bool:
        """Whether the kind and the content are equal. Modes, times and extended attributes are not compared."""
        return other is not None and self.kind == other.kind and self.content == other.content


Tree = Mapping[str, Node]
"""Keyed by relative path, with each folder before what is in it. The top folder is ``""``."""


class Lineage(NamedTuple):
    """A tree's position in the replay that made it, which makes two trees of one replay cheap to compare."""

    log: list[str]
    """Each path that the replay has changed, in order. The list is shared, and grows as the replay goes on."""
    length: int
    damaged: frozenset[str] = frozenset()


class Revision(Tree):
    """A tree that is stored as a few changes to another, where None removes a path. It is merged only when iterated."""

    def __init__(
        self, base: Tree, changes: Mapping[str, Node | None], lineage: Lineage | None = None, digest: int = 0
    ) -> None:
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
        whole = dict(self._base)
        for path, node in self._changes.items():
            if node:
                whole[path] = node
            else:
                whole.pop(path, None)
        return {path: whole[path] for path in sorted(whole)}

    def __iter__(self) -> Iterator[str]:
        return iter(self._whole)

    def __len__(self) -> int:
        return len(self._base) + sum(bool(node) - (path in self._base) for path, node in self._changes.items())

    def keys(self) -> KeysView[str]:
        return self._whole.keys()

    def items(self) -> ItemsView[str, Node]:
        return self._whole.items()

    def values(self) -> ValuesView[Node]:
        return self._whole.values()


def _parts(tree: Tree) -> tuple[Tree, Mapping[str, Node | None]]:
    return (tree._base, tree._changes) if isinstance(tree, Revision) else (tree, {})


def revised(tree: Tree, changes: Mapping[str, Node | None]) -> Revision:
    base, earlier = _parts(tree)
    return Revision(base, {path: node for path, node in {**earlier, **changes}.items() if node is not base.get(path)})


def changed_paths(one: Tree, other: Tree) -> set[str]:
    """Returns every path that differs, and perhaps more.

    For two trees of one replay, it reads only the steps between.
    """
    ours, theirs = (tree.lineage if isinstance(tree, Revision) else None for tree in (one, other))
    if ours and theirs and ours.log is theirs.log:
        first, last = sorted((ours.length, theirs.length))
        return {*ours.log[first:last], *ours.damaged, *theirs.damaged}
    (base, changes), (other_base, other_changes) = _parts(one), _parts(other)
    paths = {*changes, *other_changes}
    if base is not other_base:
        paths.update(
            [path for path, node in base.items() if other_base.get(path) is not node], other_base.keys() - base.keys()
        )
    return {path for path in paths if one.get(path) is not other.get(path)}


def inode(status: os.stat_result) -> Inode:
    return status.st_dev, status.st_ino


def read_node(number: int, path: str, status: os.stat_result, spool: Spool, like: Node | None = None) -> Node:
    """Reads one path. `like` is a node that probably has most of the same bytes, with which storage is shared."""
    kind, content = KINDS[stat.S_IFMT(status.st_mode)], EMPTY
    if kind == "file":
        content = load(path, spool, like.content if like else EMPTY)
    elif kind == "link":
        content = content_of(os.fsencode(os.readlink(path)))
    attributes = read_extended_attributes(path) if kind in ("file", "folder") else ()
    return Node(number, kind, content, stat.S_IMODE(status.st_mode), status.st_mtime_ns, attributes)


def read_extended_attributes(path: str) -> ExtendedAttributes:
    """Returns the user attributes and the access lists. A symbolic link is followed."""
    try:
        names = os.listxattr(path) if hasattr(os, "listxattr") else []
    except OSError as error:
        if error.errno == errno.ENOTSUP:
            return ()
        raise
    return tuple((name, os.getxattr(path, name)) for name in sorted(names) if name.startswith(_COPIED_ATTRIBUTES))


def walk(top: str) -> Iterator[tuple[str, str, os.stat_result]]:
    """Yields the relative path, real path and status of `top` and of all below it. No link is followed."""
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
    require_small(top, (status for *_, status in found))
    return found


def require_small(top: str, statuses: Iterable[os.stat_result]) -> None:
    if sum({status.st_ino: min(status.st_size, status.st_blocks * 512) for status in statuses}.values()) > BYTES_MAX:
        raise CannotJudge(f"{top} holds more than {BYTES_MAX >> 30} GB, which is more than the disk model takes")


def scan(folder: str | os.PathLike[str]) -> dict[str, Node]:
    """Reads a folder as a tree. Nodes are numbered in path order, as in a recording, so that the two can share them."""
    nodes: dict[Inode, Node] = {}
    tree, spool = {}, Spool()
    for relative, path, status in sorted(measured_walk(os.path.realpath(folder)), key=itemgetter(0)):
        if (key := inode(status)) not in nodes:
            nodes[key] = read_node(len(nodes), path, status, spool)
        tree[relative] = nodes[key]
    return tree


def is_wal_index(path: str) -> bool:
    """Whether the path is a database's `-shm` file, which SQLite changes through a mapping and can rebuild."""
    return path.endswith("-shm") and os.path.isfile(path.removesuffix("-shm"))
