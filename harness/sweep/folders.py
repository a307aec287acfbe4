"""Judges states that something other than a disk model has made, such as a real power cut."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from harness.backends import backend
from harness.scratch import scratch_folder
from harness.sweep.disk.tree import scan
from harness.sweep.judgement import Problem
from harness.sweep.options import Options
from harness.sweep.running import prepare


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
    judge = prepare(options, scratch)[-1]
    return [judge.problems(scan(each.folder), complete=each.exited and options.durable, rerun=True) for each in states]
