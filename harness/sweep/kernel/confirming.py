"""Looks for a power-cut finding on a real file system, and judges what it sees as the sweep would."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.errors import CannotJudge
from harness.scratch import scratch_folder
from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.sweep.examiner import Examiner
from harness.sweep.kernel.bench import CutState, opened, require_tools
from harness.sweep.kernel.writelog import DISK_BYTES
from harness.sweep.options import Options
from harness.sweep.promises import EXIT, Promise, promise_in
from harness.sweep.running import record_a_copy

_SLOWDOWN = 20  # The time limit is multiplied by this, since emulation is slow.
_HOME_MAX = DISK_BYTES // 4
_MOMENTS = {
    "start": "while the command ran",
    "call": "some time after {}",
    "line": "after it printed “{}”",
    "exit": "after its exit",
    "commit": "after its exit",
    "sync": "after its exit",
}


class DamagedState(NamedTuple):
    tree: Tree
    problems: list[Problem]
    when: str


class Confirmation(NamedTuple):
    file_system: str
    kernel_version: str
    trials: int
    states: int
    damaged: DamagedState | None
    doubts: list[str]


class _CutStateJudge:
    def __init__(self, options: Options, examiner: Examiner) -> None:
        self._options, self._examiner = options, examiner
        self.judged: dict[object, list[Problem]] = {}

    def worst(self, cut_states: list[CutState], marks: list[tuple[str, str]]) -> DamagedState | None:
        if unharmed := self._examine(cut_states[-1], marks):
            message = unharmed.problems[0].sentence("a run with no power cut")
            raise CannotJudge(f"the command does other work in the virtual machine: {message}")
        # A lock file that stops the next run must not hide a loss of data that a later cut shows.
        stuck = None
        for damaged in filter(None, (self._examine(each, marks) for each in cut_states)):
            if any(problem.kind != "stuck" for problem in damaged.problems):
                return damaged
            stuck = stuck or damaged
        return stuck

    def _examine(self, cut_state: CutState, marks: list[tuple[str, str]]) -> DamagedState | None:
        """Judges the state at the last moment at which a cut can leave it, since by then the most has been promised."""
        passed, promises = marks[: cut_state.last_marks], list[Promise]()
        for kind, text in passed:
            if kind == "line":
                promises += filter(None, [promise_in(text, self._options.ack)])
            if kind == "exit" and self._options.durable:
                promises.append(EXIT)
        key = frozenset((path, node.kind, node.content) for path, node in cut_state.tree.items()), *promises
        if key not in self.judged:
            self.judged[key] = self._examiner.problems(cut_state.tree, promises, another_run=True)
        certain = [problem for problem in self.judged[key] if not problem.doubt and problem.rule != "repeated"]
        kind, text = passed[-1]
        return DamagedState(cut_state.tree, certain, _MOMENTS[kind].format(text)) if certain else None


def confirm(
    options: Options, file_systems: Sequence[str], trials: int, progress: Callable[[str], None]
) -> list[Confirmation]:
    """On each file system, trials are made until one leaves a damaged state."""
    options = options.checked()
    require_tools(file_systems)
    with scratch_folder() as scratch:
        return backend().isolated(partial(_confirm, options, file_systems, trials, progress, scratch))


def _confirm(
    options: Options, file_systems: Sequence[str], trials: int, progress: Callable[[str], None], scratch: Path
) -> list[Confirmation]:
    progress("Running the command with no fault")
    recorded = record_a_copy(options, scratch)
    workspace, seconds = recorded.workspace, options.timeout * _SLOWDOWN
    if sum(node.content.size for node in workspace.before.values()) > _HOME_MAX:
        raise CannotJudge(f"the home holds more than {_HOME_MAX >> 20} MB, which is more than the guest's disk takes")
    (files := scratch / "machine").mkdir()
    given = options._replace(timeout=seconds).plan(), dict(workspace.environment)
    progress("Starting a virtual machine")
    found = []
    # The guest has its disk where the judge has its copy, so that files which name the home agree.
    with opened(files, workspace.home.parent, file_systems, preload="harness.sweep.kernel.guest_run") as bench:
        for file_system in file_systems:
            image, cut_states = bench.prepare(file_system, workspace.before), _CutStateJudge(options, recorded.examiner)
            for number in range(1, trials + 1):
                progress(f"{file_system}: trial {number} of {trials}; {len(cut_states.judged)} states so far")
                trial = bench.run(image, f"result = preloaded.perform(around, *{given!r}, {number - 1})", seconds)
                if damaged := cut_states.worst(list(bench.cuts(trial, number)), trial.result):
                    progress(f"{file_system}: {damaged.problems[0].sentence('a power cut')}")
                    break
            doubts = {each.doubt: None for problems in cut_states.judged.values() for each in problems if each.doubt}
            found.append(
                Confirmation(file_system, bench.kernel_version, number, len(cut_states.judged), damaged, list(doubts))
            )
    return found
