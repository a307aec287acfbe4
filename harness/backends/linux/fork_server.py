"""Starts a program once, and forks later runs from checkpoints along its start.

The start lasts until the program would change something. A journal keeps what it has looked at by then. A run goes
on from the last checkpoint before which the files are still as the program saw them, and no watcher would have acted.
"""

import os
import re
import socket
import stat
import time
from collections.abc import Callable, Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, get_args

from harness.backends.base import Fence, ForkServer, Launch, Supervisor
from harness.backends.events import Call, Decision, Hold, Op, Process, Watcher, ops
from harness.backends.linux import kernel
from harness.backends.linux.checkpoint import Checkpoint, Unforkable, forkable_chain
from harness.backends.linux.events import PastCall
from harness.backends.linux.isolation import namespaces

if TYPE_CHECKING:
    from harness.backends.linux.tracer import Tracer

GAP_SECONDS = 0.008
"""A checkpoint must save this much time over the one before, or a fork would cost as much as it saves."""
_SHORT_START_SECONDS = 0.2  # After this the gaps grow, which keeps a long start's checkpoints few.
_SPARE_GAP_SECONDS = 0.05
_WORTH_TELLING_SECONDS = 0.1
_JOURNAL_MAX = 20_000
_LOOKS = ops("stat", "list", "read", "close", "exec", "inquire")
_OF_TIME = ops("clock", "sleep", "timed-wait", "random")
_START_TIME = re.compile(r"/proc/\d+/(task/\d+/)?stat")


class _Stop(NamedTuple):
    calls: int
    """How much of the journal lies before it."""
    seconds: float
    checkpoint: Checkpoint
    output: bytes
    refused: dict[str, None]


