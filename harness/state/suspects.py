"""Keeps track of the few paths that need a closer look, so that a state costs only what has changed in it."""

from harness.state.references import References
from harness.state.tree import Tree, changed_paths


class SuspectPaths:
    """The paths whose bytes are neither the old ones nor those that the first clean run leaves.

    A database that has changed at all is a suspect too, since even a clean run may corrupt it.
    """

    def __init__(self, references: References) -> None:
        self._references, self._tree = references, references.before
        self._suspects: set[str] = set()

    def move_to(self, tree: Tree) -> tuple[set[str], list[str]]:
        """Returns the paths that may differ from the last state's, and the suspects."""
        references = self._references
        touched = set(filter(references.is_judged, references.owners(changed_paths(self._tree, tree))))
        self._tree = tree
        for path in touched:
            ends = [references.before] if path in references.databases else [references.before, references.after]
            if any(references.is_same(tree, end, path) for end in ends):
                self._suspects.discard(path)
            else:
                self._suspects.add(path)
        return touched, sorted(self._suspects)
