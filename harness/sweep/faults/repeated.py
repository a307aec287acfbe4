"""Sweeps the recovery from a crash, or the next run, to several crashes in a row."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress

from harness.errors import CannotJudge
from harness.state.problems import Problem
from harness.state.tree import Tree
from harness.sweep.disk.recording import Recording, Rename
from harness.sweep.disk.states import Crash, CrashState, CrashStates
from harness.sweep.explain.cures import cure_for_crash
from harness.sweep.explain.diagnosis import Diagnosis
from harness.sweep.faults.base import SweepSetting
from harness.sweep.promises import Promise

POINTS_MAX = 40
"""The most crash points that are tried in each recovery. The work grows as this to the power of the crashes."""


class FurtherCrashes:
    def __init__(self, setting: SweepSetting, crash: Crash) -> None:
        self._examiner, self._options, self._crash = setting.examiner, setting.workspace.options, crash
        self._recovers = setting.workspace.recovers
        self._found: dict[Hashable, list[Problem]] = {}

    def problems(self, tree: Tree, promises: Sequence[Promise], crashes: int = 1) -> list[Problem]:
        """Crashes the recovery of a state that is good after `crashes` crashes, and returns what goes wrong."""
        if crashes >= self._options.crashes:
            return []
        key = self._examiner.identity(tree), len(promises), crashes
        if key not in self._found:
            recording = self._examiner.record_recovery(tree)
            state, found = next(self._bad_states(recording, promises, crashes + 1), (None, []))
            self._found[key] = [self._told(each, state, recording, promises, crashes) for each in found if state]
        return self._found[key]

    def _bad_states(
        self, recording: Recording, promises: Sequence[Promise], crashes: int
    ) -> Iterator[tuple[CrashState, list[Problem]]]:
        """Yields the recording's bad states with their problems. Those that are certainly bad come first."""
        options, doubtful = self._options, []
        for state in CrashStates(recording, self._crash, disk=options.disk, limit=POINTS_MAX, seed=options.seed):
            if not state.position or (state.position == len(recording.steps) and not state.lost):
                continue
            found = self._examiner.problems_after_more_crashes(state.tree, promises, crashes)
            found = found or self.problems(state.tree, promises, crashes)
            if any(not each.doubt for each in found):
                yield state, found
            elif found:
                doubtful.append((state, found))
        yield from doubtful

    def _told(
        self, problem: Problem, state: CrashState, recording: Recording, promises: Sequence[Promise], crashes: int
    ) -> Problem:
        example = Diagnosis(recording, self._examiner, self._crash, self._options._replace(recover=None)).example(
            state, problem
        )
        story = ["Then, while it recovers:" if self._recovers else "Then, in the next run:", *example.calls]
        cure = problem.cure
        if not problem.doubt and not problem.crashes > 1:
            made = recording.steps[: state.position]
            removed = [step.path for step in made if isinstance(step, Rename) and step.verb == "unlink"]
            attempts = [*(("removed-before-copied", path) for path in removed[-1:]), (example.cause, example.path)]

            def shows_in(cured: Recording) -> bool:
                return any(
                    not each.doubt for _, found in self._bad_states(cured, promises, crashes + 1) for each in found
                )

            with suppress(CannotJudge):
                cure = next(filter(None, (cure_for_crash(*each, recording, shows_in) for each in attempts)), "")
        return problem._replace(details=(*story, *problem.details), crashes=problem.crashes + 1, cure=cure)
