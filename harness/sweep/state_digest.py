"""Digests one state after another by file and by table, after SQLite's recovery, to tell which states are distinct."""

from collections.abc import Callable

from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree, changed_paths


class StateDigest:
    """`parts_of` gives a digest of each part of a path that is in the tree."""

    def __init__(self, parts_of: Callable[[Tree, str], dict[str, int]]) -> None:
        self.digest = 0
        self.journals: set[str] = set()
        self._parts_of = parts_of
        self._parts: dict[str, dict[str, int]] = {}
        self._tree: Tree = {}

    def move_to(self, tree: Tree) -> frozenset[str]:
        """Returns the parts that differ from the last tree's."""
        paths, changed, self._tree = changed_paths(self._tree, tree), set[str](), tree
        for path in [path for path in paths if path.endswith(SIDECARS)]:
            if path in tree:
                self.journals.add(path)
            else:
                self.journals.discard(path)
            paths.add(path.rpartition("-")[0])
        for path in paths.union(journal.rpartition("-")[0] for journal in self.journals):
            old, new = self._parts.get(path, {}), self._parts_of(tree, path) if path in tree else {}
            self._parts[path] = new
            self.digest += _summed(new) - _summed(old)
            changed.update(name for name, _ in old.items() ^ new.items())
        return frozenset(changed)


def _summed(parts: dict[str, int]) -> int:
    return sum(hash(f"{name}\0{digest}") for name, digest in parts.items())
