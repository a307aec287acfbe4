"""Checks that no crash state lets more users read some data than can read it before and after the command."""

import stat
from collections.abc import Iterator

from harness.state.content import Content
from harness.state.problems import Problem
from harness.state.references import References
from harness.state.tree import Tree, changed_paths

_EVERYONE = stat.S_IRGRP | stat.S_IROTH


def readers(tree: Tree, path: str) -> int:
    """Returns the group's and others' read bits, less those that a parent folder below the home blocks."""
    bits = tree[path].mode & _EVERYONE
    while (path := path.rpartition("/")[0]) and path in tree:
        bits &= tree[path].mode << 2
    return bits


class ReadPermissions:
    def __init__(self, references: References) -> None:
        self._references, self._tree = references, references.before
        self._allowed: dict[Content, int] = {}
        ends = (references.before, *references.afters)
        modes = {(node.kind, node.mode) for tree in ends for path, node in tree.items() if path}
        # Shifting a folder's mode by 2 puts its search bits in the place of the read bits.
        read_bits = (mode << 2 if kind == "folder" else mode for kind, mode in modes)
        is_all_public = all(bits & _EVERYONE == _EVERYONE for bits in read_bits)
        for tree in () if is_all_public else ends:
            for path, node in tree.items():
                if node.kind == "file" and node.content.size:
                    self._allowed[node.content] = self._allowed.get(node.content, 0) | readers(tree, path)
        self._has_private_files = any(bits != _EVERYONE for bits in self._allowed.values())
        self._exposed: set[str] = set()

    def problems(self, tree: Tree) -> Iterator[Problem]:
        if not self._has_private_files:
            return
        paths, last, self._tree = changed_paths(self._tree, tree), self._tree, tree
        folders = (path for path in paths if path in tree and path in last and tree[path].kind == "folder")
        if any(tree[path].mode != last[path].mode for path in folders):
            paths.update(tree)
        self._exposed -= paths
        self._exposed.update(path for path in paths if self._is_exposed(tree, path))
        for path in sorted(self._exposed, key=lambda path: (not self._references.is_known(path), path))[:1]:
            details = (f"mode: {tree[path].mode:o}; before and after, fewer users may read this data",)
            yield Problem("exposed", path, f"{path} readable by other users", details)

    def _is_exposed(self, tree: Tree, path: str) -> bool:
        references, node = self._references, tree.get(path)
        if not node or node.kind != "file" or not node.content.size or not references.is_judged(path):
            return False
        ends = (references.before, *references.afters)
        allowed = self._allowed.get(node.content, _EVERYONE)
        if all(path in end for end in ends[1:]) and (path in ends[0] or node.content not in self._allowed):
            allowed = 0
            for end in ends:
                allowed |= readers(end, path) if path in end else 0
        return bool(readers(tree, path) & ~allowed)
