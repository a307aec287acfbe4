"""Which files take over the data of those that a command removes."""

import os
from collections.abc import Collection, Sequence

from harness.sweep.disk.tree import Tree

_CONTAINED_MAX = 8 << 20


def heirs(before: Tree, after: Tree, work: Sequence[str], read: Collection[str], by_name: bool) -> dict[str, list[str]]:
    """For each removed file that was moved or read, the files that certainly take over its data, if any do.

    With `by_name`, a new `f.gz` is taken for the heir of `f`.
    """

    def derives(new: str, old: str) -> bool:
        if new not in before and _stem(new) == _stem(old):
            return by_name
        ours, theirs = after[new].content, before[old].content
        return theirs.size <= ours.size <= _CONTAINED_MAX and bytes(theirs) in bytes(ours)

    written = [path for path in work if path in after and after[path].kind == "file"]
    copies = {after[path].content: path for path in written}
    found = {}
    for path, old in ((path, before[path]) for path in work if path not in after):
        if old.kind == "file" and old.content.size and old.content in copies:
            found[path] = [copies[old.content]]
        elif old.kind == "file" and old.content.size and written and path in read:
            found[path] = next(([each] for each in written if derives(each, path)), [])
    return found


def _stem(path: str) -> str:
    return os.path.basename(path).lstrip(".").partition(".")[0]
