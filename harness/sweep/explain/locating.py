"""Finds the lines that made the steps of a recording, by recording the command once more and reading some stacks."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

from harness.backends.events import Call, Watcher, ops
from harness.state.locks import begins_a_transaction
from harness.sweep.disk.recorder import Recorder
from harness.sweep.disk.recording import STORE, Mark, Recording, Rename, Resize, Step, Sync, Write, nodes_of
from harness.sweep.explain.lines import LineReader, SourceLine
from harness.sweep.promises import EXIT
from harness.sweep.side_runs import find_lines_in_fork
from harness.sweep.workspace import Workspace

_STEPS_OF_A_CALL = 2  # A file that is moved in brings its data as a step of its own.
_READS_IN_A_STRETCH = 24
_MAKERS = {
    Write: ops("write", "copy", "allocate"),
    Resize: ops("open", "truncate", "allocate"),
    Rename: ops("open", "rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod"),
    Sync: ops("sync"),
}


class StepLines(NamedTuple):
    by_step: dict[int, SourceLine]
    beginnings: dict[tuple[int, str], SourceLine | None]
    """The line at which each transaction began, keyed by the index of the next step and the database."""


NO_LINES = StepLines({}, {})


class _SeenCall(NamedTuple):
    noted: int
    """How many steps the recorder had noted before the call."""
    call: Call
    line: SourceLine | None


class _StepWatcher(Watcher):
    order = Recorder.order - 1
    ops = frozenset().union(*_MAKERS.values(), ops("lock"))
    recorder: Recorder

    def __init__(self, workspace: Workspace, wanted: Collection[int], stretches: Sequence[range]) -> None:
        self._workspace, self._reader, self._inside = workspace, LineReader(workspace), f"{workspace.home}/"
        # It has its own time limit, so that its many reads leave time for the wanted steps.
        self._stretch_reader = LineReader(workspace)
        self._wanted = {index - before for index in wanted for before in range(_STEPS_OF_A_CALL)}
        self._reads_left = dict.fromkeys(stretches, _READS_IN_A_STRETCH)
        self.calls: list[_SeenCall] = []
        self.locks: list[_SeenCall] = []
        self.prints: dict[int, SourceLine | None] = {}

    def before(self, call: Call) -> None:
        is_inside = any(f"{path}/".startswith(self._inside) for path in (call.path, call.other))
        if call.op == "write" and not is_inside and self.recorder.marks[len(self.prints) :]:
            # These marks are for lines that this call prints, unless they were noted as the command ended.
            is_wanted = self.recorder.progress()[1] - 1 in self._wanted and self._workspace.tracer.living("command")
            line = self._reader.line_of(call) if is_wanted else None
            self.prints |= dict.fromkeys(self.recorder.marks[len(self.prints) :], line)
        is_a_look = call.op == "open" and not call.flags & (os.O_CREAT | os.O_TRUNC)
        if not is_inside or is_a_look or (call.op == "lock" and not begins_a_transaction(call.path, call.lock())):
            return
        noted, index = self.recorder.progress()
        stretch = next((each for each, left in self._reads_left.items() if left and index in each), None)
        if stretch:
            self._reads_left[stretch] -= 1
        reader = self._reader if index in self._wanted else self._stretch_reader if stretch else None
        line = reader.line_of(call) if reader else None
        (self.locks if call.op == "lock" else self.calls).append(_SeenCall(noted, call, line))


def lines_of_steps(
    workspace: Workspace,
    recording: Recording,
    steady_name: Callable[[str], str],
    wanted: Collection[int],
    stretches: Sequence[range] = (),
) -> StepLines:
    """Finds the lines of the `wanted` steps, and of each stretch's first steps, until the two recordings diverge."""
    work = partial(_record, workspace, recording, steady_name, wanted, stretches)
    return find_lines_in_fork(workspace, work) or NO_LINES


def _record(
    workspace: Workspace,
    first: Recording,
    steady_name: Callable[[str], str],
    wanted: Collection[int],
    stretches: Sequence[range],
) -> StepLines:
    watcher = _StepWatcher(workspace, wanted, stretches)
    workspace.materialize(workspace.before)
    run = workspace.run_once(
        watcher, record=True, sees_stores=first.has_every_store, on_recorder=partial(setattr, watcher, "recorder")
    )
    assert run.recording
    # Two threads can make steps of one shape in either order, so then each must have the same bytes too.
    is_exact = len({each.call.thread for each in watcher.calls if each.call.op == "write"}) > 1

    def shape(step: Step) -> object:
        name = steady_name(getattr(step, "path", ""))
        return type(step), name, tuple(nodes_of(step)), getattr(step, "verb", "")

    steps, places = run.recording.steps, watcher.recorder.places
    pairs = list(zip(first.steps, steps, strict=False))
    alike = next((index for index, (old, step) in enumerate(pairs) if shape(old) != shape(step)), len(pairs))
    noted, by_step = [each.noted for each in watcher.calls], {}
    for index, (old, step) in enumerate(pairs[:alike]):
        made = bisect_right(noted, places[index]) - 1
        if isinstance(step, Mark):
            line = watcher.prints.get(places[index]) if step.label != EXIT else None
        elif made < 0 or (is_exact and isinstance(step, Write) and step != old):
            line = None
        else:
            line = watcher.calls[made].line if _made(watcher.calls[made].call, step) else None
        if line:
            by_step[index] = line
    home = f"{workspace.home}/"
    locks = {
        (bisect_left(places, each.noted), each.call.path.removeprefix(home).removesuffix("-shm")): each.line
        for each in watcher.locks
    }
    return StepLines(by_step, {key: line for key, line in locks.items() if key[0] < alike})


def _made(call: Call, step: Step) -> bool:
    """Whether this call made the step.

    A store, or a copy that waited for its data, is noted after an unrelated call.
    """
    if call.op not in _MAKERS.get(type(step), ()) or getattr(step, "call", "") == STORE:
        return False
    name = os.path.basename(getattr(step, "path", ""))
    return name == "." or name in (os.path.basename(call.path), os.path.basename(call.other))
