"""Which files take over the data of those that a command removes."""

import os
import re
from collections.abc import Collection, Sequence

from harness.state.tree import Node, Tree

_CONTAINED_MAX = 8 << 20
_DIGITS = re.compile(r"\d+")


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


def share_held(old: Node, heir: Node | None, finished: Node) -> float:
    """Of the places where the finished heir has the old bytes, how many this one has. Short ones occur by chance."""
    if not heir or max(each.content.size for each in (old, heir, finished)) > _CONTAINED_MAX:
        return 0
    places = bytes(finished.content).count(bytes(old.content))
    return places and bytes(heir.content).count(bytes(old.content)) / places


def is_being_rotated(path: str, before: Tree, after: Tree, work: Sequence[str], state: Tree) -> bool:
    """Whether `log.1` has become `log.2` as in a clean run, and all that the new `log.1` may be made of is there."""
    series = {each for each in work if _DIGITS.split(each) == _DIGITS.split(path)}
    old = before[path]
    if not old.content.size or not any(old.same(after.get(each)) and old.same(state.get(each)) for each in series):
        return False
    present, kept = ({node.content for node in tree.values()} for tree in (state, after))
    return all(
        (content := before[each].content) in present
        or (content not in kept if each in series else each in state and state[each].content.size >= content.size)
        for each in work
        if each in before
    )


def _stem(path: str) -> str:
    return os.path.basename(path).lstrip(".").partition(".")[0]
