"""Keeps the model of a real folder in step with it, and notes each difference as a step of a recording."""

import os
import stat
import time
from collections.abc import Callable

from harness.state.content import BLOCK, EMPTY, Spool, load, stretches
from harness.state.tree import KINDS, Inode, changed_paths, inode, is_wal_index, measured_walk, read_node
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.recording import STORE, NameChange, Recording, Rename, Resize, Step, Sync, Write, nodes_of
from harness.sweep.disk.replay import Replay, tree_at

_PATHS_SHOWN_MAX = 5


class Mirror:
    """Files and folders are known by inode, so links, moves and deleted files need no special care."""

    def __init__(self, shown: StateFolder, ignore: Callable[[str], bool]) -> None:
        self.folder, self._shown = shown.folder, shown
        self.recording = Recording(nodes={}, entries={}, steps=[], ended_ns=0, exempt=frozenset(), unaccounted=[])
        self.steps = self.recording.steps
        self.numbers: dict[Inode, int] = {}
        self.unsynced_outside: dict[Inode, int] = {}
        """For a file that may yet be moved in, the offset from which its data has not been synced."""
        self.wal_indexes: set[int] = set()
        self.places: list[int] = []
        """For each step of the finished recording, its index among all noted steps, including those later dropped."""
        self._counted = self._kept = 0
        self._ignore, self._spool = ignore, Spool()
        self._entries: dict[int, dict[str, int]] = {}
        self._replay = Replay(self.recording)
        self._take_first_state()

    def _take_first_state(self) -> None:
        nodes, numbers, at = self.recording.nodes, self.numbers, dict[str, int]()
        for path, node in self._shown.read().items():
            number = at[path] = numbers.setdefault(inode(self._shown.statuses[path]), len(nodes))
            nodes[number] = node if node.number == number else node._replace(number=number)
            if node.kind == "folder":
                self.recording.entries[number] = {}
            elif path.endswith("-shm") and is_wal_index(f"{self.folder}/{path}"):
                self.wal_indexes.add(number)
            if path:
                parent, _, name = path.rpartition("/")
                self.recording.entries[at[parent]][name] = number
        self._entries = {folder: dict(names) for folder, names in self.recording.entries.items()}

    def label(self, path: str) -> str:
        if path == self.folder or path.startswith(f"{self.folder}/"):
            return path[len(self.folder) + 1 :] or "."
        return f"../{os.path.basename(os.path.dirname(path))}/{os.path.basename(path)}"

    def adopt(self, top: str) -> int:
        """Adds the new or moved-in file or folder at `top` to the model, and returns its node's number."""
        folders: dict[str, int] = {}
        for relative, path, status in measured_walk(top):
            known = inode(status) in self.numbers
            number = self.numbers[inode(status)] if known else self.add(path, status, path)
            if stat.S_ISDIR(status.st_mode) and not known:
                folders[relative] = number
            parent, _, name = relative.rpartition("/")
            if relative and parent in folders:
                self._entries[folders[parent]][name] = self.recording.entries[folders[parent]][name] = number
        return self.numbers[inode(os.lstat(top))]

    def add(self, source: str, status: os.stat_result, path: str) -> int:
        number = self.numbers[inode(status)] = len(self.recording.nodes)
        node = self.recording.nodes[number] = read_node(number, source, status, self._spool)
        if node.kind == "folder":
            self._entries[number], self.recording.entries[number] = {}, {}
        elif is_wal_index(path):
            self.wal_indexes.add(number)
        elif (synced := self.unsynced_outside.pop(inode(status), node.content.size)) < node.content.size:
            self.recording.nodes[number] = node._replace(content=node.content.cut(synced) if synced else EMPTY)
            self.compare_content(number, source, self.label(path))
        return number

    def forget(self, status: os.stat_result) -> None:
        """Forgets the old file that had this inode, which a new file is now reusing."""
        self.numbers.pop(inode(status), None)
        self.unsynced_outside.pop(inode(status), None)

    def compare_names(self, verb: str, *paths: str) -> None:
        entries = []
        for path in paths:
            parent, name = os.path.split(path)
            folder = self.numbers.get(inode(os.stat(parent))) if os.path.isdir(parent) else None
            if folder is None or folder not in self._entries:
                continue
            old, new = self._entries[folder].pop(name, None), self._number_at(path)
            if new is not None:
                self._entries[folder][name] = new
            if old != new:
                entries.append(NameChange(folder, name, old, new))
        if entries:
            source = self.label(paths[0]) if len(paths) > 1 else ""
            self.steps.append(Rename(tuple(entries), self.label(paths[-1]), verb, source))

    def _number_at(self, path: str) -> int | None:
        try:
            status = os.lstat(path)
        except FileNotFoundError:
            return None
        if inode(status) in self.numbers:
            return self.numbers[inode(status)]
        return self.adopt(path) if stat.S_IFMT(status.st_mode) in KINDS else None

    def compare_content(self, number: int, source: str | int, label: str, call: str = "write") -> int:
        """Records how a file differs from the model, and returns how many bytes it read.

        This is for calls whose arguments do not tell their effect, such as a clone, a punched hole or an interrupted
        write.
        """
        self._replay.advance(len(self.steps))
        model = self._replay.content(number)
        real = load(source, like=model)
        if real.size < model.size:
            self.steps.append(Resize(number, label, real.size))
            model = model.cut(real.size)
        blocks, size = real.differing_blocks(model), model.size
        for first, count in stretches(blocks, len(blocks)):
            offset, data = first * BLOCK, real.read(first * BLOCK, count * BLOCK)
            if call == STORE and real.size == model.size:
                changed = (int.from_bytes(data) ^ int.from_bytes(model.read(offset, len(data)))).to_bytes(len(data))
                start = len(changed) - len(changed.lstrip(b"\0"))
                offset, data = offset + start, data[start : len(changed.rstrip(b"\0"))]
            self.steps.append(Write(number, label, offset, data, call))
            size = max(size, offset + len(data))
        if size < real.size:
            self.steps.append(Resize(number, label, real.size))
        return real.stored_bytes

    def sync_range(self, number: int, label: str, offset: int, length: int) -> None:
        """Records a sync of part of a file, as if the dirty blocks in that part were written again with O_SYNC."""
        self._replay.advance(len(self.steps))
        content = self._replay.content(number)
        if not offset and length >= content.size:
            self.steps.append(Sync(number, label, data_only=True))
            return
        dirty: set[int] = set()
        for step in reversed(self.steps):
            if isinstance(step, Sync) and step.node in (number, None):
                break
            if isinstance(step, Write) and step.node == number and not step.synced:
                start, end = max(step.offset, offset), min(step.offset + len(step.data), offset + length)
                dirty.update(range(start // BLOCK, -(-end // BLOCK)))
        for first, count in stretches(sorted(dirty), len(dirty)):
            if data := content.read(first * BLOCK, count * BLOCK):
                self.steps.append(Write(number, label, first * BLOCK, data, "msync", synced=True))

    def _without_wal_indexes(self, step: Step) -> Step | None:
        def shown(number: int | None) -> int | None:
            return None if number in self.wal_indexes else number

        if not isinstance(step, Rename):
            return None if getattr(step, "node", None) in self.wal_indexes else step
        entries = [each._replace(old=shown(each.old), new=shown(each.new)) for each in step.entries]
        changed = tuple(entry for entry in entries if entry.old != entry.new)
        return step._replace(entries=changed) if changed else None

    def count_kept(self) -> int:
        """Returns how many steps the recording would have if it ended now."""
        self._kept += sum(bool(self._without_wal_indexes(step)) for step in self.steps[self._counted :])
        self._counted = len(self.steps)
        return self._kept

    def finish(self) -> Recording:
        steps: list[Step] = []
        self.places.clear()
        for place, step in enumerate(self.steps):
            if kept := self._without_wal_indexes(step):
                steps.append(kept)
                self.places.append(place)
        recording = Recording(
            nodes=dict(self.recording.nodes),
            entries={
                folder: {name: number for name, number in names.items() if number not in self.wal_indexes}
                for folder, names in self.recording.entries.items()
            },
            steps=steps,
            ended_ns=time.time_ns(),
            exempt=frozenset(),
            unaccounted=list(self.recording.unaccounted),
            reserved=set(self.recording.reserved),
        )
        self._check(recording)
        return recording

    def _check(self, recording: Recording) -> None:
        """Marks the nodes that only had ignored names as exempt, and notes any change that the steps do not explain."""
        if not os.path.isdir(self.folder):
            recording.unaccounted.append("the home folder itself was removed")
            return
        first, last = tree_at(recording, 0), tree_at(recording)
        real = self._shown.read()
        watched = {node.number for path, node in first.items() if not self._ignore(path)}
        watched.update(
            last[path].number for path in changed_paths(first, last) if path in last and not self._ignore(path)
        )
        for step in recording.steps:
            if isinstance(step, Rename) and not self._ignore(step.path):
                watched.update(nodes_of(step))
        recording.exempt = frozenset(recording.nodes.keys() - watched)
        different = [
            path
            for path in sorted(changed_paths(last, real))
            if not (path in last and last[path].same(real.get(path)))
            and not (self._ignore(path) or (path.endswith("-shm") and path not in last))
        ]
        if different and not recording.unaccounted:
            names = ", ".join(different[:_PATHS_SHOWN_MAX])
            recording.unaccounted.append(f"the recorded calls do not explain what became of {names}")
