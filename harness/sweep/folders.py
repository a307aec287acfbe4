"""Judges states that something other than a disk model has made, such as a real power cut."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.scratch import scratch_folder
from harness.sweep.disk.tree import scan
from harness.sweep.options import Options
from harness.sweep.problems import Problem
from harness.sweep.promises import EXIT, promise_in
from harness.sweep.running import record_a_copy


class LeftBehind(NamedTuple):
    folder: Path
    """A copy of the home as the fault left it. It is only read."""
    printed: Sequence[str] = ()
    """The lines that the command had printed by then."""
    exited: bool = False
    """Whether it had exited 0, which matters with `durable`."""


def judge_folders(options: Options, states: Sequence[LeftBehind]) -> list[list[Problem]]:
    """What is wrong with each state, against clean runs that are made here. Raises CannotJudge if one fails."""
    with scratch_folder() as scratch:
        return backend().isolated(partial(_judge, options.checked(), scratch, states))


def _judge(options: Options, scratch: Path, states: Sequence[LeftBehind]) -> list[list[Problem]]:
    judge, found = record_a_copy(options, scratch).judge, []
    for folder, printed, exited in states:
        promises = [promise for line in printed if (promise := promise_in(line, options.ack))]
        found.append(judge.problems(scan(folder), promises + [EXIT] * (exited and options.durable), another_run=True))
    return found
