"""Lists the calls of a run that can fail with an errno, and fails one of them on a rerun.

    lister = PointLister(home)           # Watches a clean run.
    for point in lister.points:
        failer = PointFailer(home, point)    # Watches a rerun, from the same first state.

A failed sync loses its data. To see that, record the rerun and judge `replay.tree_after_failed_syncs`.
"""

import errno
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from pathlib import Path
from random import Random
from typing import NamedTuple

from harness.backends.events import Answer, Call, Decision, Op, Process, Shorten, Watcher, ops
from harness.state.tree import walk
from harness.sweep.disk.sampling import fair_sample

_FULL, _BROKEN, _DENIED, _TOO_MANY = errno.ENOSPC, errno.EIO, errno.EACCES, errno.EMFILE
SHORT, SHORT_THEN_FULL = -1, -2
"""No errnos: the call takes half of its bytes. With the second, the disk has no room for the rest."""
_SHORT_NAMES = {SHORT: "a short count", SHORT_THEN_FULL: "a short count, then ENOSPC"}
_ERRORS: dict[Op, tuple[int, ...]] = {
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
_INTERPRETER = re.compile(r"(python|pypy|perl|ruby|node|php|lua|tclsh|(|ba|da|z|k|a)sh)[\d.]*")
# A disk is still full when the same write comes again at once, as it does when Python closes a buffered file.
_RETRIES_REFUSED = 3


class Point(NamedTuple):
    """The `nth` call, from 1, of this op on this file."""

    op: Op
    file: str
    """Empty for all the names that the folder did not begin with, since those may be different in each run."""
    nth: int
    error: int
    path: str
    """The name that the listed run used."""

    @property
    def variant(self) -> str:
        """Its row in a map of states."""
        return errno.errorcode.get(self.error, "short")

    @property
    def fault(self) -> str:
        return _SHORT_NAMES.get(self.error) or errno.errorcode[self.error]

    def __str__(self) -> str:
        return f"{self.fault} at {self.op} {self.path}"


class _Counting(Watcher):
    ops = frozenset(_ERRORS) | ops("exec")

    def __init__(self, folder: Path, ignore: Callable[[str], bool]) -> None:
        self.strikes: Callable[[Process], bool] = lambda _: True
        """Whose calls count."""
        self._folder = os.path.realpath(folder)
        self._ignore = ignore
        self._first_names = {relative or "." for relative, *_ in walk(self._folder)}
        self._scripts: set[str] = set()
        self._counts: Counter[tuple[Op, str, int]] = Counter()

    def _points(self, call: Call) -> list[Point]:
        if call.op == "exec":
            self._note_script(call)
            return []
        if not self.strikes(call.process):
            return []
        paths = [call.other, call.path] if call.op in ("rename", "link") else [call.path]
        paths += [call.other] * (call.op == "copy")
        path = next((each for each in paths if f"{each}/".startswith(f"{self._folder}/")), None)
        if path is None or path in self._scripts:
            return []
        relative = path[len(self._folder) + 1 :] or "."
        if relative.removesuffix(" (deleted)").endswith("-shm") or self._ignore(relative):
            return []
        file = relative if relative in self._first_names else ""
        points = []
        for error in _possible_errors(call, path):
            self._counts[call.op, file, error] += 1
            points.append(Point(call.op, file, self._counts[call.op, file, error], error, relative))
        return points

    def _note_script(self, call: Call) -> None:
        """An interpreter takes a failed read of its script for the script's end, which is no fault of the script."""
        self._scripts.add(os.path.realpath(call.path))
        if _INTERPRETER.fullmatch(os.path.basename(call.path)):
            with suppress(OSError):
                words = call.command_line()[1:]
                script = next((word for word in words if word in ("-c", "-m", "-e") or word[:1] != "-"), "-")
                if script[:1] != "-":
                    self._scripts.add(call.resolve(script))


def _possible_errors(call: Call, path: str) -> tuple[int, ...]:
    errors = _ERRORS[call.op]
    if call.op == "open":
        creates = call.flags & os.O_CREAT and not os.path.lexists(path)
        return (*errors, _FULL) if creates or call.flags & os.O_TMPFILE == os.O_TMPFILE else errors
    if call.op == "close":
        # Only a file that was written has errors to report. A failed close here stays open, and would keep its lock.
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
    """A copy usually asks for far more than there is."""
    if call.op == "copy":
        return min(call.length, os.path.getsize(call.other)) if os.path.isfile(call.other) else 0
    return call.length


class PointLister(_Counting):
    """Make it when the folder is in its first state. `ignore` takes a relative path, and must match the failer's."""

    def __init__(self, folder: Path, ignore: Callable[[str], bool] = lambda _: False) -> None:
        super().__init__(folder, ignore)
        self.points: list[Point] = []

    def before(self, call: Call) -> None:
        self.points += self._points(call)

    def lets_pass(self, past: Sequence[Call]) -> int:
        return len(past)


class PointFailer(_Counting):
    def __init__(self, folder: Path, point: Point, ignore: Callable[[str], bool] = lambda _: False) -> None:
        super().__init__(folder, ignore)
        self.ops = ops(point.op, "exec")
        self.fired: Point | None = None
        """The point with the path that this run used, once the call has failed."""
        self._point = point
        self._retries: list[tuple[str, int | None, int]] = []

    def lets_pass(self, past: Sequence[Call]) -> int:
        trial = copy(self)
        trial._scripts, trial._counts = set(), Counter()
        return next((at for at, call in enumerate(past) if call.op in self.ops and trial._reached(call)), len(past))

    def _reached(self, call: Call) -> Point | None:
        return next((each for each in self._points(call) if each._replace(path=self._point.path) == self._point), None)

    def before(self, call: Call) -> Decision:
        attempt = call.path, call.offset, call.length
        if not self.fired:
            if point := self._reached(call):
                self.fired = point
                return self._fail(call, point)
        elif self._retries and self._retries[0][0] == call.path:
            if self._retries.pop() == attempt:
                return Answer(-_FULL)
            self._retries.clear()
        return None

    def _fail(self, call: Call, point: Point) -> Decision:
        taken = _size_of(call) // 2 if point.error < 0 else 0
        if point.op == "write" and point.error in (_FULL, SHORT_THEN_FULL):
            rest = call.path, None if call.offset is None else call.offset + taken, call.length - taken
            self._retries = [rest] * (_RETRIES_REFUSED + bool(taken))
        return Shorten(taken) if taken else Answer(-point.error)


def sample_points(points: list[Point], limit: int, seed: int) -> list[Point]:
    """At most `limit`, in their order, shared fairly among the kinds of call, the files and the errors."""
    groups: dict[tuple[Op, str, int], list[int]] = {}
    for index, point in enumerate(points):
        groups.setdefault((point.op, point.file, point.error), []).append(index)
    members = list(groups.values())
    picks = fair_sample([len(group) for group in members], limit, Random(seed))
    return [points[index] for index in sorted(members[group][index] for group, index in picks)]
