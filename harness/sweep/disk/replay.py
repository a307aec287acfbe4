"""Plays a recording forward, and builds the tree that is left if some of the steps so far are lost."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from harness.state.content import BLOCK, Content, ContentDraft
from harness.state.tree import Lineage, Node, Revision, Tree, revised
from harness.sweep.disk.names import Names
from harness.sweep.disk.recording import Attributes, Recording, Rename, Resize, Sync, Write

_REBASE_FACTOR = 16
_GARBAGE = b"\xde\xad\xbe\xef"


class Tear(NamedTuple):
    """The part of a write that is lost, as file offsets.

    For a truncation, `start` is the size that it reached. With `fill` set to zeros, it has instead cleared this part
    and left the size alone.
    """

    start: int
    end: int
    fill: Literal["nothing", "zeros", "garbage"] = "nothing"
    """What shows where the file grew but the data never came. With `nothing`, a lost tail does not grow the file."""
    landed: tuple[int, ...] = ()
    """The blocks within that part that did land."""
    cut: int = 0
    """Where those blocks and the zeros stop, if that is before `end`. Otherwise it is 0."""


OLD_NAME_STAYS = Tear(0, 0)
"""The one way in which a rename tears: a file that was moved to another folder has both names."""

Damage = Mapping[int, Tear | None]
"""Maps the index of each lost step to the part that is lost, or to None if all of it is."""


def _apply(draft: ContentDraft, step: Write | Resize, tear: Tear | None = None) -> None:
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


class Replay:
    def __init__(self, recording: Recording) -> None:
        self.position = 0
        """How many steps have been played."""
        self._recording = recording
        self._nodes = dict(recording.nodes)
        self._drafts: dict[int, ContentDraft] = {}
        self._stale: set[int] = set()
        self._names: Names | None = None
        self._touched: set[int] = set()
        """The nodes that have changed since the last tree."""
        self._base: dict[str, Node] = {}
        self._recent: dict[str, Node | None] = {}
        self._log: list[str] = []
        self._digest = 0
        self._renames: list[tuple[int, Rename]] = []
        self._changes: dict[int, list[tuple[int, Write | Resize]]] = defaultdict(list)
        self._checkpoints: dict[int, tuple[int, ContentDraft]] = {}
        """For a node, a count of its changes and its content after them, so that a rebuild need not start over."""
        self._synced: dict[int, int] = {}

    def advance(self, position: int) -> None:
        for index in range(self.position, position):
            step = self._recording.steps[index]
            if isinstance(step, Write | Resize):
                if step.node not in self._drafts:
                    self._drafts[step.node] = ContentDraft(self._recording.nodes[step.node].content)
                _apply(self._drafts[step.node], step)
                self._changes[step.node].append((index, step))
                self._stale.add(step.node)
                self._touched.add(step.node)
            elif isinstance(step, Rename):
                if self._names:
                    self._names.apply(step)
                self._renames.append((index, step))
            elif isinstance(step, Attributes):
                self.content(step.node)
                self._touched.add(step.node)
                self._nodes[step.node] = self._nodes[step.node]._replace(mode=step.mode, modified_ns=step.modified_ns)
                if step.extended is not None:
                    self._nodes[step.node] = self._nodes[step.node]._replace(extended_attributes=step.extended)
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

    def tree(self, damage: Damage | None = None) -> Revision:
        """Returns the present tree, with `damage` applied.

        Trees of one recording have equal digests if their names, modes and contents are equal, apart from exempt nodes.
        """
        names = self._catch_up()
        damaged = self._damaged(damage, names) if damage else {}
        digest = self._digest + sum(self._digest_change(path, node) for path, node in damaged.items())
        lineage = Lineage(self._log, len(self._log), frozenset(damaged))
        return Revision(self._base, self._recent | damaged, lineage, digest)

    def _node(self, number: int) -> Node:
        self.content(number)
        return self._nodes[number]

    def _first_state(self) -> tuple[Names, dict[str, Node]]:
        """Returns the first state. All replays of a recording share it, which makes their trees cheap to compare."""
        recording = self._recording
        if "first" not in recording.derived:
            (names := Names(recording)).moved()
            recording.derived["first"] = names, {path: recording.nodes[n] for path, n in names.numbers.items()}
        first: tuple[Names, dict[str, Node]] = recording.derived["first"]
        return first

    def _catch_up(self) -> Names:
        if not (names := self._names):
            first, self._base = self._first_state()
            names = self._names = first.after(rename for _, rename in self._renames)
        for path in names.moved().union(*map(names.paths_of, self._touched)):
            node = self._node(names.numbers[path]) if path in names.numbers else None
            self._digest += self._digest_change(path, node)
            self._recent[path] = node
            self._log.append(path)
        self._touched.clear()
        # Each tree copies the recent changes, and merging copies everything. Merging at the square root balances the
        # two.
        if len(self._recent) ** 2 > _REBASE_FACTOR * len(self._base):
            self._base = {path: node for path, node in (self._base | self._recent).items() if node}
            self._recent = {}
        return names

    def _digest_change(self, path: str, new: Node | None) -> int:
        old = self._recent[path] if path in self._recent else self._base.get(path)
        return self._digest_of(path, new) - self._digest_of(path, old)

    def _digest_of(self, path: str, node: Node | None) -> int:
        if node is None or node.number in self._recording.exempt:
            return 0
        return hash(f"{path}\0{node.kind}{node.mode} {hash(node.content)}{node.extended_attributes}")

    def _damaged(self, damage: Damage, whole: Names) -> dict[str, Node | None]:
        first_lost: dict[int, int] = {}
        names, paths = whole, set[str]()
        for index in sorted(damage):
            if isinstance(step := self._recording.steps[index], Write | Resize):
                first_lost.setdefault(step.node, index)
            elif names is whole:
                names = self._first_state()[0].after(self._surviving_renames(damage))
                names.moved()
                paths = {path for path, _ in names.numbers.items() ^ whole.numbers.items()}
        nodes = {
            node: self._node(node)._replace(content=self._rebuild(node, index, damage))
            for node, index in first_lost.items()
        }
        numbers = {path: names.numbers.get(path) for path in paths.union(*map(names.paths_of, nodes))}
        return {path: None if n is None else nodes.get(n) or self._node(n) for path, n in numbers.items()}

    def _surviving_renames(self, damage: Damage) -> Iterator[Rename]:
        for index, rename in self._renames:
            if index not in damage:
                yield rename
            elif damage[index]:
                yield rename._replace(entries=tuple(each for each in rename.entries if each.new is not None))

    def _rebuild(self, node: int, first_lost: int, damage: Damage) -> Content:
        changes = self._changes[node]
        intact = min(bisect_left(changes, first_lost, key=lambda change: change[0]), self._synced.get(node, 0))
        done, checkpoint = self._checkpoints.get(node, (0, None))
        if checkpoint is None or done > intact:
            done, checkpoint = 0, ContentDraft(self._recording.nodes[node].content)
        for _, step in changes[done:intact]:
            _apply(checkpoint, step)
        self._checkpoints[node] = intact, checkpoint
        draft = ContentDraft(checkpoint.freeze())
        for index, step in changes[intact:]:
            if index not in damage or damage[index]:
                _apply(draft, step, damage.get(index))
        return draft.freeze()


def tree_at(recording: Recording, position: int | None = None) -> Tree:
    """Returns what a kill leaves after this many steps; by default, after all of them."""
    replay = Replay(recording)
    replay.advance(len(recording.steps) if position is None else position)
    return replay.tree()


def tree_after_failed_syncs(recording: Recording) -> Tree:
    """Returns what the disk holds in the end, once the cache has dropped the data that a failed sync never wrote."""
    tree = tree_at(recording)
    failed = {step.node for step in recording.steps if isinstance(step, Sync) and step.failed}
    contents = {node: _without_forgotten_blocks(recording, node) for node in failed if node is not None}
    affected = {path: node for path, node in tree.items() if node.number in contents}
    return revised(tree, {path: node._replace(content=contents[node.number]) for path, node in affected.items()})


def _without_forgotten_blocks(recording: Recording, node: int) -> Content:
    """Returns the file as ext4 would leave it: a failed sync marks dirty blocks clean, until they are written again."""
    cache, disk = ContentDraft(recording.nodes[node].content), ContentDraft(recording.nodes[node].content)
    dirty: set[int] = set()

    def write_back(blocks: set[int]) -> None:
        for index in blocks:
            disk.write(index * BLOCK, cache.freeze().read(index * BLOCK, BLOCK))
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
            if step.failed:
                dirty.clear()
            else:
                write_back(dirty)
    write_back(dirty)
    return disk.freeze()
