"""Makes a real folder hold one tree after another, rewriting only what differs."""

import errno
import os
import stat
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from itertools import count

from harness.backends.events import Call, Watcher, ops
from harness.errors import CannotJudge
from harness.state.content import Spool
from harness.state.tree import (
    KINDS,
    ExtendedAttributes,
    Inode,
    Node,
    Tree,
    changed_paths,
    inode,
    read_extended_attributes,
    read_node,
    require_small,
    revised,
)
from harness.sweep.disk.statuses import Statuses, open_up, with_parents

_PATCHED_MIN = 1 << 20  # A smaller file is as quick to write again as to patch.


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


class _IndirectChanges(Watcher):
    """Notes the files that may change without any change to the status of their paths.

    A store through a mapping need not change a file's times, and on tmpfs it does not once the page was read. A write
    through a new hard link is reported under that name alone.
    """

    ops = ops("map", "link")

    def __init__(self, statuses: Statuses) -> None:
        self.writable: set[Inode] = set()
        self._statuses = statuses

    def before(self, call: Call) -> None:
        with suppress(OSError):
            if call.op == "link":
                self._statuses.linked.update(inode(look(call.path)) for look in (os.lstat, os.stat))
            # The descriptor decides, since `mprotect` can make a mapping writable later.
            elif (file := call.file()).flags() & os.O_ACCMODE == os.O_RDWR:
                self.writable.add(inode(os.stat(file.source())))


class StateFolder:
    """Owns `folder`. Whatever is in it, even if it was put there between two calls, is replaced by the next tree."""

    def __init__(self, folder: str | os.PathLike[str], *, sees_every_run: bool = False) -> None:
        """`sees_every_run` promises that `watcher` sees every process that uses the folder, which saves walking it."""
        self.folder = os.path.realpath(folder)
        self._statuses = Statuses(self.folder, may_listen=sees_every_run)
        self._path = self._statuses.path
        self._tree: Tree = {}
        self._shown: dict[str, os.stat_result] = {}
        self._unsure: set[str] = set()
        """The paths that may have changed since they were materialized."""
        self._fresh_numbers = count(-1, -1)
        self.watcher = _IndirectChanges(self._statuses)
        """This must watch every process that runs in the folder."""

    def materialize(self, tree: Tree) -> None:
        statuses = self._statuses
        self._unsure |= statuses.refresh(opens_up=True)
        self._unsure = unsure = with_parents(self._unsure | changed_paths(self._tree, tree))
        kept = self._clear_all_but(tree, sorted(unsure))
        wanted = [(path, node) for path in sorted(unsure) if (node := tree.get(path))]
        missing = [(path, node) for path, node in wanted if path not in kept]
        numbers = {node.number for _, node in missing}
        linked = ((path, node) for path, node in tree.items() if node.number in numbers) if missing else ()
        sources = {node.number: path for path, node in linked if path in kept or path not in unsure}
        for path, node in missing:
            source = sources.setdefault(node.number, path)
            _create(self._path(path), node, None if source == path else self._path(source))
        changed = statuses.refresh(opens_up=True, expected=len(wanted))
        self._shown.update((path, statuses.by_path[path]) for path in changed & statuses.by_path.keys())
        self._tree, self._unsure = tree, set()
        self.watcher.writable.clear()
        # Innermost first, since a folder's mode may shut us out of it.
        for path in sorted(unsure | changed, reverse=True):
            if (node := tree.get(path)) and node.kind == "folder":
                _set_attributes(self._path(path), node)

    def read(self) -> Tree:
        """Returns what the folder holds now. It reads only the files that have changed since `materialize`."""
        self._unsure |= self._statuses.refresh()
        by_path, nodes, spool = self._statuses.by_path, dict[Inode, Node](), Spool()
        present = {path: by_path[path] for path in self._unsure & by_path.keys()}
        require_small(self.folder, present.values())
        changes: dict[str, Node | None] = dict.fromkeys(self._unsure)
        for path, status in sorted(present.items()):
            if stat.S_IFMT(status.st_mode) in KINDS:
                if inode(status) not in nodes:
                    nodes[inode(status)] = self._untouched(path, status) or read_node(
                        next(self._fresh_numbers), self._path(path), status, spool, self._tree.get(path)
                    )
                changes[path] = nodes[inode(status)]
        return revised(self._tree, changes)

    @property
    def statuses(self) -> Mapping[str, os.stat_result]:
        """The status of each path, as of the last `materialize` or `read`."""
        return self._statuses.by_path

    def remove(self) -> None:
        self.materialize({})

    def _untouched(self, relative: str, status: os.stat_result) -> Node | None:
        node, shown = self._tree.get(relative), self._shown.get(relative)
        is_as_shown = node and node.kind != "folder" and shown and _signature(shown) == _signature(status)
        return node if is_as_shown and inode(status) not in self.watcher.writable else None

    def _clear_all_but(self, tree: Tree, unsure: list[str]) -> set[str]:
        kept, unwanted_folders, patches = set(), [], []
        for relative in unsure:
            if not (status := self._statuses.by_path.get(relative)):
                continue
            path, wanted = self._path(relative), tree.get(relative)
            if stat.S_ISDIR(status.st_mode):
                open_up(path, os.lstat(path))
                if wanted and wanted.kind == "folder":
                    kept.add(relative)
                else:
                    unwanted_folders.append(path)
            elif wanted and self._untouched(relative, status) == wanted:
                kept.add(relative)
            elif wanted and _is_worth_patching(wanted, status):
                patches.append((relative, wanted, self._untouched(relative, status)))
            else:
                os.unlink(path)
        names = Counter(node.number for node in tree.values()) if patches else {}
        for relative, wanted, held in patches:
            if names[wanted.number] > 1:  # It must be replaced by a hard link to another path.
                os.unlink(self._path(relative))
                continue
            wanted.content.save_over(self._path(relative), held.content if held else None)
            _set_attributes(self._path(relative), wanted)
            kept.add(relative)
        for path in reversed(unwanted_folders):
            os.rmdir(path)
        return kept


