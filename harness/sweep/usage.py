"""Observes what a run does with each file, so that the judge need not guess it from a name."""

import os
import time
from collections.abc import Sequence
from pathlib import Path

from harness.backends.events import Call, Watcher, ops
from harness.state.references import FileUsage
from harness.sweep.disk.recording import Recording, Rename, Resize, Sync, Write
from harness.sweep.disk.replay import Replay
from harness.sweep.disk.statuses import with_parents

_STEPS_MAX = 10_000  # At most this many versions are kept for one path.
# These opens read nothing. `mv` uses one to ask whether its target is a folder.
_NO_CONTENT = getattr(os, "O_PATH", 0) | getattr(os, "O_DIRECTORY", 0)


class UsageWatcher(Watcher):
    """Builds a `FileUsage`. Locks are watched only on request, since each costs a stop and SQLite takes many."""

    def __init__(self, home: Path, *, with_locks: bool = False) -> None:
        self.ops = ops("open", "rename", "link") | (ops("lock") if with_locks else ops())
        self._inside, self._usage, self._started = f"{home}/", FileUsage(), time.time()
        self._emptied: set[str] = set()
        self._read_back: set[str] = set()
        self._used_otherwise: set[str] = set()

    def before(self, call: Call) -> None:
        usage = self._usage
        usage.pids.add(call.process.pid)
        if not call.path.startswith(self._inside):
            return
        if call.op == "open" and (call.flags & _NO_CONTENT or os.path.isdir(call.path)):
            return
        path, access = call.path.removeprefix(self._inside), call.flags & os.O_ACCMODE
        if call.op == "lock":
            usage.locked.add(path)
            return
        if call.op != "open" or access != os.O_RDONLY:
            usage.read_back |= self._read_back - {path}
        only_appends = call.op == "open" and access == os.O_WRONLY and call.flags & os.O_APPEND
        (usage.appended if only_appends else self._used_otherwise).add(path)
        if call.op != "open":
            usage.read.update({path} - self._emptied)
        elif call.flags & os.O_TRUNC and path not in usage.read:
            self._emptied.add(path)
        elif access != os.O_WRONLY and not call.flags & os.O_TRUNC:
            (self._read_back if path in self._emptied else usage.read).add(path)

    def lets_pass(self, past: Sequence[Call]) -> int:
        return len(past)

    def usage(self, recording: Recording | None = None) -> FileUsage:
        """Returns what was observed. Call it once the run has ended."""
        usage = self._usage
        usage.appended -= self._used_otherwise
        for moment in (self._started, time.time()):
            usage.clock_texts.add(b"%d" % (moment // 1000))
            for fields in (time.localtime(moment), time.gmtime(moment)):
                usage.clock_texts.update(time.strftime(form, fields).encode() for form in ("%H:%M", "%Y-%m-%d"))
        if recording:
            _learn_from(recording, usage)
        return usage


class FoldersLookedIn(Watcher):
    """Notes which of some folders a process has looked inside."""

    ops = ops("open", "stat")

    def __init__(self, *folders: str) -> None:
        self._folders, self.seen = folders, set[str]()

    def before(self, call: Call) -> None:
        self.seen.update(folder for folder in self._folders if call.path.startswith(f"{folder}/"))


def _learn_from(recording: Recording, usage: FileUsage) -> None:
    sizes = {number: node.content.size for number, node in recording.nodes.items()}
    last_changes, synced, created = dict[int, int](), set[int](), set[str]()
    placed: list[tuple[int, str, int, bool]] = []
    """Each version that may have been put in place whole: its step, path and node, and whether that is certain."""
    for index, step in enumerate(recording.steps):
        if isinstance(step, Write):
            if step.call == "pwrite64" or step.offset < sizes[step.node]:
                usage.paged.add(step.path)
            if not step.offset and 0 < sizes[step.node] <= len(step.data) and step.call != "store":
                placed.append((index, step.path, step.node, True))
            sizes[step.node] = max(sizes[step.node], step.offset + len(step.data))
        elif isinstance(step, Resize):
            sizes[step.node] = step.size
        elif isinstance(step, Sync) and step.node is not None:
            synced.add(step.node)
        elif isinstance(step, Rename) and step.verb in ("create", "mkdir", "symlink"):
            created.add(step.path)
        elif isinstance(step, Rename) and step.verb in ("unlink", "rmdir"):
            if step.path in created:
                usage.scratch_folders |= with_parents([step.path]) - {step.path}
        elif isinstance(step, Rename):
            usage.drafts.update({step.source} & created)
            arrivals = (entry.new for entry in step.entries if entry.new is not None)
            placed += [(index, step.path, node, node in synced and sizes[node] > 0) for node in arrivals]
        if isinstance(step, Write | Resize):
            last_changes[step.node] = index
            synced.discard(step.node)
    # A file that gets its name first and the rest of its content afterwards was not put in place whole.
    whole = [each for each in placed if each[3] or last_changes.get(each[2], -1) < each[0]]
    replay = Replay(recording) if whole else None
    for index, path, node, _ in whole:
        assert replay
        replay.advance(index + 1)
        if len(versions := usage.steps.setdefault(path, [])) < _STEPS_MAX:
            versions.append(replay.content(node))
