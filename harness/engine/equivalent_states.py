"""Tells which crash states of a `sweep` step are equivalent, so that the scenario's checks run once for them all."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache

from harness.state.databases import files_of, is_database
from harness.state.recovery import Recovery
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree
from harness.sweep.disk.states import CrashState
from harness.sweep.state_digest import StateDigest


class EquivalentStates:
    """A temporary file counts by its name alone, and a database by its bytes once SQLite has recovered it."""

    def __init__(self, ends: Sequence[Tree], matches_a_draft: Callable[[str], bool]) -> None:
        """`ends` are the trees before and after a clean run. A file in either is not temporary, whatever its name."""
        self.is_draft = cache(lambda path: all(path not in tree for tree in ends) and matches_a_draft(path))
        self._databases = {path: Recovery() for tree in ends for path in tree if is_database(tree, path)}
        self._outline = StateDigest(self._parts_of)

    def key(self, state: CrashState) -> Hashable:
        self._outline.move_to(state.tree)
        return self._outline.digest, len(state.marks)

    def _parts_of(self, tree: Tree, path: str) -> dict[str, int]:
        node = tree[path]
        if self.is_draft(path):
            return {} if self.is_draft(path.rpartition("/")[0]) else {path: hash(node.kind)}
        content: Hashable = node.content
        if path in self._databases:
            files = files_of(tree, path)
            content = (is_database(tree, path) and self._databases[path].image(files)) or files
        elif path.endswith(SIDECARS) and path.rpartition("-")[0] in self._databases:
            content = None  # It is already counted as part of its database.
        return {path: hash((node.kind, node.mode, content))}
