"""What a power cut may take back: when each step is safe, how a write tears, and what one loss drags along.

The real file systems answer to a kernel: see docs/disks.md.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise

from harness.disks import Disk
from harness.sweep.disk.content import BLOCK
from harness.sweep.disk.recording import Recording, Rename, Resize, Step, Sync, Write, nodes_of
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
        if isinstance(step, Resize):
            return [Tear((size + step.size) // 2, size)] * (size - step.size > 1) + _cleared_tail(step, size)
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


@dataclass
class _OnDisk:
    """How far a file on the disk has fallen behind what the program saw."""

    size: int
    room: float = float("inf")
    """A write beyond this needs the journal, which has stopped."""
    stale: dict[int, int] = field(default_factory=dict)
    """By block, the first offset that is out of date."""
    cut_short: list[int] = field(default_factory=list)
    """The writes that failed to make it longer."""


class Journaled(Posix):
    """What the real file systems share.

    Names and sizes go through one journal, in order. Data goes by blocks, in any order and at any time, and a block
    that never came reads as it did before, or as zeros.
    """

    def __init__(self, recording: Recording) -> None:
        self._folders = recording.entries.keys()
        super().__init__(recording)
        self._overtaking: set[int] = set()
        """The writes made while an earlier one to the same file may still have been on its way."""
        unsaved_until: dict[int, int] = defaultdict(int)
        for index in self.losable:
            if isinstance(step := self._steps[index], Write):
                if unsaved_until[step.node] > index:
                    self._overtaking.add(index)
                unsaved_until[step.node] = max(unsaved_until[step.node], self.last_at_risk[index])

    def _grows(self, index: int, step: Write) -> bool:
        return step.offset + len(step.data) > self._size_before[index]

    def _find_saves(self, recording: Recording) -> None:
        super()._find_saves(recording)
        unsaved: dict[int, list[tuple[int, range]]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            if isinstance(step, Write):
                blocks = _blocks(step.offset, step.offset + len(step.data))
                if not step.synced:
                    unsaved[step.node].append((index, blocks))
                    continue
                # Its blocks are written whole, and with them the earlier writes that lie within them.
                covered = {each for each, own in unsaved[step.node] if own[0] in blocks and own[-1] in blocks}
                self._save(covered, index + 1)
                unsaved[step.node] = [each for each in unsaved[step.node] if each[0] not in covered]
            elif isinstance(step, Sync) and step.node is not None and not step.failed:
                unsaved.pop(step.node, None)
        self._find_commits()

    def _find_commits(self) -> None:
        """A sync commits the journal as far as its node's last change. It may have got that far already."""
        journal: list[int] = []
        changed: dict[int, int] = {}
        reshaped: dict[int, int] = {}
        for index, step in enumerate(self._steps):
            if isinstance(step, Rename):
                journal.append(index)
                changed |= dict.fromkeys([*nodes_of(step), *(entry.folder for entry in step.entries)], index)
                if step.verb == "create":
                    reshaped |= dict.fromkeys(nodes_of(step), index)
            elif isinstance(step, Resize) or (isinstance(step, Write) and self._grows(index, step)):
                journal += [index] * isinstance(step, Resize)
                changed[step.node] = reshaped[step.node] = index
            if (node := _synced_node(step)) is not None:
                data_only = not isinstance(step, Sync) or step.data_only
                last = self._commits_to(node, index, changed.get(node, -1), reshaped.get(node, -1), data_only)
                count = bisect_left(journal, last + 1)
                self._save(journal[:count], index + isinstance(step, Write))
                del journal[:count]

    def _commits_to(self, node: int, now: int, changed: int, reshaped: int, data_only: bool) -> int:
        return reshaped if data_only and node not in self._folders else changed

    def _size_can_lead(self, index: int) -> bool:
        """Whether the file can grow without this write's data: the end of an earlier one notes the latest size."""
        return index in self._overtaking

    def tears(self, index: int) -> list[Tear]:
        step, size = self._steps[index], self._size_before.get(index, 0)
        if not isinstance(step, Write):
            return _cleared_tail(step, size) if isinstance(step, Resize) else []
        start, end = step.offset, step.offset + len(step.data)
        cuts = _block_cuts(start, end)
        tears = _pieces(start, cuts, end) + [Tear(size, end)] * (start < size < end)
        if end > size and self._size_can_lead(index):
            tears += [Tear(cut, end, "zeros") for cut in (start, *cuts)]
        return list(dict.fromkeys(tears))

    def consequences(self, damage: Damage, position: int) -> Damage:
        """Adds all that cannot have landed without what is lost."""
        lost = dict(damage)
        stopped: list[int] = []  # The changes of names and sizes that are lost.
        files: dict[int, _OnDisk] = {}
        first = min(damage, default=position)
        for index in self.losable[bisect_left(self.losable, first) : bisect_left(self.losable, position)]:
            step, at_risk = self._steps[index], self.last_at_risk[index] >= position
            held_up = at_risk and bool(stopped) and self._waits_for(stopped, index, position)
            if isinstance(step, Write | Resize):
                file = files.setdefault(step.node, _OnDisk(self._size_before[index]))
            if isinstance(step, Write):
                if held_up:
                    file.room = min(file.room, self._room_in_place(file))
                if at_risk:
                    _follow_blocks(index, step, file, lost)
                _note_write(index, step, file, lost)
            elif held_up or index in lost:
                lost.setdefault(index, None)
                stopped.append(index)
                if isinstance(step, Resize) and step.size < self._size_before[index]:
                    _note_lost_truncation(step, file, cleared=bool(lost[index]))
            elif isinstance(step, Resize):
                file.size, file.cut_short = step.size, []
                file.stale = {block: offset for block, offset in file.stale.items() if offset < step.size}
            elif isinstance(step, Rename):
                self._landed(step, files, lost)
        return lost

    def _waits_for(self, stopped: list[int], index: int, position: int) -> bool:
        return True

    def _room_in_place(self, file: _OnDisk) -> int:
        return file.size

    def _landed(self, step: Rename, files: dict[int, _OnDisk], lost: dict[int, Tear | None]) -> None:
        """What else must be so, given that this change of names is on the disk."""

    def allows(self, damage: Damage, position: int) -> bool:
        """Whether these steps can be lost in just this way, and no others."""
        for index, tear in damage.items():
            if self.last_at_risk[index] < position or (tear and not self._can_tear(index, tear)):
                return False
        return self.consequences(damage, position) == damage

    def _can_tear(self, index: int, tear: Tear) -> bool:
        step = self._steps[index]
        if not isinstance(step, Write):
            return tear in self.tears(index)
        edges = step.offset, step.offset + len(step.data), self._size_before[index]
        by_blocks = all(edge in edges or not edge % BLOCK for edge in (tear.start, tear.end))
        return by_blocks and (tear.fill == "nothing" or (tear.fill == "zeros" and self._size_can_lead(index)))

    def nearest(self, damage: Damage, position: int) -> Damage:
        """As much of another model's damage as this one allows."""
        at_risk = {index: tear for index, tear in damage.items() if self.last_at_risk[index] >= position}
        own = {index: tear if tear and self._can_tear(index, tear) else None for index, tear in at_risk.items()}
        return self.consequences(own, position)


