"""Finds the source lines behind a rerun's harm: the call that got the fault, and the one that then destroyed a file."""

import os

from harness.backends.events import Call, Watcher, ops
from harness.state.sidecars import SIDECARS
from harness.sweep.explain.findings import Trace
from harness.sweep.explain.lines import LineReader, SourceLine, with_line
from harness.sweep.faults.points import Point, PointInjector, Ways
from harness.sweep.workspace import Workspace


class InjectedCallLine(PointInjector):
    """Reads the source line of the call into which a fault is about to be injected."""

    order = PointInjector.order - 1
    line: SourceLine | None = None

    def __init__(self, workspace: Workspace, point: Point, ways: Ways) -> None:
        self.ways = ways  # type: ignore[method-assign, assignment]
        super().__init__(workspace, point)

    @staticmethod
    def ways(call: Call, path: str) -> tuple[str, ...]:
        return ()

    def inject(self, call: Call) -> None:
        self.line = LineReader(self.workspace).line_of(call)


class DestructiveCallWatcher(Watcher):
    """Notes the first call that destroys a file's content, by emptying, removing, replacing or overwriting it."""

    order = 900  # It comes after the faults, since a call that they refuse destroys nothing.
    ops = ops("open", "truncate", "rename", "unlink", "write", "copy")

    def __init__(self, workspace: Workspace, path: str) -> None:
        self._reader, self._name, self._path = LineReader(workspace), path, f"{workspace.home}/{path}"
        self._is_over = not path or path not in workspace.before
        self._noted: Call | None = None
        self.words = ""
        self.line: SourceLine | None = None

    def before(self, call: Call) -> None:
        if not self._is_over and self._path in (call.path, call.other) and (words := self._destructive_verb(call)):
            self._noted, self.words, self.line = call, f"{words} {self._name}", self._reader.line_of(call)

    def wants_result(self, call: Call) -> bool:
        return call is self._noted

    def after(self, call: Call) -> None:
        self._is_over = (call.result or 0) >= 0
        if not self._is_over:
            self.words, self.line = "", None

    def _destructive_verb(self, call: Call) -> str:
        if not os.path.isfile(self._path):
            return ""
        if call.op in ("rename", "unlink"):
            return "remove" if call.op == "unlink" else "rename away" if call.path == self._path else "replace"
        if call.path != self._path or any(os.path.exists(self._path + suffix) for suffix in SIDECARS):
            return ""  # SQLite overwrites pages in every commit, and that alone does no harm.
        size = os.path.getsize(self._path)
        if call.op == "open":
            return "empty" if call.flags & os.O_TRUNC else ""
        if call.op == "truncate":
            return "cut" if call.length < size else ""
        return "overwrite" if call.placement(size)[0] < size else ""

    def trace(
        self, calls: list[str], injected: SourceLine | None = None, *, blames_the_injected_call: bool = False
    ) -> Trace:
        """Adds the source lines to `calls`, whose first entry is the injected fault."""
        first, *rest = calls
        extra = [injected.sql] if injected and injected.sql else []
        if self.line and self.line != injected:
            extra.append(with_line(f"the call that does the harm: {self.words}", self.line))
        story = [with_line(first, injected), *(f"{'':>5}  {line}" for line in extra), *rest]
        return Trace.at(injected if blames_the_injected_call or not self.words else self.line, story)
