"""Turns the output of `--view` into a home with one database, so that the same rules can judge it."""

from harness.rows.contents import RecordStore
from harness.rows.records import Records
from harness.state.changes import RecordReader
from harness.state.content import content_of
from harness.state.tree import Node, Tree
from harness.state.versions import DatabaseVersion

VIEW = "the view"
"""The name of that database, and of its one table."""


def view_tree(output: bytes) -> Tree:
    """Each line is a record, whose key comes before the first tab. The order of the lines does not matter."""
    lines = sorted(filter(bytes.strip, output.removeprefix(b"\xef\xbb\xbf").splitlines()))
    return {VIEW: Node(0, "file", content_of(b"\n".join(lines)), 0, 0)}


class _Views:
    def read(self, tree: Tree, path: str) -> RecordStore:
        rows = [line.partition(b"\t")[::2] for line in bytes(tree[path].content).splitlines()]
        return RecordStore({VIEW: Records(("key", "value"), ("key",), rows)})

    def version(self, tree: Tree, path: str) -> DatabaseVersion:
        shape = RecordStore({VIEW: Records(("key", "value"), ("key",))})
        return DatabaseVersion(shape, {VIEW: hash(tree[path].content)})

    def first(self, path: str) -> DatabaseVersion:
        raise NotImplementedError("a view is always read whole")


class ViewReader(RecordReader):
    def __init__(self, before: Tree) -> None:
        super().__init__(before, _Views())

    def has_tables(self, tree: Tree, path: str) -> bool:
        return path in tree
