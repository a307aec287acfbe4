"""The watcher that turns traced calls into a recording.

recorder = Recorder(tracer, home)
tracer.watch(recorder)
...
recording = recorder.finish()
"""

import mmap
import os
import stat
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends.base import Supervisor
from harness.backends.events import Call, Process, Watcher, ops
from harness.errors import CannotJudge
from harness.state.content import BLOCK
from harness.state.tree import BYTES_MAX, ExtendedAttributes, Inode, inode, is_wal_index, read_extended_attributes
from harness.sweep.disk.folder import StateFolder
from harness.sweep.disk.mirror import Mirror
from harness.sweep.disk.recording import STORE, Attributes, Mark, Recording, Resize, Sync, Write

STEPS_MAX = 1_000_000
_WRITTEN_MAX = BYTES_MAX // 2
_SCANNED_MAX = 16 << 30
_SKIMMED = frozenset({"pwrite64", "fsync", "fdatasync"})
_OFFSET_MAX = 1 << 62
_STORES_MAX = 2_000  # This is limited because the mapped files are read again after each store.
_READERS_MAX = 64
_RENAME_EXCHANGE, _KEEP_SIZE = 2, 1
_CREATING = {"mkdir": "mkdir", "symlink": "symlink", "mknod": "create"}

_Ending = Callable[[int | None], None]
"""Records a call's effect, given its result. The result is None if the thread died in the call, or it was not read."""


class _Shortcut(NamedTuple):
    path: str
    reader: int
    sync: Sync
    node: int


class _DormantMapping(NamedTuple):
    """A shared mapping that cannot change the folder yet: it is read-only, or its file lies outside."""

    reader: int
    is_writable: bool


