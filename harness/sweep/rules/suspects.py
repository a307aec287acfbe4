"""Keeps track of the few paths that need a closer look, so that a state costs only what has changed in it."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping

from harness.state.tree import Tree, changed_paths


class Suspects:
    """`subjects` has, for each, all the paths on which `is_plain` depends."""

    def __init__(self, subjects: Mapping[str, Iterable[str]], is_plain: Callable[[Tree, str], bool]) -> None:
        self._is_plain = is_plain
        self._ranks = {subject: rank for rank, subject in enumerate(subjects)}
        self._concerned: dict[str, list[str]] = defaultdict(list)
        for subject, paths in subjects.items():
            for path in paths:
                self._concerned[path].append(subject)
        self._tree: Tree | None = None
        self._suspects: set[str] = set()

    def of(self, tree: Tree) -> list[str]:
        """The subjects that are not plain in this tree, in their order."""
        if not self._ranks:
            return []
        paths = self._concerned if self._tree is None else changed_paths(self._tree, tree)
        self._tree = tree
        for subject in {subject for path in paths for subject in self._concerned.get(path, ())}:
            self._suspects.discard(subject) if self._is_plain(tree, subject) else self._suspects.add(subject)
        return sorted(self._suspects, key=self._ranks.__getitem__)
