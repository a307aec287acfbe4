"""Models what a power cut may undo: when each step is safe, how a write tears, and what else one loss implies.

The models of real file systems are tested against a real kernel: see docs/disks.md.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from harness.disks import Disk
from harness.state.content import BLOCK
from harness.sweep.disk.recording import Recording, Rename, Resize, Step, Sync, Write, nodes_of
from harness.sweep.disk.replay import OLD_NAME_STAYS, Damage, Tear
from harness.sweep.disk.tearing import PersistedWrite, block_cuts, blocks_of, pieces


class Posix:
    """Models only what POSIX promises: a sync of a file saves its data, and a sync of a folder saves its names.

    Anything else may be lost on its own, but a rename never leaves a file with neither name.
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
        self._arrived: dict[int, int] = {}
        """Maps a move between folders to the sync of the target folder, which saves only the new name."""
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
        arriving: dict[int | None, list[int]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            if isinstance(step, Rename):
                folders = {entry.folder for entry in step.entries}
                if (target := _target_folder(step, recording)) is not None:
                    arriving[target].append(index)
                for folder in folders - {target}:
                    unsaved[folder].append(index)
            elif isinstance(step, Write) and step.synced:
                self._save([each for each in unsaved[step.node] if isinstance(self._steps[each], Resize)], index + 1)
                self._save([index], index + 1)
            elif isinstance(step, Write | Resize):
                unsaved[step.node].append(index)
            elif isinstance(step, Sync) and not step.failed:
                for node in list(unsaved) if step.node is None else [step.node]:
                    self._save(unsaved.pop(node, ()), index)
                self._arrived |= dict.fromkeys(arriving.pop(step.node, ()), index)

    def tears(self, index: int) -> list[Tear]:
        step, size = self._steps[index], self._size_before.get(index, 0)
        if isinstance(step, Resize):
            half_done = [Tear((size + step.size) // 2, size)] if size - step.size > 1 else []
            return half_done + _cleared_tail(step, size)
        if not isinstance(step, Write):
            return []
        start, end = step.offset, step.offset + len(step.data)
        thirds = sorted({start + len(step.data) * part // 3 for part in (1, 2)} - {start})
        tears = pieces(start, block_cuts(start, end), end) + pieces(start, thirds, end)
        if end > size:
            for cut in (start, *thirds[-1:]):
                tears += [Tear(cut, end, "zeros"), Tear(cut, end, "garbage")]
        return list(dict.fromkeys(tears))

    def consequences(self, damage: Damage, position: int) -> Damage:
        moves = {index: self._arrived[index] < position for index in self._arrived.keys() & damage.keys()}
        return {**damage, **{index: OLD_NAME_STAYS if arrived else None for index, arrived in moves.items()}}


@dataclass
class _OnDisk:
    """How far a file on the disk has fallen behind what the program saw."""

    size: int
    room: float = float("inf")
    """A write beyond this needs the journal, which has stopped."""
    stale: dict[int, int] = field(default_factory=dict)
    """For each block that is out of date, the first offset at which it is."""
    cut_short: list[int] = field(default_factory=list)
    """The steps of the writes that should have made the file longer, and did not."""


class Journaled(Posix):
    """What the models of real file systems share.

    Names and sizes go through one journal, in order. Data is written by blocks, in any order and at any time, and a
    block that was never written reads as it did before, or as zeros.
    """

    def __init__(self, recording: Recording) -> None:
        self._folders, self._reserved = recording.entries.keys(), recording.reserved
        super().__init__(recording)
        self._overtaking: set[int] = set()
        """The writes that were made while an earlier write to the same file was still unsynced."""
        self._sizes: dict[int, set[int]] = defaultdict(set)
        for index, size in self._size_before.items():
            self._sizes[nodes_of(self._steps[index])[0]].add(size)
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
                blocks = blocks_of(step.offset, step.offset + len(step.data))
                if not step.synced:
                    unsaved[step.node].append((index, blocks))
                    continue
                # A synced write saves whole blocks, and so also the earlier writes that lie within those blocks.
                covered = {each for each, own in unsaved[step.node] if own[0] in blocks and own[-1] in blocks}
                self._save(covered, index + 1)
                unsaved[step.node] = [each for each in unsaved[step.node] if each[0] not in covered]
            elif isinstance(step, Sync) and step.node is not None and not step.failed:
                unsaved.pop(step.node, None)
        self._find_commits()

    def _find_commits(self) -> None:
        """Finds when each journal entry is safe.

        A sync commits the journal up to the last change of the synced node.
        """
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
                if isinstance(step, Resize):
                    journal.append(index)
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
        """Whether the new size can reach the disk before this write's data, carried by the end of an earlier write."""
        return index in self._overtaking

    def tears(self, index: int) -> list[Tear]:
        step, size = self._steps[index], self._size_before.get(index, 0)
        if not isinstance(step, Write):
            return _cleared_tail(step, size) if isinstance(step, Resize) else []
        partial_writes = (each.settled(size) for each in PersistedWrite.whole(step).partial(size))
        tears = (
            each.tear()
            for each in partial_writes
            if not each.is_whole and (not each.zeros or self._size_can_lead(index))
        )
        return list(dict.fromkeys(filter(None, tears)))

    def consequences(self, damage: Damage, position: int) -> Damage:
        """Returns the damage, with every later step that cannot have reached the disk without the lost ones."""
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
                persisted = (
                    PersistedWrite.whole(step).less(lost[index]) if index in lost else PersistedWrite.whole(step)
                )
                if at_risk and not (persisted := _as_blocks_allow(persisted, file)).is_whole:
                    persisted = persisted.settled(self._size_before[index])
                    lost[index] = persisted.tear()
                _note_write(index, persisted, file)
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
        return super().consequences(lost, position)

    def _waits_for(self, stopped: list[int], index: int, position: int) -> bool:
        return True

    def _room_in_place(self, file: _OnDisk) -> int:
        return file.size

    def _landed(self, step: Rename, files: dict[int, _OnDisk], lost: dict[int, Tear | None]) -> None:
        """Updates `files` and `lost` with what must be on the disk, given that this change of names is."""

    def allows(self, damage: Damage, position: int) -> bool:
        """Whether these steps can be lost in just this way, and no others."""
        for index, tear in damage.items():
            if self.last_at_risk[index] < position or (tear and not self._can_tear(index, tear)):
                return False
        return self.consequences(damage, position) == damage

    def _can_tear(self, index: int, tear: Tear) -> bool:
        step = self._steps[index]
        if not isinstance(step, Write):
            return index in self._arrived or tear in self.tears(index)
        edges = {step.offset, step.offset + len(step.data)}
        by_blocks = all(at in edges or at in self._sizes[step.node] or not at % BLOCK for at in (tear.start, tear.end))
        return by_blocks and (tear.fill == "nothing" or (tear.fill == "zeros" and self._size_can_lead(index)))

    def nearest(self, damage: Damage, position: int) -> Damage:
        """Returns as much of another model's damage as this model allows."""
        at_risk = {index: tear for index, tear in damage.items() if self.last_at_risk[index] >= position}
        own = {index: tear if tear and self._can_tear(index, tear) else None for index, tear in at_risk.items()}
        return self.consequences(own, position)


class Ext4(Journaled):
    """ext4 with its defaults: `data=ordered`, `delalloc`, `auto_da_alloc` and `dioread_nolock`.

    A file's size is journaled when the writing of its data starts, and the journal does not wait for that to end.
    """

    def _commits_to(self, node: int, now: int, changed: int, reshaped: int, data_only: bool) -> int:
        return now if node in self._folders else super()._commits_to(node, now, changed, reshaped, data_only)

    def _size_can_lead(self, index: int) -> bool:
        return True

    def _landed(self, step: Rename, files: dict[int, _OnDisk], lost: dict[int, Tear | None]) -> None:
        """A rename over an existing file starts the writeback of the new file, so that file has its full size.

        This does not happen for a file whose blocks were reserved beforehand.
        """
        for entry in step.entries:
            if (
                step.verb == "rename"
                and entry.old is not None
                and entry.new in files
                and entry.new not in self._reserved
            ):
                file = files[entry.new]
                for index in file.cut_short:
                    write = self._steps[index]
                    assert isinstance(write, Write)
                    start, end, missing, reach, _ = PersistedWrite.whole(write).less(lost[index])
                    grown = PersistedWrite(start, end, missing.union(blocks_of(reach, end)), end, zeros=True)
                    lost[index] = grown.settled(self._size_before[index]).tear()
                    file.size = max(file.size, end)
                file.cut_short = []


class Xfs(Journaled):
    """XFS journals a file's size only when its data has been written, and a rename does not flush the data."""


class Btrfs(Journaled):
    """Btrfs writes nothing in place. A sync logs only its own node, and does not commit the journal."""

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
        """Whether the step is lost along with the stopped ones.

        After a sync, the log can save an unrelated step first.
        """
        if not self._syncs or self._syncs[0] >= position:
            return True
        subjects = _subjects(self._steps[index])
        return any(not subjects.isdisjoint(_subjects(self._steps[each])) for each in stopped)

    def _room_in_place(self, file: _OnDisk) -> int:
        return 0

    def tears(self, index: int) -> list[Tear]:
        return super().tears(index) if isinstance(self._steps[index], Write) else []


MODELS: dict[Disk, type[Journaled]] = {"ext4": Ext4, "xfs": Xfs, "btrfs": Btrfs}


def _target_folder(step: Rename, recording: Recording) -> int | None:
    """Returns the folder into which the step moves a file, or None if it is not a move between folders."""
    if step.verb == "rename" and len(step.entries) == 2:
        source, target = step.entries
        if source.folder != target.folder and source.new is None and target.new not in recording.entries:
            return target.folder
    return None


def _synced_node(step: Step) -> int | None:
    if isinstance(step, Sync) and not step.failed:
        return step.node
    return step.node if isinstance(step, Write) and step.synced else None


def _subjects(step: Step) -> set[object]:
    names = [(entry.folder, entry.name) for entry in step.entries] if isinstance(step, Rename) else []
    return {*nodes_of(step), *names}


def _as_blocks_allow(persisted: PersistedWrite, file: _OnDisk) -> PersistedWrite:
    """Marks the write as missing from each stale block, since a block is written with all its earlier changes."""
    reach = int(min(persisted.reach, file.room))
    # What is stale beyond the end of the file does not show, unless this write brings it into view.
    shared = [block for block in blocks_of(persisted.start, reach) if block in file.stale] if file.stale else []
    stale = {block for block in shared if file.stale[block] < max(file.size, reach)}
    return persisted._replace(missing=persisted.missing | stale, reach=reach)


def _note_write(index: int, persisted: PersistedWrite, file: _OnDisk) -> None:
    if not persisted.is_whole:
        beyond = blocks_of(persisted.reach, persisted.end) if persisted.reach < persisted.end else ()
        for block in (*persisted.missing, *beyond):
            offset = max(persisted.start if block in persisted.missing else persisted.reach, block * BLOCK)
            file.stale[block] = min(offset, file.stale.get(block, offset))
    if persisted.reach < persisted.end > file.size:
        file.cut_short.append(index)
    if persisted.reach > persisted.start:
        file.size = max(file.size, persisted.reach)


def _note_lost_truncation(step: Resize, file: _OnDisk, cleared: bool) -> None:
    """Notes that later writes beyond the cut go to new blocks, which the file on the disk does not have."""
    file.room = min(file.room, step.size + -step.size % BLOCK)
    if step.size % BLOCK and not cleared:
        block = step.size // BLOCK
        file.stale[block] = min(step.size, file.stale.get(block, step.size))


def _cleared_tail(step: Resize, size: int) -> list[Tear]:
    """Returns the tear in which a truncation has zeroed the rest of its last block, but the size has not changed."""
    end = min(size, step.size + -step.size % BLOCK)
    return [Tear(step.size, end, "zeros")] if step.size < end else []