class Ext4(Journaled):
    """With its defaults: `data=ordered`, `delalloc`, `auto_da_alloc` and `dioread_nolock`.

    A file's size is noted when the writing of its data starts, and the journal does not wait for the end.
    """

    def _commits_to(self, node: int, now: int, changed: int, reshaped: int, data_only: bool) -> int:
        return now if node in self._folders else super()._commits_to(node, now, changed, reshaped, data_only)

    def _size_can_lead(self, index: int) -> bool:
        return True

    def _landed(self, step: Rename, files: dict[int, _OnDisk], lost: dict[int, Tear | None]) -> None:
        """A rename that replaces a file starts the new one's writing, so that one has its full size."""
        for entry in step.entries:
            if step.verb == "rename" and entry.old is not None and entry.new in files:
                file = files[entry.new]
                for index in file.cut_short:
                    write = self._steps[index]
                    assert isinstance(write, Write)
                    lost[index] = (lost[index] or _whole(write))._replace(fill="zeros")
                    file.size = max(file.size, write.offset + len(write.data))
                file.cut_short = []


class Xfs(Journaled):
    """A file's size is noted when the writing of its data ends, and a rename does nothing for the data."""


class Btrfs(Journaled):
    """Nothing is written in place, and a sync logs its own node ahead of the journal, which it does not commit."""

    def _find_commits(self) -> None:
        self._syncs = [index for index, step in enumerate(self._steps) if _synced_node(step) is not None]
        naming: dict[int, list[int]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            if isinstance(step, Rename):
                for entry in step.entries:
                    if entry.new is not None:
                        naming[entry.new].append(index)
            elif isinstance(step, Sync) and step.node is not None and not step.failed:
                self._save(naming.pop(step.node, ()), index)

    def _waits_for(self, stopped: list[int], index: int, position: int) -> bool:
        """Once a sync has opened the log, it can carry one change past another that it has nothing to do with."""
        if not self._syncs or self._syncs[0] >= position:
            return True
        subjects = _subjects(self._steps[index])
        return any(not subjects.isdisjoint(_subjects(self._steps[each])) for each in stopped)

    def _room_in_place(self, file: _OnDisk) -> int:
        return 0


MODELS: dict[Disk, type[Journaled]] = {"ext4": Ext4, "xfs": Xfs, "btrfs": Btrfs}


def _synced_node(step: Step) -> int | None:
    if isinstance(step, Sync) and not step.failed:
        return step.node
    return step.node if isinstance(step, Write) and step.synced else None


def _subjects(step: Step) -> set[object]:
    names = [(entry.folder, entry.name) for entry in step.entries] if isinstance(step, Rename) else []
    return {*nodes_of(step), *names}


def _whole(step: Write) -> Tear:
    return Tear(step.offset, step.offset + len(step.data))


def _follow_blocks(index: int, step: Write, file: _OnDisk, lost: dict[int, Tear | None]) -> None:
    """A block reaches the disk with all that was written to it before, so a stale one lacks this write too."""
    start, end, _ = whole = _whole(step)
    own = lost.get(index)
    if index in lost and own is None:
        return
    parts = [own] if own else []
    if end > file.room:
        parts.append(Tear(max(start, int(file.room)), end))
    for block in file.stale.keys() & _blocks(start, end) if file.stale else ():
        # What is stale beyond the end of the file does not show, unless this write brings it into view.
        if file.stale[block] < max(file.size, end):
            parts.append(Tear(max(start, block * BLOCK), min(end, (block + 1) * BLOCK)))
    if parts:
        fill = own.fill if own and end <= file.room else "nothing"
        tear = Tear(min(part.start for part in parts), max(part.end for part in parts), fill)
        lost[index] = None if tear == whole else tear


def _note_write(index: int, step: Write, file: _OnDisk, lost: Damage) -> None:
    whole = _whole(step)
    reached = whole.end
    if index in lost:
        tear = lost[index] or whole
        for block in _blocks(tear.start, tear.end):
            offset = max(tear.start, block * BLOCK)
            file.stale[block] = min(offset, file.stale.get(block, offset))
        if tear.end == whole.end > file.size and tear.fill == "nothing":
            reached = tear.start if tear.start > whole.start else 0
            file.cut_short.append(index)
    file.size = max(file.size, reached)


def _note_lost_truncation(step: Resize, file: _OnDisk, cleared: bool) -> None:
    """Later writes beyond the cut go to new blocks, which the file on the disk does not have."""
    file.room = min(file.room, step.size + -step.size % BLOCK)
    if step.size % BLOCK and not cleared:
        block = step.size // BLOCK
        file.stale[block] = min(step.size, file.stale.get(block, step.size))


def _cleared_tail(step: Resize, size: int) -> list[Tear]:
    """A truncation clears the rest of its last block, and that block can land while the size does not."""
    end = min(size, step.size + -step.size % BLOCK)
    return [Tear(step.size, end, "zeros")] * (step.size < end)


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
