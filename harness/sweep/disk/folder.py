"""Makes a real folder hold one tree after another, rewriting only what differs."""

import errno
import os
import stat
from contextlib import suppress
from itertools import count

from harness.backends.events import Call, Watcher, ops
from harness.errors import CannotJudge
from harness.state.content import Spool
from harness.state.tree import (
    ExtendedAttributes,
    Inode,
    Node,
    Tree,
    inode,
    measured_walk,
    read_extended_attributes,
    read_node,
)

_PATCHED_MIN = 1 << 20  # A smaller file is as quickly made anew.


def _signature(status: os.stat_result) -> tuple[int, ...]:
    return status.st_ino, status.st_size, status.st_mode, status.st_mtime_ns, status.st_ctime_ns


class _Mappings(Watcher):
    """A store through a mapping need not change a file's times, and on tmpfs it does not once the page was read."""

    ops = ops("map")

    def __init__(self) -> None:
        self.writable: set[Inode] = set()

    def before(self, call: Call) -> None:
        # The descriptor decides, since `mprotect` can make a mapping writable later.
        with suppress(OSError):
            file = call.file()
            if file.flags() & os.O_ACCMODE == os.O_RDWR:
                self.writable.add(inode(os.stat(file.source())))


class StateFolder:
    """Owns `folder`: whatever is there, or is put there between two calls, gives way to the next tree."""

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder = os.path.realpath(folder)
        self._shown: dict[str, tuple[Node, tuple[int, ...]]] = {}
        self._fresh_numbers = count(-1, -1)
        self.mappings = _Mappings()
        """Must watch whatever runs in the folder."""

    def show(self, tree: Tree) -> None:
        kept = self._clear_all_but(tree)
        sources = {tree[relative].number: self._path(relative) for relative in kept}
        for relative, node in tree.items():
            if relative not in kept:
                _create(self._path(relative), node, sources.get(node.number))
                sources[node.number] = self._path(relative)
        self._shown = {}
        self.mappings.writable.clear()
        # Innermost first, since a folder's mode may shut us out of it.
        for relative, node in reversed(list(tree.items())):
            if node.kind == "folder":
                _set_attributes(self._path(relative), node)
            else:
                self._shown[relative] = node, _signature(os.lstat(self._path(relative)))

    def read(self) -> Tree:
        """What the folder holds now. Only files that have changed since `show` are read."""
        nodes: dict[Inode, Node] = {}
        tree, spool = {}, Spool()
        for relative, path, status in measured_walk(self.folder):
            if inode(status) not in nodes:
                shown, _ = self._shown.get(relative, (None, ()))
                untouched = self._untouched(relative, status)
                nodes[inode(status)] = untouched or read_node(next(self._fresh_numbers), path, status, spool, shown)
            tree[relative] = nodes[inode(status)]
        return tree

    def known(self, path: str, status: os.stat_result) -> Node | None:
        """The node that was shown at this real path, if nothing has touched it since."""
        return self._untouched(path.removeprefix(f"{self.folder}/"), status)

    def remove(self) -> None:
        self._clear_all_but({})

    def _path(self, relative: str) -> str:
        return f"{self.folder}/{relative}" if relative else self.folder

    def _untouched(self, relative: str, status: os.stat_result) -> Node | None:
        node, signature = self._shown.get(relative, (None, ()))
        return node if signature == _signature(status) and inode(status) not in self.mappings.writable else None

    def _clear_all_but(self, tree: Tree) -> set[str]:
        kept, unwanted_folders = set(), []
        patches = []
        waiting = [""] if os.path.lexists(self.folder) else []
        while waiting:
            relative = waiting.pop()
            path, wanted = self._path(relative), tree.get(relative)
            status = os.lstat(path)
            if stat.S_ISDIR(status.st_mode):
                if status.st_mode & stat.S_IRWXU != stat.S_IRWXU:
                    os.chmod(path, stat.S_IRWXU)
                waiting += [f"{relative}/{name}" if relative else name for name in os.listdir(path)]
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
        numbers = {tree[relative].number for relative in kept} if patches else set()
        for relative, wanted, held in patches:
            if wanted.number in numbers:  # It must become a link to another.
                os.unlink(self._path(relative))
                continue
            wanted.content.save_over(self._path(relative), held.content if held else None)
            _set_attributes(self._path(relative), wanted)
            kept.add(relative)
            numbers.add(wanted.number)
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
    """Even a new file can have some already, since it inherits its folder's default access list."""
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
