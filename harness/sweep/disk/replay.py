"""Plays a recording forward, and builds the tree that is left if some of the steps so far are lost."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from typing import Literal, NamedTuple

from harness.sweep.disk.content import BLOCK, Content, Draft
from harness.sweep.disk.recording import TOP, Attributes, Recording, Rename, Resize, Sync, Write
from harness.sweep.disk.tree import Tree

_GARBAGE = b"\xde\xad\xbe\xef"


class Tear(NamedTuple):
    """The part of a write that is lost, as file offsets.

    For a truncation, `start` is the size that it got to; or, with zeros, it cleared this part and left the size.
    """

    start: int
    end: int
    fill: Literal["nothing", "zeros", "garbage"] = "nothing"
    """What shows where the file grew but the data never came. With `nothing`, a lost tail does not grow the file."""
    landed: tuple[int, ...] = ()
    """The blocks within that part that did land."""
    cut: int = 0
    """Where those blocks and the zeros stop, if that is short of `end`; otherwise 0."""


OLD_NAME_STAYS = Tear(0, 0)
"""The one way in which a rename tears: a file that was moved to another folder has both names."""

Damage = Mapping[int, Tear | None]
"""By the index of a step: the part of it that is lost, or None for all of it."""


def _apply(draft: Draft, step: Write | Resize, tear: Tear | None = None) -> None:
    if isinstance(step, Resize) and tear and tear.fill == "zeros":
        draft.write(tear.start, bytes(max(min(tear.end, draft.size) - tear.start, 0)))
    elif isinstance(step, Resize):
        draft.resize(tear.start if tear else step.size)
    elif not tear:
        draft.write(step.offset, step.data)
    else:
        fresh = max(tear.start, draft.size)
        draft.write(step.offset, step.data[: tear.start - step.offset])
        draft.write(tear.end, step.data[tear.end - step.offset :])
        reach = tear.cut or tear.end
        for block in tear.landed:
            start, end = max(block * BLOCK, tear.start), min((block + 1) * BLOCK, reach)
            draft.write(start, step.data[start - step.offset : end - step.offset])
        if tear.fill == "garbage" and fresh < tear.end:
            draft.write(fresh, (_GARBAGE * ((tear.end - fresh) // len(_GARBAGE) + 1))[: tear.end - fresh])
        elif tear.fill == "zeros":
            draft.resize(max(draft.size, reach))


class _Names:
    def __init__(self, recording: Recording) -> None:
        self._first = recording.entries
        self._changed: dict[int, dict[str, int]] = {}

    def listing(self, folder: int) -> dict[str, int]:
        return self._changed[folder] if folder in self._changed else self._first[folder]

    def apply(self, step: Rename) -> None:
        for folder, name, _, node in step.entries:
            if folder not in self._changed:
                self._changed[folder] = dict(self._first[folder])
            if node is None:
                self._changed[folder].pop(name, None)
            else:
                self._changed[folder][name] = node

    def paths(self) -> dict[str, int]:
        found, waiting, entered = {"": TOP}, [("", TOP)], {TOP}
        while waiting:
            prefix, folder = waiting.pop()
            for name, node in reversed(self.listing(folder).items()):
                # When one move of a folder is lost and the next is kept, it has two names. It keeps the newer.
                if node not in entered:
                    found[prefix + name] = node
                    if node in self._first:
                        entered.add(node)
                        waiting.append((f"{prefix}{name}/", node))
        return found


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.position = 0
        """How many steps have been played."""
        self._recording = recording
        self._nodes = dict(recording.nodes)
        self._drafts: dict[int, Draft] = {}
        self._stale: set[int] = set()
        self._names = _Names(recording)
        self._paths: dict[str, int] | None = None
        self._renames: list[tuple[int, Rename]] = []
        self._changes: dict[int, list[tuple[int, Write | Resize]]] = defaultdict(list)
        self._checkpoints: dict[int, tuple[int, Draft]] = {}
        """For a node, a count of its changes and its content after them, so that a rebuild need not start over."""
        self._synced: dict[int, int] = {}

    def advance(self, position: int) -> None:
        for index in range(self.position, position):
            step = self._recording.steps[index]
            if isinstance(step, Write | Resize):
                if step.node not in self._drafts:
                    self._drafts[step.node] = Draft(self._recording.nodes[step.node].content)
                _apply(self._drafts[step.node], step)
                self._changes[step.node].append((index, step))
                self._stale.add(step.node)
            elif isinstance(step, Rename):
                self._names.apply(step)
                self._renames.append((index, step))
                self._paths = None
            elif isinstance(step, Attributes):
                self.content(step.node)
                self._nodes[step.node] = self._nodes[step.node]._replace(mode=step.mode, modified_ns=step.modified_ns)
            elif isinstance(step, Sync) and step.node is not None and not step.failed:
                self._synced[step.node] = len(self._changes[step.node])
        self.position = position

    def content(self, node: int) -> Content:
        if node in self._stale:
            self._stale.remove(node)
            first = self._nodes.get(node) or self._recording.nodes[node]
            self._nodes[node] = first._replace(
                content=self._drafts[node].freeze(), modified_ns=self._recording.ended_ns
            )
        return self._nodes.setdefault(node, self._recording.nodes[node]).content

    def tree(self, damage: Damage | None = None) -> Tree:
        damage = damage or {}
        for node in list(self._stale):
            self.content(node)
        first_lost: dict[int, int] = {}
        names_lost = False
        for index in sorted(damage):
            step = self._recording.steps[index]
            if isinstance(step, Write | Resize):
                first_lost.setdefault(step.node, index)
            else:
                names_lost = True
        nodes = self._nodes | {
            node: self._nodes[node]._replace(content=self._rebuild(node, index, damage))
            for node, index in first_lost.items()
        }
        if names_lost:
            names = _Names(self._recording)
            for index, rename in self._renames:
                if index not in damage:
                    names.apply(rename)
                elif damage[index]:
                    names.apply(rename._replace(entries=tuple(each for each in rename.entries if each.new is not None)))
            paths = names.paths()
        else:
            paths = self._paths = self._paths or self._names.paths()
        return {path: nodes[node] for path, node in paths.items()}

    def _rebuild(self, node: int, first_lost: int, damage: Damage) -> Content:
        changes = self._changes[node]
        intact = min(bisect_left(changes, first_lost, key=lambda change: change[0]), self._synced.get(node, 0))
        done, checkpoint = self._checkpoints.get(node, (0, None))
        if checkpoint is None or done > intact:
            done, checkpoint = 0, Draft(self._recording.nodes[node].content)
        for _, step in changes[done:intact]:
            _apply(checkpoint, step)
        self._checkpoints[node] = intact, checkpoint
        draft = Draft(checkpoint.freeze())
        for index, step in changes[intact:]:
            if index not in damage or damage[index]:
                _apply(draft, step, damage.get(index))
        return Content(draft.size, draft.blocks)


def tree_at(recording: Recording, position: int | None = None) -> Tree:
    """What a kill leaves after this many steps; by default, after all of them."""
    replay = Replay(recording)
    replay.advance(len(recording.steps) if position is None else position)
    return replay.tree()


def tree_after_failed_syncs(recording: Recording) -> Tree:
    """What the disk holds in the end, once the cache has let go of the data that a failed sync never wrote."""
    tree = tree_at(recording)
    failed = {step.node for step in recording.steps if isinstance(step, Sync) and step.failed}
    contents = {node: _without_forgotten_blocks(recording, node) for node in failed if node is not None}
    return {
        path: node._replace(content=contents[node.number]) if node.number in contents else node
        for path, node in tree.items()
    }


def _without_forgotten_blocks(recording: Recording, node: int) -> Content:
    """As on ext4, a failed sync marks the dirty blocks clean. Only a later write to a block makes it dirty again."""
    cache, disk = Draft(recording.nodes[node].content), Draft(recording.nodes[node].content)
    dirty: set[int] = set()

    def write_back(blocks: set[int]) -> None:
        for index in blocks:
            disk.write(index * BLOCK, Content(cache.size, cache.blocks).read(index * BLOCK, BLOCK))
        dirty.difference_update(blocks)

    for step in recording.steps:
        if isinstance(step, Write) and step.node == node:
            _apply(cache, step)
            blocks = set(range(step.offset // BLOCK, (step.offset + len(step.data) - 1) // BLOCK + 1))
            dirty.update(blocks)
            if step.synced:
                write_back(blocks)
        elif isinstance(step, Resize) and step.node == node:
            _apply(cache, step)
            _apply(disk, step)
        elif isinstance(step, Sync) and step.node in (node, None):
            dirty.clear() if step.failed else write_back(dirty)
    write_back(dirty)
    return disk.freeze()