class Recorder(Watcher):
    """Records what traced processes do under `folder`, starting from the state that it is in now.

    Only one file-changing call runs at a time, so the recorded order is the real one. `ignore` takes a path relative
    to the folder. Ignored files are recorded too, since a recovery may read them: see `Recording.exempt`.
    """

    order = 1000  # It comes last, since a call that reaches `before` must not be held or failed afterwards.
    ops = ops("open", "write", "copy", "truncate", "allocate", "sync", "sync-all", "map", "attributes") | ops(
        "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod", "protect", "mount"
    )

    def __init__(
        self,
        tracer: Supervisor,
        folder: Path | StateFolder,
        ignore: Callable[[str], bool] = lambda _: False,
    ) -> None:
        self._tracer = tracer
        self._mirror = Mirror(folder if isinstance(folder, StateFolder) else StateFolder(folder), ignore)
        self._steps = self._mirror.steps
        self._written = self._stores_left = 0
        self._seen: Call | None = None
        self._running: tuple[Call, _Ending] | None = None
        self._unchecked: tuple[_Shortcut, int, int] | None = None
        self._blocking: dict[int, tuple[Call, _Ending]] = {}
        self._shortcuts: dict[tuple[int, int], _Shortcut] = {}
        self._mappings: dict[int, tuple[int, str]] = {}
        """For each node that was mapped shared and writable, a descriptor to read it by, and its name."""
        self._dormant: dict[Inode, _DormantMapping] = {}
        self._scanned = 0
        self._extended_attributes: dict[int, ExtendedAttributes] = {}
        """The latest extended attributes of each node on which a call has set them."""
        self.marks: list[int] = []
        """The place of each mark among the steps that have been noted."""
        self.places = self._mirror.places

    def mark(self, label: object) -> None:
        """Notes an event, such as a printed line, after all calls so far. Its process must be stopped, or gone."""
        self._settle()
        self.marks.append(len(self._steps))
        self._steps.append(Mark(label))

    def progress(self) -> tuple[int, int]:
        """Returns how many steps have been noted so far, and how many of those the recording is likely to keep."""
        self._settle()
        return len(self._steps), self._mirror.count_kept()

    def finish(self) -> Recording:
        """Returns the recording. Call it only when every process has ended or is frozen."""
        self._settle()
        self._drop_shortcuts()
        while self._mappings:
            os.close(self._mappings.popitem()[1][0])
        while self._dormant:
            os.close(self._dormant.popitem()[1].reader)
        return replace(self._mirror.finish(), has_every_store=self._stores_left > 0)

    def guard_stores(self) -> list[Watcher]:
        """Returns further watchers, with which each store to a mapping is seen, up to a limit.

        Call it before watching.
        """
        guard = self._tracer.guard_mappings(self._wants_stores, stores_only=True)
        self.ops, self._stores_left = self.ops | ops("access"), _STORES_MAX if guard else 0
        return [guard] if guard else []

    def _wants_stores(self, process: Process, path: str) -> bool:
        return self._stores_left > 0 and path.startswith(f"{self._mirror.folder}/") and not is_wal_index(path)

    def lets_pass(self, past: Sequence[Call]) -> int:
        return len(past)

    def join(self, past: Sequence[Call]) -> None:
        """The calls before a fork point changed nothing, so there is nothing to record."""

    def skims(self, thread: int, name: str, arguments: tuple[int, ...]) -> bool:
        """Records a write or a sync without stopping for its result.

        With a single thread, its next stop shows that it is over.
        """
        if self._unchecked:
            self._read_back()
        shortcut = self._shortcuts.get((thread, arguments[0])) if name in _SKIMMED and self._tracer.alone else None
        if not shortcut or self._mappings or self._tracer.path_of(thread, arguments[0]) != shortcut.path:
            return False
        if name != "pwrite64":
            self._steps.append(shortcut.sync._replace(data_only=name == "fdatasync"))
        elif arguments[3] < _OFFSET_MAX:  # The kernel refuses a write beyond it.
            self._unchecked = shortcut, arguments[3], arguments[2]
        return True

    def before(self, call: Call) -> None:
        self._seen = call
        if call.op == "access":
            self._stores_left -= 1
            self._settle()
            return
        if self.skims(call.thread, call.name, call.arguments):
            return
        if call.op == "open" and not call.flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC):
            return
        if call.op == "protect":
            if self._stores_left and call.covers_shared_file():
                self._stores_left = 0  # The program has taken the guard off.
            self._made_writable(call)
        elif call.path.startswith("/") or call.op in ("sync-all", "symlink", "mount"):
            self._settle()
            # A path that is wrong, or a descriptor that is, makes the call itself fail too.
            with suppress(OSError):
                self._begin(call)

    def wants_result(self, call: Call) -> bool:
        if call is not self._seen:
            return call.op == "sync"  # Another watcher has answered it.
        return (self._running is not None and self._running[0] is call) or call.thread in self._blocking

    def after(self, call: Call) -> None:
        if self._running and self._running[0] is call:
            (_, end), self._running = self._running, None
            self._end(end, call.result)
        elif call.answered and call.result:
            self._settle()
            self._end(partial(self._sync_failed, call), None)
        elif (waited := self._blocking.pop(call.thread, None)) and waited[0] is call:
            self._settle()
            self._end(waited[1], call.result)

    def interrupted(self, call: Call) -> None:
        if self._running and self._running[0] is call:
            self._running = None
        self._blocking.pop(call.thread, None)

    def exited(self, process: Process) -> None:
        if self._unchecked or (self._running and self._running[0].process is process):
            self._settle()

    def _settle(self) -> None:
        """Waits for the running call, if there is one, and records it. No recorded call can block for long."""
        if self._unchecked:
            self._read_back()
        if self._running:
            (call, end), self._running = self._running, None
            call.await_result()
            self._end(end, call.result)
        # A store through a mapping makes no system call, so we know only that it came before the present call.
        for number, (reader, label) in self._mappings.items():
            self._scanned += self._mirror.compare_content(number, reader, label, STORE)
            if self._scanned > _SCANNED_MAX:
                raise CannotJudge(f"{label} is mapped, and watching it took more than {_SCANNED_MAX >> 30} GB of reads")

    def _end(self, end: _Ending, result: int | None) -> None:
        if result is None or result >= 0:
            # If the thread is killed meanwhile, the check in `finish` says whether anything was missed.
            with suppress(OSError):
                end(result)

    def _read_back(self) -> None:
        assert self._unchecked
        ((_, reader, sync, node), offset, length), self._unchecked = self._unchecked, None
        self._add(Write(node, sync.path, offset, os.pread(reader, min(length, _WRITTEN_MAX), offset), "pwrite64"))

    def _add(self, write: Write) -> None:
        if write.data:
            self._steps.append(write)
            self._written += len(write.data)
        if self._written > _WRITTEN_MAX or len(self._steps) > STEPS_MAX:
            raise CannotJudge(f"a recording holds at most {_WRITTEN_MAX >> 30} GB and {STEPS_MAX:,} calls")

    def _drop_shortcuts(self) -> None:
        while self._shortcuts:
            os.close(self._shortcuts.popitem()[1].reader)

    def _begin(self, call: Call) -> None:
        end: _Ending | None
        if call.op == "sync-all":
            elsewhere = call.path and os.stat(call.file().source()).st_dev != os.stat(self._mirror.folder).st_dev
            end = None if elsewhere else self._synced_all
        elif call.op == "mount":
            end = partial(self._remounted, call)
        elif call.op == "open":
            self._drop_shortcuts()
            end = self._begin_open(call)
        elif call.op in _CREATING or call.op in ("rename", "link", "unlink", "rmdir"):
            self._drop_shortcuts()
            end = partial(self._renamed, call)
        else:
            end = self._begin_on_file(call)
        if end and call.op == "copy" and call.name != "ioctl" and not os.path.isfile(call.other):
            self._blocking[call.thread] = call, end  # Its data may come from a process that has yet to write it.
        elif end:
            self._running = call, end

    def _begin_open(self, call: Call) -> _Ending | None:
        if call.flags & os.O_TMPFILE == os.O_TMPFILE:
            return partial(self._made_unnamed, call)
        if not os.path.lexists(call.path):
            return partial(self._renamed, call) if call.flags & os.O_CREAT else None
        status = os.stat(call.path)
        number = self._mirror.numbers.get(inode(status))
        if number is not None and call.flags & os.O_TRUNC and stat.S_ISREG(status.st_mode) and status.st_size:
            return partial(self._resized, call, number, status.st_size)
        return None

    def _begin_on_file(self, call: Call) -> _Ending | None:
        status = os.stat(call.file().source(), follow_symlinks=call.descriptor >= 0)
        number = self._mirror.numbers.get(inode(status))
        if number is None:
            return self._begin_outside(call, status) if stat.S_ISREG(status.st_mode) else None
        if call.op == "attributes":
            return partial(self._attributes_set, call, number)
        if call.op == "sync":
            return partial(self._synced, call, number)
        if not stat.S_ISREG(status.st_mode):
            return None
        if call.op == "map":
            return self._begin_mapping(call, status)
        if call.op == "truncate":
            return partial(self._resized, call, number, status.st_size)
        if call.op == "allocate" and call.flags == _KEEP_SIZE:
            self._mirror.recording.reserved.add(number)
        if call.op == "allocate" or call.name == "ioctl":
            return partial(self._compare, call, number)
        offset, synced = call.placement(status.st_size)
        if call.name == "pwrite64" and not synced:
            self._add_shortcut(call, number)
        return partial(self._wrote, call, number, offset, synced)

    def _add_shortcut(self, call: Call, number: int) -> None:
        key = call.thread, call.descriptor
        if self._tracer.alone and key not in self._shortcuts and len(self._shortcuts) < _READERS_MAX:
            flags = call.file().flags()
            if flags & os.O_APPEND or not flags & os.O_ACCMODE:
                return
            with suppress(PermissionError):
                reader = os.open(call.file().source(), os.O_RDONLY)
                self._shortcuts[key] = _Shortcut(call.path, reader, Sync(number, self._label(call)), number)

    def _begin_outside(self, call: Call, status: os.stat_result) -> _Ending | None:
        """Notes what is unsynced in a file outside the folder, such as in TMPDIR, since it may be moved in later."""
        unsynced = self._mirror.unsynced_outside
        if call.op == "sync":
            unsynced.pop(inode(status), None)
        elif call.op in ("write", "copy") and unsynced.get(inode(status)) != 0:
            start, synced = call.placement(status.st_size)
            if not synced:
                unsynced[inode(status)] = min(start, unsynced.get(inode(status), start))
        elif call.op == "map":
            return self._begin_mapping(call, status)
        return None

    def _begin_mapping(self, call: Call, status: os.stat_result) -> _Ending | None:
        can_become_writable = call.file().flags() & os.O_ACCMODE == os.O_RDWR
        return partial(self._mapped, call, inode(status)) if can_become_writable else None

    def _label(self, call: Call) -> str:
        return self._mirror.label(call.path)

    def _wrote(self, call: Call, number: int, offset: int, synced: bool, result: int | None) -> None:
        if result is None:
            return self._compare(call, number, None)
        try:
            if call.op == "write":
                data = call.written()
            else:
                with open(call.file().source(), "rb") as file:
                    file.seek(offset)
                    data = file.read(result)
        except (ProcessLookupError, FileNotFoundError):
            return self._compare(call, number, None)
        return self._add(Write(number, self._label(call), offset, data, call.name, synced))

    def _compare(self, call: Call, number: int, result: int | None) -> None:
        self._mirror.compare_content(number, call.path if result is None else call.file().source(), self._label(call))

    def _resized(self, call: Call, number: int, old_size: int, result: int | None) -> None:
        if result is None:
            self._compare(call, number, None)
        elif call.length != old_size:
            self._steps.append(Resize(number, self._label(call), call.length))

    def _renamed(self, call: Call, _: int | None) -> None:
        if call.op == "rename":
            self._mirror.compare_names("exchange" if call.flags & _RENAME_EXCHANGE else "rename", call.path, call.other)
            for number, (reader, label) in self._mappings.items():
                if label == self._label(call):
                    self._mappings[number] = reader, self._mirror.label(call.other)
        elif call.op == "link":
            self._mirror.compare_names("link", call.other)
        elif call.op in ("unlink", "rmdir"):
            self._mirror.compare_names(call.op, call.path)
        else:
            self._mirror.forget(os.lstat(call.path))
            self._mirror.compare_names(_CREATING.get(call.op, "create"), call.path)
        self._watch_writable_mappings()

    def _made_unnamed(self, call: Call, descriptor: int | None) -> None:
        source = call.file(descriptor).source()
        self._mirror.forget(status := os.stat(source))
        if inode(os.stat(call.path)) in self._mirror.numbers:
            self._mirror.add(source, status, source)

    def _synced(self, call: Call, number: int, result: int | None) -> None:
        if result is not None and call.name == "msync":
            self._mirror.sync_range(number, self._label(call), call.offset or 0, -(-call.length // BLOCK) * BLOCK)
        elif result is not None:
            self._steps.append(Sync(number, self._label(call), data_only=call.name == "fdatasync"))

    def _sync_failed(self, call: Call, _: int | None) -> None:
        if (number := self._mirror.numbers.get(inode(os.stat(call.file().source())))) is not None:
            self._steps.append(Sync(number, self._label(call), failed=True))

    def _synced_all(self, result: int | None) -> None:
        if result is not None:
            self._mirror.unsynced_outside.clear()
            self._steps.append(Sync(None, "."))

    def _attributes_set(self, call: Call, number: int, _: int | None) -> None:
        status = os.stat(call.file().source(), follow_symlinks=call.descriptor >= 0)
        extended = None
        if stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode):
            known = self._extended_attributes.get(number, self._mirror.recording.nodes[number].extended_attributes)
            with suppress(PermissionError):  # A mode can hide them from their owner.
                if (found := read_extended_attributes(call.file().source())) != known:
                    extended = self._extended_attributes[number] = found
        self._steps.append(Attributes(number, stat.S_IMODE(status.st_mode), status.st_mtime_ns, extended))

    def _remounted(self, call: Call, _: int | None) -> None:
        reason = f"the command called {call.name}, after which the tracer cannot tell what file a path names"
        if reason not in self._mirror.recording.unaccounted:
            self._mirror.recording.unaccounted.append(reason)

    def _mapped(self, call: Call, file: Inode, _: int | None) -> None:
        number, is_writable = self._mirror.numbers.get(file), bool(call.flags & mmap.PROT_WRITE)
        if is_wal_index(call.path):
            if number is not None:
                self._mirror.wal_indexes.add(number)
        elif number not in self._mappings and number not in self._mirror.wal_indexes:
            mapping = self._dormant.get(file) or _DormantMapping(os.open(call.file().source(), os.O_RDONLY), False)
            self._dormant[file] = mapping._replace(is_writable=mapping.is_writable or is_writable)
            if is_writable and number is None:
                self._mirror.unsynced_outside[file] = 0
            self._watch_writable_mappings()

    def _made_writable(self, call: Call) -> None:
        """Treats every read-only mapping as writable from now on. Watching one needlessly costs only time."""
        read_only = {file: mapping for file, mapping in self._dormant.items() if not mapping.is_writable}
        if read_only and call.covers_shared_file():
            self._settle()
            for file, mapping in read_only.items():
                self._dormant[file] = mapping._replace(is_writable=True)
                if file not in self._mirror.numbers:
                    self._mirror.unsynced_outside[file] = 0
            self._watch_writable_mappings()

    def _watch_writable_mappings(self) -> None:
        for file, (reader, is_writable) in list(self._dormant.items()):
            if is_writable and (number := self._mirror.numbers.get(file)) is not None:
                self._mappings[number] = reader, self._mirror.label(self._tracer.path_of(os.getpid(), reader))
                del self._dormant[file]
            elif not os.fstat(reader).st_nlink and file not in self._mirror.numbers:
                # A program may map any number of deleted files. If one is linked in after all, `finish` will notice.
                os.close(self._dormant.pop(file).reader)
