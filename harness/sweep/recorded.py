"""Records a clean run, and sweeps each fault over it. The command line, the API and a scenario's step all use this."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from harness.errors import CannotJudge
from harness.state.references import CleanRun
from harness.state.tree import Tree, changed_paths, revised
from harness.state.wording import listed
from harness.sweep.budget import Budget
from harness.sweep.clean_run import CleanJudgement, judge_failure, judge_success
from harness.sweep.disk.recording import nodes_of, stores_in_doubt
from harness.sweep.disk.replay import tree_at
from harness.sweep.examiner import Examiner
from harness.sweep.explain.clean_losses import with_its_line
from harness.sweep.explain.coverage import coverage
from harness.sweep.explain.evidence import Evidence, EvidenceWriter
from harness.sweep.faults import fault_named
from harness.sweep.faults.base import OwnChecks, OwnVerdict, SweepSetting
from harness.sweep.harms import measured
from harness.sweep.parallelism import ONE_WORKER, Parallelism
from harness.sweep.pool import WorkerPool
from harness.sweep.promises import EXIT, require_unambiguous
from harness.sweep.tally import SweepTally
from harness.sweep.usage import UsageWatcher
from harness.sweep.workspace import Workspace
from harness.verdicts import Violation

_ALWAYS_SAMPLED = ("damage", "race")  # In these faults, the seed picks the pages or the orders.


class FailedRun(CannotJudge):
    """The command fails with no fault, so no fault can be judged. What it has destroyed is a finding all the same."""

    def __init__(self, reason: str, violations: Sequence[Violation], keep: Callable[[Path], object]) -> None:
        super().__init__(reason)
        self.violations, self.keep = violations, keep


class RecordedRun:
    """Create it while the workspace holds its first state. By default it uses one core, as a scenario's case must."""

    def __init__(
        self,
        workspace: Workspace,
        parallelism: Parallelism = ONE_WORKER,
        budget: Budget | None = None,
        *,
        sees_stores: bool = False,
    ) -> None:
        self.workspace, self._options = workspace, workspace.options
        self.budget = budget or Budget()
        self._clean = clean = workspace.run_once(
            watcher := UsageWatcher(workspace.home), workspace.sources, record=True, sees_stores=sees_stores
        )
        recording = clean.recording
        assert recording
        try:
            workspace.require_clean(clean.outcome)
        except CannotJudge as error:
            if not clean.outcome.status or clean.outcome.from_server or not any(map(nodes_of, recording.steps)):
                raise
            judgement = judge_failure(workspace, CleanRun(left := workspace.read(), watcher.usage()), clean.outcome)
            raise FailedRun(f"{error}\n{judgement.note}", judgement.violations, partial(self._keep, left)) from error
        if self._options.ack:
            require_unambiguous(self._options.ack, clean.promises)
        if recording.unaccounted:
            raise CannotJudge("; ".join(recording.unaccounted))
        # A program that looks at a state may read the ignored files, so then their states count too.
        self.recording = replace(recording, exempt=frozenset()) if self._options.runs_in_states else recording
        self.changes_anything = any(map(nodes_of, recording.steps))
        self._saved_elsewhere = [] if self.changes_anything else workspace.saved_elsewhere()
        # This lets all states share their unchanged files with `before`, which makes them quick to compare and write.
        first, before = tree_at(recording, 0), workspace.before
        workspace.before = revised(
            first, {path: before[path] for path in changed_paths(before, first) if path not in first}
        )
        self.examiner = Examiner(workspace, CleanRun(tree_at(recording), watcher.usage(recording)), clean)
        pool = WorkerPool(workspace, self.examiner, parallelism.workers or 1)
        self._parallelism = parallelism
        self._setting = SweepSetting(workspace, clean, self.recording, self.examiner, pool, self.budget)
        self._judgement: CleanJudgement | None = None

    def _keep(self, left: Tree, folder: Path) -> bool:
        return Evidence({"home": left}, {"the command": self._clean.outcome}).write(folder, self.workspace.home)

    def for_fault(self, name: str) -> "RecordedRun":
        """Returns the run to use for a fault.

        A kill can fall between two stores, so it gets a run that sees each, if possible.
        """
        if name == "kill" and self.workspace.can_record_anew and stores_in_doubt(self.recording):
            with suppress(CannotJudge):
                self.workspace.materialize(self.workspace.before)
                guarded = RecordedRun(self.workspace, self._parallelism, self.budget, sees_stores=True)
                if guarded.recording.has_every_store and self._ends_like(guarded):
                    self._judgement = self._judgement or CleanJudgement("")
                    return guarded
        return self

    def _ends_like(self, other: "RecordedRun") -> bool:
        end = other.examiner.files.references.after
        return all(each.doubt for each in self.examiner.problems(end, [EXIT], another_run=True, runs_next=False))

    def sweep(
        self,
        name: str,
        own_checks: OwnChecks = lambda state: OwnVerdict(),
        on_progress: Callable[[SweepTally], None] = lambda tally: None,
        out: Path | None = None,
    ) -> SweepTally:
        """Sweeps one fault. `out` is the results folder, in which a bad state is kept for each finding."""
        options, examiner, outcome = self._options, self.examiner, self._clean.outcome
        tally = SweepTally(notes=[*examiner.scripts.notes], on_progress=on_progress)
        if outcome.refused:
            tally.notes.append(f"the command ran confined, and did without: {listed(outcome.refused)}")
        if options.durable and "power" not in options.faults:
            tally.notes.append("--durable had no effect, since it is about power cuts and --faults has none")
        own: Sequence[Violation] = ()
        try:
            if not self._judgement:  # The clean run's findings are reported only with the first fault.
                self._judgement = judge_success(self.workspace, examiner)
                own, tally.doubts = self._judgement.violations, dict.fromkeys(self._judgement.doubts)
            tally.notes += filter(None, [self._judgement.note])
            fault = fault_named(name, self._setting)
            tally.follows_the_recording = fault.follows_the_recording
            if self._saved_elsewhere:
                tally.reasons.append(
                    f"the command changed nothing in the home, but wrote {listed(self._saved_elsewhere)};"
                    " if that is its data, add --env 'HOME=$HERMES_HOME'"
                )
            if self.changes_anything or not fault.follows_the_recording:
                if fault.needs_next_runs:
                    examiner.prepare()
                fault.sweep(tally, self._parallelism.takes, own_checks)
            elif not self._saved_elsewhere:
                tally.reasons.append(
                    "the command changed nothing in the home, so there is no point at which to crash it;"
                    " if that is right, leave kill and power out of --faults"
                )
        except (CannotJudge, OSError) as error:
            tally.reasons.append(describe_error(error))
        gaps = {
            "a background process was still running, and was killed; its later work is unknown": outcome.left_running,
            "run a second time with no fault, the command did not end; add --no-rerun": examiner.second_run_hangs,
            "--recover failed on every state, the healthy ones too": not examiner.scripts.ever_recovered,
            f"no printed line matches --ack {options.ack}, so nothing was promised": options.ack
            and not self._clean.promises,
            "--view prints nothing, before the command or after it": options.view and examiner.scripts.views_nothing,
            # No crash state need be finished, so none may show it. In a race, the check may want every command's work.
            "--check fails after a run with no fault, so either that run's result or the check is wrong": (
                examiner.scripts.check_rejects_clean_run and "race" not in options.faults and not tally.reasons
            ),
        }
        tally.reasons += [reason for reason, applies in gaps.items() if applies]
        tally.conclude(lambda: self.budget.seconds_left, evidence_writer := EvidenceWriter(out, name) if out else None)
        if self.budget.seconds_left:
            own = [with_its_line(each, self.workspace, self._setting.recording, examiner) for each in own]
        if evidence_writer:
            own = [
                evidence_writer.with_evidence(each, partial(self._keep, examiner.files.references.after))
                for each in own
            ]
        is_sampled = bool(tally.sample) or name in _ALWAYS_SAMPLED
        tally.violations = [
            measured(each, examiner.judge.references, is_sampled=is_sampled) for each in (*tally.violations, *own)
        ]
        if tally.not_applicable:
            # A fault that cannot apply is only a note if other faults run. If it is alone, nothing was tested.
            (tally.notes if len(options.faults) > 1 and self.changes_anything else tally.reasons).append(
                tally.not_applicable
            )
        elif not tally.violations and not tally.reasons:
            tally.notes.append(coverage(options, examiner, self._clean.promises, tally))
        return tally


def describe_error(error: Exception) -> str:
    return f"cannot use the scratch folder: {error}" if isinstance(error, OSError) else str(error)
