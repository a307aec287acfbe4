"""The one sweep, behind the command, the API and a scenario's step: a recorded clean run, and the faults on it."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from harness.errors import CannotJudge
from harness.state.tree import Tree
from harness.state.wording import listed
from harness.sweep.coverage import coverage
from harness.sweep.crashes import CrashSweep, Judged
from harness.sweep.disk.failing import Point
from harness.sweep.disk.recording import nodes_of
from harness.sweep.disk.replay import tree_at
from harness.sweep.disk.states import Crash, CrashState
from harness.sweep.judge import Judge
from harness.sweep.pool import WorkerPool
from harness.sweep.reruns import ErrorSweep
from harness.sweep.rules.habits import Habits, Opens
from harness.sweep.sharing import ALONE, Sharing
from harness.sweep.tally import SweepTally
from harness.sweep.workspace import Workspace
from harness.verdicts import Violation


class RecordedRun:
    """Make it while the workspace shows its first state. By default it keeps to one core, as a case of a run must."""

    def __init__(self, workspace: Workspace, sharing: Sharing = ALONE) -> None:
        self.workspace, self._options = workspace, workspace.options
        habits = Habits(runs_again=bool(self._options.rerun))
        self._clean = workspace.perform(Opens(workspace.home, habits), record=True)
        workspace.require_clean(self._clean.outcome)
        recording = self._clean.recording
        assert recording
        if recording.unaccounted:
            raise CannotJudge("; ".join(recording.unaccounted))
        # A program that looks at a state may read the ignored files, so then their states count too.
        self.recording = replace(recording, exempt=frozenset()) if self._options.runs_in_states else recording
        self.changes_anything = any(map(nodes_of, recording.steps))
        self._saved_elsewhere = [] if self.changes_anything else workspace.saved_elsewhere()
        habits.learn(recording)
        # States then share their unchanged files with it, which makes them quick to compare and to show.
        workspace.before = {**workspace.before, **tree_at(recording, 0)}
        self.judge = Judge(workspace, self.recording, habits)
        self._judged: Judged = {}
        self._takes, self._pool = sharing.takes, WorkerPool(workspace, self.judge, sharing.workers or 1)

    def sweep(
        self,
        fault: str,
        after_crash: Callable[[CrashState], list[Violation]] = lambda state: [],
        after_error: Callable[[Point, Tree], list[Violation]] = lambda point, tree: [],
    ) -> SweepTally:
        """The two functions are a caller's own checks of each state."""
        options, judge, outcome = self._options, self.judge, self._clean.outcome
        tally = SweepTally(notes=[*judge.notes, *[f"refused: {listed(outcome.refused)}"] * bool(outcome.refused)])
        if options.durable and "power" not in options.faults:
            tally.notes.append("--durable had no effect, since it is about power cuts and --faults has none")
        try:
            if self._saved_elsewhere:
                tally.reasons.append(
                    f"the command changed nothing in the home, but wrote {listed(self._saved_elsewhere)};"
                    " if that is its data, add --env 'HOME=$HERMES_HOME'"
                )
            if fault != "errno" and not self.changes_anything:
                reason = "the command changed nothing in the home, so there is no point at which to crash it"
                tally.reasons += [] if self._saved_elsewhere else [reason]
            elif fault != "errno":
                crashes = CrashSweep(cast(Crash, fault), options, self.recording, judge, self._judged, self._pool)
                crashes.run(tally, self._takes, after_crash)
            elif not outcome.left_running:
                ErrorSweep(self.workspace, judge, self._pool).run(tally, self._takes, after_error)
        except (CannotJudge, OSError) as error:
            tally.reasons.append(in_words(error))
        gaps = {
            "a background process was still running, and was killed; its later work is unknown": outcome.left_running,
            "--recover failed on every state, the healthy ones too": not judge.ever_recovered,
            f"no printed line matches --ack {options.ack}, so nothing was promised": options.ack
            and not self._clean.promises,
            "--view prints nothing, before the command or after it": options.view and judge.views_nothing,
        }
        tally.reasons += [reason for reason, applies in gaps.items() if applies]
        tally.conclude()
        if not tally.violations and not tally.reasons:
            tally.notes.append(coverage(options, fault, judge, self._clean.promises, tally))
        return tally


def in_words(error: Exception) -> str:
    return f"cannot use the scratch folder: {error}" if isinstance(error, OSError) else str(error)
