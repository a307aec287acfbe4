"""Judges a state, and makes the clean runs and the next run that this takes."""

import time
from collections.abc import Hashable, Sequence
from functools import cache
from typing import NamedTuple

from harness.errors import CannotJudge
from harness.state.changes import RecordReader
from harness.state.counts import PromisedCounts
from harness.state.databases import Databases, files_of
from harness.state.judge import Judge
from harness.state.problems import Problem, Rule
from harness.state.references import CleanRun, FileUsage, References
from harness.state.tree import Tree, changed_paths
from harness.state.view import VIEW, ViewReader
from harness.sweep.disk.recording import Recording
from harness.sweep.next_run import LOSSES, NextRun, left_by_next_run, settled_by_next_run
from harness.sweep.promises import EXIT, Promise
from harness.sweep.scripts import Observation, ScriptRunner
from harness.sweep.session import Outcome
from harness.sweep.usage import UsageWatcher
from harness.sweep.workspace import CommandRun, Workspace

_CLEAN_RUNS_MAX = 5
_Part = tuple[str, Hashable]
"""A path, and what it holds."""


class ExaminerProgress(NamedTuple):
    """What an examiner has learnt from one state that affects how it judges others."""

    clean_runs: int
    ever_recovered: bool


class Examiner:
    """Judges states. It makes further clean runs only when a state looks wrong, since most commands never need them."""

    def __init__(self, workspace: Workspace, first: CleanRun, performance: CommandRun) -> None:
        outcome = performance.outcome
        self._printed_counts = [count for promise in performance.promises for count in promise.counts]
        self._options = options = workspace.options
        self._workspace, self._statuses = workspace, {outcome.status}
        self.has_rules = bool(options.view) or not options.check
        self.runs_next = options.rerun is None and not options.check and not outcome.left_running
        """Whether the next run is judged by default, and not by the stricter rule of `--rerun`."""
        self.second_run_hangs = False
        self.runs_programs = options.runs_in_states or self.runs_next
        self.databases = Databases(workspace.scratch, workspace.materialize, workspace.before)
        self.matters = cache(self._matters)
        self._latest_second = int(time.time())
        self._judged: dict[Hashable, list[Problem]] = {}
        self._next_runs: dict[Hashable, NextRun] = {}
        self._trusts_forks, self._confirmed = True, set[tuple[Rule, str]]()
        self.scripts = ScriptRunner(workspace, first.tree)
        self._runs, self._views = [first], [self.scripts.healthy[1].view]
        self._seconds: list[Observation] = []
        self._learn()

    def prepare(self) -> None:
        """Makes the reference runs for judging next runs.

        It is called before the workers fork, so that they share them.
        """
        if self.runs_next and not self._seconds:
            self._run_a_second_time(0)
            # This first run is later than the second run, so a value that only varies with time is seen to.
            self._run_cleanly()
            self._next_runs = {
                (self.identity(end), 2): NextRun() for end in (self._workspace.before, self._runs[0].tree)
            }

    def _learn(self) -> None:
        workspace, seconds = self._workspace, self._seconds
        references = References(RecordReader(workspace.before, self.databases), self._runs, workspace.is_unjudged)
        self.files = self.judge = Judge(references, [second.tree for second in seconds])
        if self._options.view:
            runs = [CleanRun(view, FileUsage()) for view in self._views]
            references = References(ViewReader(self.scripts.healthy[0].view), runs, lambda path: False)
            self.judge = Judge(references, [second.view for second in seconds])
        self._counts = PromisedCounts(references, self._printed_counts)
        self._after_more_runs: dict[int, Judge] = {}

    def _run_cleanly(self) -> None:
        workspace, self._latest_second = self._workspace, int(time.time())
        workspace.materialize(workspace.before)
        run = workspace.run_once(watcher := UsageWatcher(workspace.home, with_locks=True), record=True)
        workspace.require_clean(run.outcome)
        self._statuses.add(run.outcome.status)
        tree, kept = workspace.read(), _CLEAN_RUNS_MAX - 1
        self._runs = [*self._runs[:kept], CleanRun(tree, watcher.usage(run.recording))]
        self._views = [*self._views[:kept], self.scripts.observe(tree, True).view if self._options.view else {}]
        # A binary file has no records to agree on, so it must be compared with several second runs.
        if self.runs_next and self.files.writes_binary_files:
            self._run_a_second_time(len(self._runs) - 1)
        self._learn()

    def _run_a_second_time(self, index: int) -> None:
        end = self._runs[index].tree
        self._workspace.materialize(self.scripts.observe(end, True).tree if self._workspace.recovers else end)
        outcome = self._workspace.run_once().outcome
        if outcome.status is None:
            self.runs_next, self.second_run_hangs = False, True
            return
        self._statuses.add(outcome.status)
        self._seconds[index : index + 1] = [self.scripts.observe(self._workspace.read(), True, after_a_run=True)]

    @property
    def knowledge(self) -> ExaminerProgress:
        return ExaminerProgress(len(self._runs), self.scripts.ever_recovered)

    def catch_up(self, other: ExaminerProgress) -> None:
        """Catches up with what a forked copy of this examiner has learnt."""
        self.scripts.ever_recovered |= other.ever_recovered
        while len(self._runs) < other.clean_runs:
            self._run_cleanly()

    def steady_name(self, path: str) -> str:
        """Returns the path, or a star if its name differs from run to run."""
        return path if self.files.references.is_known(path) else "*"

    def _matters(self, path: str) -> bool:
        """Whether a file holds data. It does not if the user's scripts give the same results without it."""
        if not self.files.references.is_lasting(path):
            return False
        if not self._options.view and not self._options.check:
            return True
        whole, after = self.scripts.healthy[1], self._runs[0].tree
        without = self.scripts.observe({name: node for name, node in after.items() if name != path}, True)
        return without.failures.keys() != whole.failures.keys() or not without.view[VIEW].same(whole.view[VIEW])

    def problems(
        self,
        tree: Tree,
        promises: Sequence[Promise] = (),
        *,
        another_run: bool = False,
        key: Hashable = None,
        runs_next: bool = True,
    ) -> list[Problem]:
        """Returns what is wrong with a state. `another_run` says that it does not come from the recorded run.

        Results are cached by `key`, since every kill state is a power state too.
        """
        self.prepare()
        if key is None:
            return self._problems(tree, promises, another_run, runs_next)
        if (key := (key, runs_next, len(promises), *promises[-1:])) not in self._judged:
            self._judged[key] = self._problems(tree, promises, another_run, runs_next)
        return self._judged[key]

    def _problems(self, tree: Tree, promises: Sequence[Promise], another_run: bool, runs_next: bool) -> list[Problem]:
        options, found = self._options, list[Problem]()
        finished = any(promise.is_of_all_work for promise in promises)
        # With `--rerun`, running again is the recovery, so beforehand only promises and `--atomic` are checked.
        if not options.rerun or promises or options.atomic or self._workspace.recovers:
            seen = self.scripts.observe(tree, finished)
            self.scripts.ever_recovered |= "--recover" not in seen.failures
            tree = seen.tree
            found = self._problems_in(seen, promises, another_run, may_be_harmed=bool(options.rerun) and not finished)
        references = self.files.references
        if any(problem.is_final for problem in found):
            if self.runs_next:  # No next run is made, so problems that it might have repaired are dropped.
                kept = (each for each in found if not each.is_recoverable or not references.is_file(each.path))
                found = [each for each in self.judge.outermost(kept) if not each.is_recoverable]
        elif options.rerun:
            found = [*found, *self._next_run(tree).problems]
        elif self.runs_next and (found or (runs_next and not (finished and len(tree) == len(references.after)))):
            next_run = self._next_run(tree)
            if next_run.kinds and not found:
                next_run = self._beyond_a_second_run(next_run, seen, another_run)
            found = settled_by_next_run(found, next_run)
        return self.judge.outermost(found) if found else found

    def _beyond_a_second_run(self, next_run: NextRun, start: Observation, another_run: bool) -> NextRun:
        """On finished work the next run is a second run, so the fault is not to blame for what a clean one breaks."""
        second = self._seconds[0]
        broken = self.scripts.failures(second) or self.judge.after_next_run(self._judged_tree(second))[0]
        if not broken or self._problems_in(start, [EXIT], another_run):
            return next_run
        excused = {left_by_next_run(each).message for each in broken}
        return next_run._replace(problems=[each for each in next_run.problems if each.message not in excused])

    def outputs(self, tree: Tree, promises: Sequence[Promise], *, runs_next: bool) -> dict[str, Outcome]:
        """Returns the output of the scripts that fail on a state, and of the next run on it."""
        seen = self.scripts.observe(tree, any(promise.is_of_all_work for promise in promises))
        found = dict(seen.failures)
        if runs_next and (self.runs_next or self._options.rerun):
            self._workspace.materialize(seen.tree)
            found["the next run"] = self._workspace.run_once().outcome
            later = self.scripts.observe(self._workspace.read(), True, after_a_run=True).failures
            found |= {f"after that, {option}": outcome for option, outcome in later.items()}
        return found

    def record_recovery(self, tree: Tree) -> Recording:
        """Records `--recover` or the server's start on this state. With neither, it records the next run."""
        workspace = self._workspace
        workspace.materialize(tree)
        recording = (
            workspace.record_recovery(self.scripts.start_seconds)
            if self._recovers
            else workspace.run_once(record=True).recording
        )
        assert recording
        if recording.unaccounted:
            raise CannotJudge(recording.unaccounted[0])
        return recording

    @property
    def _recovers(self) -> bool:
        runs_again = self.runs_next or self._options.rerun
        return self._workspace.recovers or bool(self._options.serve and not runs_again)

    def problems_after_more_crashes(self, tree: Tree, promises: Sequence[Promise], crashes: int) -> list[Problem]:
        """Judges a state that a crashed recovery has left. A crashed next run is judged only by running once more."""
        if self._recovers or self._options.rerun:
            found = self.problems(tree, promises, another_run=True)
        else:
            found = list(self._next_run(tree, runs=crashes + 1).problems)
        return [problem for problem in found if problem.rule != "repeated"]

    def _judge_after(self, runs: int) -> Judge:
        """Returns a judge whose second reference is the end of that many clean runs in a row."""
        if runs == 2:
            return self.judge
        if runs not in self._after_more_runs:
            workspace, ends = self._workspace, []
            for second in self._seconds:
                workspace.materialize(second.tree)
                self._statuses.update(workspace.run_once().outcome.status or 0 for _ in range(runs - 2))
                ends.append(self._judged_tree(self.scripts.observe(workspace.read(), True, after_a_run=True)))
            self._after_more_runs[runs] = Judge(self.judge.references, ends)
        return self._after_more_runs[runs]

    def identity(self, tree: Tree) -> frozenset[_Part]:
        """Returns a key that is equal for states that SQLite recovers alike, with the same kinds of journal."""
        references, parts = self.files.references, list[_Part]()
        for path in references.owners(changed_paths(references.before, tree)):
            node, old = tree.get(path), references.before.get(path)
            if references.is_same(tree, references.before, path) and (not node or (old and old.access == node.access)):
                continue
            if node and references.reader.has_tables(tree, path):
                journals = [bool(each and each.size) for each in files_of(tree, path)]
                parts.append((path, (node.access, self.databases.digest(tree, path), *journals)))
            elif self._options.runs_in_states or references.is_judged(path):
                parts.append((path, node and node.digest))
        return frozenset(parts)

    def _next_run(self, tree: Tree, runs: int = 2) -> NextRun:
        """Runs the command again on the state, and caches the result. `runs` counts every start, including this one."""
        identity, is_draft = self.identity(tree), self._workspace.is_draft
        tops = (part for part in identity if not is_draft(part[0].rpartition("/")[0]))
        outline = frozenset((path, "draft" if is_draft(path) else content) for path, content in tops)
        if known := self._next_runs.get((identity, runs)) or self._next_runs.get((outline, runs)):
            return known
        found = self._forked_and_confirmed(tree, runs)
        # A run that has gone well without reading a draft stands for every state that differs only in its drafts.
        has_read_one = any(is_draft(path) and path in tree for path in found.used)
        stands_for_others = not (found.problems or found.still_lost or has_read_one)
        self._next_runs[outline if stands_for_others else identity, runs] = found
        return found

    def _forked_and_confirmed(self, tree: Tree, runs: int) -> NextRun:
        """A fork may have a stale clock reading, so a fresh start must confirm each new problem."""
        found = self._run_again(tree, runs, may_fork=self._trusts_forks)
        if found.was_forked and not found.kinds <= self._confirmed:
            forked, found = found, self._run_again(tree, runs, may_fork=False)
            self._trusts_forks = forked.kinds == found.kinds
            self._confirmed |= found.kinds
        return found

    def _run_again(self, tree: Tree, runs: int, *, may_fork: bool) -> NextRun:
        workspace = self._workspace
        self._judge_after(runs)
        workspace.materialize(tree)
        run = workspace.run_once(watcher := UsageWatcher(workspace.home), fork="next run" if may_fork else None)
        if (outcome := run.outcome).status not in ({0} if self._options.rerun else self._statuses):
            rule: Rule = "hang" if outcome.status is None else "stuck"
            return NextRun(
                [Problem(rule, "", f"the next run {outcome.ending()}", outcome.quoted_output())],
                was_forked=run.was_forked,
            )
        seen, second = self.scripts.observe(workspace.read(), True, after_a_run=True), int(time.time())
        still_lost, repeated = set[str](), list[Problem]()
        if self._options.rerun:
            found = self._problems_in(seen, [EXIT], True)
        elif not (found := self.scripts.failures(seen)):
            while True:
                ends = (self._judge_after(n).after_next_run(self._judged_tree(seen)) for n in range(2, runs + 1))
                found, still_lost = min(ends, key=lambda end: len(end[0]))
                if not found or not self._learn_more(second):
                    break
            repeated = [] if found else self.judge.unfinished_work(self._judged_tree(seen))
        said = outcome.quoted_output(2) if outcome.status else ()
        problems = [
            *(left_by_next_run(each._replace(details=each.details + said)) for each in found),
            *(Problem("repeated", each.path, "") for each in repeated),
        ]
        left = self.judge.harm(self._judged_tree(seen), another_run=True) if len(self._statuses) > 1 else []
        steps = [each for each in left if each.rule == "step"]
        return NextRun(problems, frozenset(watcher.usage().read), frozenset(still_lost), run.was_forked, steps)

    def _judged_tree(self, seen: Observation) -> Tree:
        return seen.view if self._options.view else seen.tree

    def _problems_in(
        self, seen: Observation, promises: Sequence[Promise], another_run: bool, may_be_harmed: bool = False
    ) -> list[Problem]:
        if seen.failures and (failed := self.scripts.failures(seen)):
            return failed
        another_run = another_run or seen.is_recovered or bool(self._options.view)
        second = int(time.time()) if another_run else 0
        while found := self._by_rules(seen, promises, another_run, may_be_harmed):
            if not self._learn_more(second):
                break
        if seen.failures:
            found += [] if may_be_harmed else self.scripts.failures(seen, "--check")
            found += [] if any(each.is_final for each in found) else self.scripts.failures(seen, "--recover")
        return found

    def _learn_more(self, second: int) -> bool:
        """Makes another clean run, if that could show that a suspicious value merely varies. Returns whether it did."""
        runs = len(self._runs)
        varies = runs == 1 or (runs < _CLEAN_RUNS_MAX and self.judge.references.varies)
        # If the clock has moved on, only a later clean run can show that a value moves with it.
        is_later = self._latest_second < second
        if is_later and self.runs_next:
            self._run_a_second_time(0)
        if needs_one := varies or is_later:
            self._run_cleanly()
        return needs_one

    def _by_rules(
        self, seen: Observation, promises: Sequence[Promise], another_run: bool, may_be_harmed: bool
    ) -> list[Problem]:
        judge, tree = self.judge, self._judged_tree(seen)
        found = judge.harm(tree, another_run=another_run) if self.has_rules and not may_be_harmed else []
        if self.has_rules and (whole := next((promise for promise in promises if promise.is_of_all_work), None)):
            undone = judge.unfinished_work(tree)
            # Once the command has said that it is done, no next run is due, so whatever is missing is lost.
            lacking = {problem.path for problem in undone if not problem.doubt}
            found = [each.as_final() if each.path in lacking and each.rule != "step" else each for each in found]
            harmed = {problem.path for problem in found if problem.is_final}
            found += [_promised(each, whole) for each in undone if each.path not in harmed]
        if not any(problem.is_final for problem in found):
            found += judge.half_done_work(tree) if self._options.atomic else []
            texts = {text: promise.line for promise in promises for text in promise.texts}
            found += judge.broken_promises(tree, texts) if texts else []
            if counts := [count for promise in promises for count in promise.counts]:
                is_the_end = EXIT in promises or len(counts) >= len(self._printed_counts)
                found += self._counts.problems(tree, counts, is_the_end=is_the_end)
        if self._options.view:  # The view is no file, so the diagnosis must find the one to blame.
            found = [problem._replace(path="", copies=()) for problem in found]
        return found


def _promised(problem: Problem, promise: Promise) -> Problem:
    if promise == EXIT:
        return problem._replace(rule="incomplete") if problem.rule in LOSSES else problem
    return problem._replace(rule="promise", message=f"{problem.message}, though the command printed “{promise.line}”")
