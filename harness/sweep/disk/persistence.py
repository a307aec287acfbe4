"""What a power cut may take back: when each step is safe, how a write tears, and what one loss drags along."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

from harness.sweep.disk.content import BLOCK
from harness.sweep.disk.recording import Recording, Rename, Resize, Sync, Write, nodes_of
from harness.sweep.disk.replay import Damage, Tear

_CUTS_MAX = 6  # A long write tears at its first and last block boundaries, and at a few between.


class Posix:
    """Only what every file system promises. A sync of a file saves its data, and a sync of a folder its names.

    Anything else may be lost on its own, but a change of names lands whole or not at all.
    """

    def __init__(self, recording: Recording) -> None:
        self._steps = recording.steps
        self.losable = [
            index for index, step in enumerate(self._steps) if not recording.exempt.issuperset(nodes_of(step))
        ]
        self.last_at_risk = dict.fromkeys(self.losable, len(self._steps))
        """For each step that can be lost, the last position at which it can."""
        self._size_before: dict[int, int] = {}
        sizes = {number: node.content.size for number, node in recording.nodes.items()}
        for index, step in enumerate(self._steps):
            if isinstance(step, Write | Resize):
                self._size_before[index] = size = sizes[step.node]
                sizes[step.node] = step.size if isinstance(step, Resize) else max(size, step.offset + len(step.data))
        self._find_saves(recording)

    def at_risk(self, position: int) -> list[int]:
        done = self.losable[: bisect_left(self.losable, position)]
        return [index for index in done if self.last_at_risk[index] >= position]

    def _save(self, indexes: Iterable[int], last_position: int) -> None:
        for index in indexes:
            if index in self.last_at_risk:
                self.last_at_risk[index] = min(self.last_at_risk[index], last_position)

    def _find_saves(self, recording: Recording) -> None:
        unsaved: dict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            if isinstance(step, Rename):
                for entry in step.entries:
                    unsaved[entry.folder].append(index)
            elif isinstance(step, Write) and step.synced:
                self._save([each for each in unsaved[step.node] if isinstance(self._steps[each], Resize)], index + 1)
                self._save([index], index + 1)
            elif isinstance(step, Write | Resize):
                unsaved[step.node].append(index)
            elif isinstance(step, Sync) and not step.failed:
                for node in list(unsaved) if step.node is None else [step.node]:
                    self._save(unsaved.pop(node, ()), index)

    def tears(self, index: int) -> list[Tear]:
        step, size = self._steps[index], self._size_before.get(index, 0)
        if isinstance(step, Resize) and size - step.size > 1:
            return [Tear((size + step.size) // 2, size)]
        if not isinstance(step, Write):
            return []
        start, end = step.offset, step.offset + len(step.data)
        thirds = sorted({start + len(step.data) * part // 3 for part in (1, 2)} - {start})
        tears = _pieces(start, _block_cuts(start, end), end) + _pieces(start, thirds, end)
        if end > size:
            for cut in (start, *thirds[-1:]):
                tears += [Tear(cut, end, "zeros"), Tear(cut, end, "garbage")]
        return list(dict.fromkeys(tears))

    def consequences(self, damage: Damage, position: int) -> Damage:
        return damage


class Ext4(Posix):
    """ext4 with `data=ordered` and `auto_da_alloc`, its defaults.

    Names and sizes go through one journal, in order, and a sync that commits it saves them all. Appended data may
    come late, but leaves a prefix. Overwritten blocks land in any order. A rename that replaces a file waits for the
    new file's data.
    """

    def _grows(self, index: int, step: Write) -> bool:
        return step.offset + len(step.data) > self._size_before[index]

    def _find_saves(self, recording: Recording) -> None:
        data: dict[int, list[int]] = defaultdict(list)
        journal: list[int] = []
        in_journal: set[int] = set()
        for index, step in enumerate(self._steps):
            if isinstance(step, Write):
                data[step.node].append(index)
                if self._grows(index, step):
                    in_journal.add(step.node)
            elif isinstance(step, Rename | Resize):
                journal.append(index)
                in_journal.update(nodes_of(step))
                if (moved := _replacement(step)) is not None:
                    journal += data.pop(moved, ())
            if (isinstance(step, Sync) and not step.failed) or (isinstance(step, Write) and step.synced):
                last_position = index + isinstance(step, Write)
                for node in list(data) if step.node is None else [step.node]:
                    waiting = data.pop(node, [])
                    if isinstance(step, Write) and (passed_over := self._passed_over(waiting)):
                        data[node] = sorted(passed_over)
                        waiting = [each for each in waiting if each not in passed_over]
                    self._save(waiting, last_position)
                if step.node is None or step.node in in_journal or step.node in recording.entries:
                    self._save(journal, last_position)
                    journal = []
                    in_journal = {node for node in in_journal if node in data}

    def _passed_over(self, writes: list[int]) -> set[int]:
        """The last write is synced, which covers only its own blocks. Appends go too, since they leave a prefix."""
        saved_blocks: set[int] = set()
        passed_over = set()
        for index in reversed(writes):
            step = self._steps[index]
            assert isinstance(step, Write)
            blocks = _blocks(step.offset, step.offset + len(step.data))
            if index == writes[-1] or self._grows(index, step) or not saved_blocks.isdisjoint(blocks):
                saved_blocks.update(blocks)
            else:
                passed_over.add(index)
        return passed_over

    def tears(self, index: int) -> list[Tear]:
        step = self._steps[index]
        if not isinstance(step, Write):
            return []
        start, end = step.offset, step.offset + len(step.data)
        pieces = _pieces(start, _block_cuts(start, end), end)
        return [tear for tear in pieces if tear.end == end or tear.end <= self._size_before[index]]

    def consequences(self, damage: Damage, position: int) -> Damage:
        """Adds every later step that cannot have landed without the lost ones."""
        lost = dict(damage)
        journal_stopped = False
        ends: dict[int, int] = {}  # Where a file ends on disk, if that is short of what the program saw.
        old_blocks: dict[int, set[int]] = defaultdict(set)
        first = min(damage, default=position)
        for index in self.losable[bisect_left(self.losable, first) : bisect_left(self.losable, position)]:
            step = self._steps[index]
            if self.last_at_risk[index] < position:
                continue
            if isinstance(step, Write):
                start, end = step.offset, step.offset + len(step.data)
                if end > ends.get(step.node, end) or (journal_stopped and self._grows(index, step)):
                    lost[index] = None
                elif shared := old_blocks[step.node].intersection(_blocks(start, end)):
                    # A block reaches the disk with all that was written to it before.
                    part = Tear(max(start, min(shared) * BLOCK), min(end, (max(shared) + 1) * BLOCK))
                    lost[index] = None if index in lost or part == Tear(start, end) else part
                if index in lost:
                    tear = lost[index] or Tear(start, end)
                    old_blocks[step.node].update(_blocks(tear.start, tear.end))
                    if tear.end > self._size_before[index]:
                        ends.setdefault(step.node, max(self._size_before[index], tear.start * bool(lost[index])))
            elif isinstance(step, Rename | Resize):
                moved = _replacement(step)
                journal_stopped |= index in lost or (moved is not None and bool(old_blocks[moved]))
                if journal_stopped:
                    lost[index] = None
                if isinstance(step, Resize) and journal_stopped:
                    ends[step.node] = 0
                elif isinstance(step, Resize):
                    ends.pop(step.node, None)
                    old_blocks[step.node] = {block for block in old_blocks[step.node] if block * BLOCK < step.size}
        return lost

    def allows(self, damage: Damage, position: int) -> bool:
        possible = all(
            self.last_at_risk[index] >= position and (tear is None or tear in self.tears(index))
            for index, tear in damage.items()
        )
        return possible and self.consequences(damage, position) == damage


def _replacement(step: Rename | Resize) -> int | None:
    """The node that a plain rename puts in the place of another."""
    if isinstance(step, Rename) and step.verb == "rename":
        return next((entry.new for entry in step.entries if entry.old is not None and entry.new is not None), None)
    return None


def _blocks(start: int, end: int) -> range:
    return range(start // BLOCK, (end - 1) // BLOCK + 1)


def _block_cuts(start: int, end: int) -> list[int]:
    cuts = range(start - start % BLOCK + BLOCK, end, BLOCK)
    if len(cuts) <= _CUTS_MAX:
        return list(cuts)
    return [cuts[(len(cuts) - 1) * part // (_CUTS_MAX - 1)] for part in range(_CUTS_MAX)]


def _pieces(start: int, cuts: list[int], end: int) -> list[Tear]:
    """Each tail, and each single piece before the last."""
    return [Tear(cut, end) for cut in cuts] + [Tear(*piece) for piece in pairwise([start, *cuts])]
