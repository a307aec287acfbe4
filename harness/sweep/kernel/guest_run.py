"""Runs a sweep's command on the guest's real disk, while the kernel is made to do its background work."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from random import Random
from typing import Any

from harness.backends import backend
from harness.backends.events import Call, Watcher, ops
from harness.sweep.kernel.guest import COMMIT, KERNEL_WORK, NOTHING, WRITE_AND_COMMIT, KernelControl
from harness.sweep.options import Options, from_plan
from harness.sweep.promises import Listener, promise_in
from harness.sweep.session import Outcome, Session
from harness.sweep.workspace import Workspace

_FIRST_TRIALS = (COMMIT, NOTHING, WRITE_AND_COMMIT)
_KERNEL_WORK_MAX = 100
_ALIKE_CALLS = 3
"""After this many calls of one kind on one file, background work follows them ever more rarely."""


class _KernelWorkWatcher(Watcher):
    ops = ops("open", "write", "copy", "truncate", "allocate", "rename", "link", "symlink", "unlink", "mkdir", "rmdir")

    def __init__(self, around: KernelControl, home: Path, seed: int, trial: int, note: Callable[[str], None]) -> None:
        self._around, self._inside, self._note = around, f"{home}/", note
        self._choices = _FIRST_TRIALS[trial : trial + 1] or KERNEL_WORK
        self._random, self._calls, self._done = Random(f"{seed} {trial}"), Counter[tuple[str, str]](), 0

    def wants_result(self, call: Call) -> bool:
        changes = call.op != "open" or call.flags & (os.O_CREAT | os.O_TRUNC)
        return bool(changes) and self._done < _KERNEL_WORK_MAX and any(self._names(call))

    def after(self, call: Call) -> None:
        self._calls[call.op, call.path] += 1
        work = self._random.choice(self._choices)
        if work != NOTHING and self._random.random() * self._calls[call.op, call.path] < _ALIKE_CALLS:
            self._done += 1
            self._around.do(work)
            self._note(f"{call.op} {' -> '.join(self._names(call))}")

    def _names(self, call: Call) -> list[str]:
        return [path.removeprefix(self._inside) for path in (call.path, call.other) if path.startswith(self._inside)]


class _RealDisk(Workspace):
    def __init__(self, options: Options, environment: Mapping[str, str], around: KernelControl) -> None:
        super().__init__(options, Path.cwd(), Path.cwd().parent, environment)
        self._around = around
        self.marks: list[tuple[str, str]] = []

    def mark(self, kind: str, text: str = "") -> None:
        self._around.mark()
        self.marks.append((kind, text))

    @contextmanager
    def session(self, *, for_the_command: bool = False) -> Iterator[Session]:
        with backend().supervisor() as tracer:
            tracer.watch(fence := tracer.fence(self.home.parent))
            with Session(tracer, fence, self.home, self.home.parent, self.variables) as session:
                yield session

    def run_command(self, session: Session, seconds: float, mark: Callable[[object], None]) -> Outcome:
        ack = self.options.ack
        listener = Listener(session.is_output, lambda line: self.mark("line", line) if promise_in(line, ack) else None)
        if ack:
            session.tracer.watch(listener)
        outcome = session.run("command", self.options.command, seconds)
        listener.flush()
        self.mark("exit")
        return outcome


def perform(around: KernelControl, plan: Mapping[str, Any], environment: Mapping[str, str], trial: int) -> object:
    """Runs one trial, and returns what each mark in the disk's log stands for. The last mark follows a full sync."""

    def traced() -> object:
        workspace = _RealDisk(options := from_plan(plan), environment, around)
        workspace.mark("start")
        kernel_work = _KernelWorkWatcher(
            around, workspace.home, options.seed, trial, lambda call: workspace.mark("call", call)
        )
        workspace.require_clean(workspace.run_once(kernel_work).outcome)
        around.do(COMMIT)
        workspace.mark("commit")
        os.sync()
        workspace.mark("sync")
        return workspace.marks

    for name in ("HOME", "TMPDIR"):
        os.mkdir(environment[name])
    around.starve_workers()
    return backend().isolated(traced)
