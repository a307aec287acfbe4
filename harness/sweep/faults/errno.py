"""One rerun for each call on the home and each way in which the call can fail."""

import errno
import os
from typing import Any

from harness.backends.events import Answer, Call, Decision, Op, Shorten
from harness.backends.full_disk import FullDisk, growth
from harness.state.problems import Problem
from harness.sweep.faults.points import ON_FILES, SHORT, SHORT_THEN_FULL, STAYS_FULL, Point, PointInjector
from harness.sweep.faults.reruns import Rerun, RerunFault
from harness.sweep.promises import EXIT, Promise
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import CommandRun, Workspace

_FULL, _BROKEN, _DENIED, _TOO_MANY = "ENOSPC", "EIO", "EACCES", "EMFILE"
_ERRORS: dict[Op, tuple[str, ...]] = {
    "open": (_DENIED, _TOO_MANY, _BROKEN),
    "close": (_BROKEN, _FULL),
    "read": (_BROKEN,),
    "list": (_BROKEN,),
    "stat": (_DENIED, _BROKEN),
    "write": (_FULL, _BROKEN, SHORT, SHORT_THEN_FULL),
    "copy": (_FULL, _BROKEN, SHORT),
    "allocate": (_FULL, _BROKEN),
    "truncate": (_BROKEN, _DENIED),
    "attributes": (_BROKEN, _DENIED),
    "sync": (_BROKEN, _FULL),
    "unlink": (_DENIED, _BROKEN),
    "rmdir": (_DENIED, _BROKEN),
    "rename": (_FULL, _DENIED, _BROKEN),
    "link": (_FULL, _DENIED, _BROKEN),
    "symlink": (_FULL, _DENIED, _BROKEN),
    "mkdir": (_FULL, _DENIED, _BROKEN),
    "mknod": (_FULL, _DENIED, _BROKEN),
}
# A disk is still full when the same write comes again at once, as it does when Python closes a buffered file.
_RETRIES_REFUSED = 3


class CallFailer(PointInjector):
    def __init__(self, workspace: Workspace, point: Point, *, stops: bool = False) -> None:
        super().__init__(workspace, point, stops=stops)
        self._retries: list[tuple[str, int | None, int]] = []
        self._disk: FullDisk | None = None
        if point.fault == STAYS_FULL:
            self.ops |= FullDisk.ops
        if stops:
            self.ops |= ON_FILES

    @staticmethod
    def ways(call: Call, path: str) -> tuple[str, ...]:
        fills = call.op in FullDisk.ops and path == call.path and call.name != "ioctl" and growth(call)
        errors = _errors_of(call, path)
        return (*errors, STAYS_FULL) if fills else errors

    def inject(self, call: Call) -> Decision:
        fault, workspace = self.point.fault, self.workspace
        # A write that fills the disk lands in part. The call that fails, and that the program can stop at, is the next.
        stops_here = self.stops and fault != SHORT_THEN_FULL
        if stops_here:
            workspace.kill_all()
        if fault == STAYS_FULL:
            self._disk = FullDisk(workspace.tracer, workspace.home, 0, workspace.is_under_test)
            return Answer(-errno.ENOSPC)
        taken = _size_of(call) // 2 if fault in (SHORT, SHORT_THEN_FULL) else 0
        if call.op == "write" and fault in (_FULL, SHORT_THEN_FULL):
            rest = call.path, None if call.offset is None else call.offset + taken, call.length - taken
            self._retries = [rest] * (_RETRIES_REFUSED + bool(taken))
        if taken:
            return None if stops_here else Shorten(taken)
        return Answer(-getattr(errno, fault))

    def afterwards(self, call: Call) -> Decision:
        if self.stops:
            self.workspace.kill_all()
        if self._disk and call.op in FullDisk.ops:
            return self._disk.before(call)
        if self._retries and self._retries[0][0] == call.path:
            if self._retries.pop() == (call.path, call.offset, call.length):
                return Answer(-errno.ENOSPC)
            self._retries.clear()
        return None


def _errors_of(call: Call, path: str) -> tuple[str, ...]:
    errors = _ERRORS[call.op]
    if call.op == "open":
        creates = call.flags & os.O_CREAT and not os.path.lexists(path)
        return (*errors, _FULL) if creates or call.flags & os.O_TMPFILE == os.O_TMPFILE else errors
    if call.op == "close":
        # Only a written file can fail to close. A locked one is spared, since our failed close would keep its lock.
        writable = call.file().flags() & os.O_ACCMODE
        return errors if writable and os.path.isfile(path) and not call.file().is_locked() else ()
    if call.op == "copy" and path != call.path:
        return (_BROKEN,)
    if call.op in ("write", "copy") and _size_of(call) < 2:
        return (_FULL, _BROKEN)
    if call.op == "mkdir" and os.path.lexists(path):
        return (_DENIED, _BROKEN)
    # Permission is checked when a path is followed, not when a descriptor is used.
    return tuple(error for error in errors if error != _DENIED) if call.is_on_descriptor() else errors


def _size_of(call: Call) -> int:
    """Returns the bytes that a write or a copy will move. A copy usually asks for far more than its source has."""
    if call.op == "copy":
        return min(call.length, os.path.getsize(call.other)) if os.path.isfile(call.other) else 0
    return call.length


class FailedCall(RerunFault):
    injector, noun = CallFailer, "errors"

    def ways(self, call: Call, path: str) -> tuple[str, ...]:
        error = self.name.partition(":")[2]
        wanted = (error, SHORT_THEN_FULL, STAYS_FULL) if error == _FULL else (error,)
        return tuple(each for each in super().ways(call, path) if not error or each in wanted)

    def loses_a_sync(self, point: Point) -> bool:
        return point.op == "sync"

    def claims(self, run: CommandRun) -> list[Promise]:
        has_succeeded = run.outcome.status == 0 and run.server_end == self.setting.clean.server_end
        return [*run.promises, EXIT] if has_succeeded else [*run.promises]

    def event(self, point: Point) -> str:
        verb = {"short": "gives", "full": "meets"}.get(point.variant, "fails with")
        return f"{verb} {point.fault}"

    def cause(self, story: Rerun, problem: Problem) -> str:
        point = story.point
        if problem.rule == "hang":
            return "hangs-after-error"
        if problem.rule in ("stuck", "lost-by-next-run"):
            return "cannot-run-again"
        if story.run.outcome.status != 0 and problem.rule != "promise":
            return "error-leaves-damage"
        if point.op in ("stat", "list", "open", "read") and problem.rule not in ("incomplete", "promise"):
            return "unreadable-taken-for-empty"
        if point.variant == "short":
            return "short-write-ignored"
        return "sync-error-ignored" if point.op == "sync" else "error-ignored"

    def conclude(self, tally: SweepTally, missed: list[Any]) -> None:
        tally.covered["the exit status"] = None
        super().conclude(tally, missed)


FAULT = FailedCall
