"""Names the calls of a run, so that a rerun from the same first state can inject a fault at any one of them."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import copy
from random import Random
from typing import NamedTuple

from harness.backends.events import INTERPRETER, Call, Decision, Op, Watcher, ops
from harness.sweep.disk.sampling import fair_sample
from harness.sweep.workspace import Workspace

ON_FILES = ops(
    "open", "close", "read", "list", "stat", "write", "copy", "allocate", "truncate", "attributes", "sync",
    "unlink", "rmdir", "rename", "link", "symlink", "mkdir", "mknod",
)  # fmt: skip
_VARIANTS = {"a short count": "short", "a short count, then ENOSPC": "short", "a disk that stays full": "full"}
SHORT, SHORT_THEN_FULL, STAYS_FULL = _VARIANTS

Ways = Callable[[Call, str], tuple[str, ...]]
"""Returns the faults that can be injected into a call on that path, such as EIO or SIGINT."""


class Point(NamedTuple):
    """One fault at one call: the `nth` call, counting from 1, of this op on this file that can take this fault."""

    op: Op
    file: str
    """It is empty for every name that the home did not begin with, since those may differ between runs."""
    nth: int
    fault: str
    path: str
    """The name that the listed run used."""

    @property
    def kind(self) -> tuple[Op, str, str]:
        return self.op, self.file, self.fault

    @property
    def variant(self) -> str:
        """Its row in the report's map of states."""
        return _VARIANTS.get(self.fault, self.fault)

    def __str__(self) -> str:
        return f"{self.fault} at {self.op} {self.path}"


class _Counting(Watcher):
    ops = ON_FILES | ops("exec")

    def __init__(self, workspace: Workspace, ways: Ways) -> None:
        self.workspace, self._ways, self._folder = workspace, ways, os.path.realpath(workspace.home)
        self._scripts: set[str] = set()
        self._counts: Counter[tuple[Op, str, str]] = Counter()

    def _points(self, call: Call) -> list[Point]:
        if call.op == "exec":
            self._note_script(call)
            return []
        if not self.workspace.is_under_test(call.process):
            return []
        paths = [call.other, call.path] if call.op in ("rename", "link") else [call.path]
        if call.op == "copy":
            paths.append(call.other)
        path = next((each for each in paths if f"{each}/".startswith(f"{self._folder}/")), None)
        if path is None or path in self._scripts:
            return []
        relative = path[len(self._folder) + 1 :] or "."
        if relative.removesuffix(" (deleted)").endswith("-shm") or self.workspace.is_never_failed(relative):
            return []
        file = relative if relative == "." or relative in self.workspace.before else ""
        points = []
        for fault in self._ways(call, path):
            self._counts[call.op, file, fault] += 1
            points.append(Point(call.op, file, self._counts[call.op, file, fault], fault, relative))
        return points

    def _note_script(self, call: Call) -> None:
        """Spares an interpreter's script. A failed read of it looks like its end, which is not the script's fault."""
        self._scripts.add(os.path.realpath(call.path))
        if INTERPRETER.fullmatch(os.path.basename(call.path)):
            with suppress(OSError):
                words = call.command_line()[1:]
                script = next((word for word in words if word in ("-c", "-m", "-e") or word[:1] != "-"), "-")
                if script[:1] != "-":
                    self._scripts.add(call.resolve(script))


class PointLister(_Counting):
    def __init__(self, workspace: Workspace, ways: Ways) -> None:
        super().__init__(workspace, ways)
        self.points: list[Point] = []

    def before(self, call: Call) -> None:
        self.points += self._points(call)

    def lets_pass(self, past: Sequence[Call]) -> int:
        return len(past)


class PointInjector(_Counting, ABC):
    def __init__(self, workspace: Workspace, point: Point, *, stops: bool = False) -> None:
        """With `stops`, the program is killed right after the fault, which shows whether its reaction does the harm."""
        super().__init__(workspace, self.ways)
        self.ops = ops(point.op, "exec")
        self.point, self.stops = point, stops
        self.fired: Point | None = None
        """Once the fault has been injected, this is the point, with the path that this run used."""

    @staticmethod
    @abstractmethod
    def ways(call: Call, path: str) -> tuple[str, ...]: ...

    @abstractmethod
    def inject(self, call: Call) -> Decision: ...

    def afterwards(self, call: Call) -> Decision:
        return None

    @property
    def calls_made(self) -> int:
        """How many calls of the point's kind the run has made, up to the fault."""
        return self._counts[self.point.kind]

    def lets_pass(self, past: Sequence[Call]) -> int:
        trial = copy(self)
        trial._scripts, trial._counts = set(), Counter()
        return next((at for at, call in enumerate(past) if call.op in self.ops and trial._reached(call)), len(past))

    def _reached(self, call: Call) -> Point | None:
        return next((each for each in self._points(call) if each._replace(path=self.point.path) == self.point), None)

    def before(self, call: Call) -> Decision:
        if self.fired:
            return self.afterwards(call)
        self.fired = self._reached(call)
        return self.inject(call) if self.fired else None


def sample_points(points: list[Point], limit: int, seed: int) -> list[Point]:
    """Picks `limit` points fairly among calls, files and faults, and one more for each fault that the sample misses."""
    groups: dict[tuple[Op, str, str], list[int]] = {}
    for index, point in enumerate(points):
        groups.setdefault(point.kind, []).append(index)
    members, random = list(groups.values()), Random(seed)
    picks = [members[group][index] for group, index in fair_sample([len(each) for each in members], limit, random)]
    for fault in sorted({point.fault for point in points} - {points[index].fault for index in picks}):
        picks.append(random.choice([index for index, point in enumerate(points) if point.fault == fault]))
    return [points[index] for index in sorted(picks)]