def _is_worth_patching(wanted: Node, status: os.stat_result) -> bool:
    is_plain = stat.S_ISREG(status.st_mode) and status.st_nlink == 1 and status.st_mode & 0o600 == 0o600
    return is_plain and wanted.kind == "file" and min(status.st_size, wanted.content.size) >= _PATCHED_MIN


def _create(path: str, node: Node, source: str | None) -> None:
    if node.kind == "folder":
        return os.mkdir(path)
    if source:
        return os.link(source, path, follow_symlinks=False)
    if node.kind == "file":
        node.content.save(path)
    elif node.kind == "link":
        os.symlink(bytes(node.content), path)
    else:
        os.mkfifo(path)
    return _set_attributes(path, node)


def _set_attributes(path: str, node: Node) -> None:
    os.utime(path, ns=(node.modified_ns, node.modified_ns), follow_symlinks=False)
    if node.kind in ("file", "folder"):
        _set_extended_attributes(path, node.extended_attributes)
    if node.kind != "link":
        os.chmod(path, node.mode)


def _set_extended_attributes(path: str, wanted: ExtendedAttributes) -> None:
    """Sets exactly these attributes.

    Even a new file may have others, inherited from its folder's default access list.
    """
    present = read_extended_attributes(path)
    if present == wanted:
        return
    os.chmod(path, stat.S_IRWXU)
    for name in dict(present).keys() - dict(wanted).keys():
        os.removexattr(path, name)
    # An access list goes last, since it may take away our own right to write.
    for name, value in sorted(wanted, key=lambda attribute: not attribute[0].startswith("user.")):
        try:
            os.setxattr(path, name, value)
        except OSError as error:
            # A user namespace cannot name the other users in an access list, and nothing in it runs as one of them.
            if error.errno != errno.EINVAL or name.startswith("user."):
                reason = f"cannot give the copy of {os.path.basename(path)} the attribute {name}: {error.strerror}"
                raise CannotJudge(f"{reason}; set TMPDIR to a folder on the home's file system") from error
