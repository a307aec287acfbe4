"""A kill after each call that changes the home."""

from collections.abc import Iterator

from harness.sweep.disk.states import CrashState
from harness.sweep.faults.crashes import CrashFault, CrashTrial
from harness.sweep.promises import EXIT
from harness.sweep.tally import SweepTally

_STORE_BYTES = 8  # One instruction writes this many bytes, so a kill cannot tear them.


class ProcessKill(CrashFault):
    crash = "kill"

    def candidates(self) -> Iterator[CrashState]:
        """Skips the states between two stores if a program would run on them, since the stores' order is unknown."""
        for state in super().candidates():
            is_unsure = state.position in self.among_stores and self.examiner.runs_programs
            if not is_unsure and EXIT not in state.marks:
                yield state

    def conclude(self, tally: SweepTally, missed: list[CrashTrial]) -> None:
        super().conclude(tally, missed)
        for index, step in self.stores_that_matter():
            if len(step.data) > _STORE_BYTES or index in self.among_stores:
                words = "is changed through a mapping, and a kill between two stores cannot be seen"
                tally.doubts[f"{step.path} {words}; --faults power judges its pages"] = None


FAULT = ProcessKill