class LinuxForkServer(ForkServer, Watcher):
    # Every fork inherits the filter, so it has all the calls that a later watcher may want, bar the very frequent.
    ops = frozenset[Op](get_args(Op)) - _OF_TIME
    order = 1

    def __init__(self, tracer: "Tracer", fence: Fence, launch: Launch) -> None:
        self._launch, self._fence, self._tracer = launch, fence, tracer
        self._inside, self._output = f"{launch.folder}/", str(launch.output)
        self._journal: list[Call] = []
        self._seen: dict[Hashable, tuple[int, Callable[[], Hashable], Hashable]] = {}
        """For each thing that the program looked at: its place in the journal, how to look, and what was there."""
        self._stops: list[_Stop] = []
        self._held: tuple[Call, list[int]] | None = None
        self._is_over = self._is_repeating = False
        self._obstacle, self._not_before = "", 0.0
        self._started, self._namespace = time.monotonic(), _namespace()
        if kernel.MACHINE != "x86_64" or not namespaces()[0] or os.getpid() != 1:
            self.note = "each rerun starts afresh, since a fork needs namespaces and x86-64"
            return
        # A call's path is known only with its links resolved, so every link counts as looked at.
        for path in launch.links:
            self._note(os.readlink, path)
        try:
            self._lead()
        except OSError as error:
            self._give_up(error)

    def _lead(self) -> None:
        tracer, deadline = self._tracer, self._started + self._launch.seconds
        if self._launch.time:
            self.ops |= _OF_TIME
        tracer.watch(self, *filter(None, [self._launch.time]))
        self._launch.start()
        while tracer.run_until(lambda: self._held or self._is_over, deadline - time.monotonic()) and self._held:
            (call, chain), self._held = self._held, None
            self._take_checkpoint(chain)
            if not self._is_over:
                self._is_repeating = True
                tracer.repeat(call)
        lost = self._elapsed() - (self._stops[-1].seconds if self._stops else 0)
        if self._obstacle and lost > _WORTH_TELLING_SECONDS:
            how = "is forked from early in the start" if self._stops else "starts afresh"
            self.note = f"each rerun {how}, since the program {self._obstacle}"

    def _elapsed(self) -> float:
        return time.monotonic() - self._started

    def before(self, call: Call) -> Decision:
        if self._is_over or self._held:
            return Hold()
        if call.op in _OF_TIME and call.op != "sleep":
            return None
        is_inside = any(f"{path}/".startswith(self._inside) for path in (call.path, call.other))
        matters = call.op in ("write", "copy") if call.path == self._output else is_inside
        self._is_over = self._ends_the_start(call, is_inside) or len(self._journal) == _JOURNAL_MAX
        is_repeat, self._is_repeating = self._is_repeating, False
        if not is_repeat and self._is_checkpoint_due(matters or self._is_over):
            processes = self._tracer.processes.values()
            ended = [process for process in processes if process.status is not None]
            try:
                self._held = call, forkable_chain(self._tracer.living(), ended, call.process, self._output)
            except Unforkable as obstacle:
                self._obstacle = str(obstacle)
            self._not_before = self._elapsed() + _SPARE_GAP_SECONDS
        if self._held or self._is_over:
            return Hold()
        if matters or call.op == "exec":
            if is_inside and call.path != self._output:
                self._note(_names if call.op == "list" else self._status, call.path)
            self._journal.append(PastCall.of(call))
        return None

    def _ends_the_start(self, call: Call, is_inside: bool) -> bool:
        if call.op == "bind":  # A socket's name may be a new file.
            return kernel.read_struct(call.thread, call.arguments[1], "H")[0] == socket.AF_UNIX
        if call.op in ("mount", "sleep") or _START_TIME.fullmatch(call.path):
            return True
        if not is_inside or call.op in _LOOKS:
            return False
        if call.op == "open":
            return bool(call.flags & (os.O_ACCMODE | os.O_CREAT | os.O_TRUNC))
        is_printing = call.op == "write" and call.path == self._output
        return not is_printing and not (call.op == "mkdir" and os.path.lexists(call.path))

    def _is_checkpoint_due(self, matters: bool) -> bool:
        """Whether to take a checkpoint.

        Extra ones before a call that matters serve a program that later starts a thread.
        """
        now = self._elapsed()
        if not matters:
            return now > max(self._not_before, _SPARE_GAP_SECONDS)
        last = next((stop.seconds for stop in reversed(self._stops) if stop.calls < len(self._journal)), 0)
        return now - last >= GAP_SECONDS * max(1, now / _SHORT_START_SECONDS)

    def _take_checkpoint(self, chain: list[int]) -> None:
        began = time.monotonic()
        try:
            checkpoint = Checkpoint(chain)
        except Unforkable as obstacle:
            self._obstacle = str(obstacle)
            return
        if self._stops and self._stops[-1].calls == len(self._journal):
            self._stops.pop().checkpoint.discard()
        self._obstacle, self._started = "", self._started + time.monotonic() - began
        output, refused = self._launch.output.read_bytes(), dict(self._fence.refused)
        self._stops.append(_Stop(len(self._journal), self._elapsed(), checkpoint, output, refused))

    def _note(self, look: Callable[[str], Hashable], path: str) -> None:
        if (look, path) not in self._seen:
            again = partial(_outcome, look, path)
            self._seen[look, path] = len(self._journal), again, again()

    def _status(self, path: str) -> Hashable:
        """Returns what identifies the file. A program may compare its inode or its times with what it saw before."""
        parts: list[Hashable] = []
        for status in (os.lstat(path), _outcome(os.stat, path)):
            if not isinstance(status, os.stat_result):
                parts.append(status)
            elif not stat.S_ISDIR(status.st_mode):
                parts += [status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            elif self._launch.folder in (Path(path), Path(path).parent):
                parts.append(status.st_mode)  # The times of the home, HOME and TMPDIR are those of our copying.
            else:
                parts += [status.st_ino, status.st_mode, status.st_mtime_ns]
        return tuple(parts)

    @property
    def is_ours(self) -> bool:
        return self._namespace == _namespace()

    def fork(self, supervisor: Supervisor, fence: Fence, watchers: Sequence[Watcher]) -> Process | None:
        if not self._stops or any(watcher.names or not watcher.ops <= self.ops for watcher in watchers):
            return None
        calls = min((watcher.lets_pass(self._journal) for watcher in watchers), default=len(self._journal))
        calls = next((at for at, look, seen in self._seen.values() if at < calls and look() != seen), calls)
        usable = [stop for stop in self._stops if stop.calls <= calls]
        try:
            if not (stop := next((each for each in reversed(usable) if each.checkpoint.has_its_folders()), None)):
                return None
            # An earlier run's unreaped processes still hold the ids that this one needs.
            with suppress(ChildProcessError):
                while not supervisor.living() and kernel.wait(block=False)[0]:
                    pass
            copies = stop.checkpoint.restore()
        except OSError as error:
            self._give_up(error)
            return None
        self._launch.output.write_bytes(stop.output)
        fence.refused = dict(stop.refused)
        for watcher in watchers:
            watcher.join(self._journal[: stop.calls])
        assert isinstance(supervisor, type(self._tracer))
        return supervisor.adopt(self._journal[0].process.owner, copies)

    def _give_up(self, error: OSError) -> None:
        self.note = f"each rerun starts afresh, since the program could not be forked: {error.strerror}"
        self.close()

    def close(self) -> None:
        while self._stops and self.is_ours:
            self._stops.pop().checkpoint.discard()


def _namespace() -> str:
    return os.readlink("/proc/self/ns/pid")


def _outcome(look: Callable[[str], Hashable], path: str) -> Hashable:
    try:
        return look(path)
    except OSError as error:
        return error.errno


def _names(folder: str) -> Hashable:
    return frozenset((each.name, each.is_symlink(), each.is_dir()) for each in os.scandir(folder))
