"""Judges the end of a race against the serial orders of its commands, and runs those orders as they are needed."""

import time
from collections.abc import Sequence
from itertools import permutations

from harness.errors import CannotJudge
from harness.state.changes import RecordReader
from harness.state.judge import Judge
from harness.state.problems import Problem
from harness.state.references import CleanRun, FileUsage, References
from harness.state.serial import SerialJudge
from harness.state.tree import Tree
from harness.state.view import ViewReader
from harness.state.wording import listed
from harness.sweep.faults.base import SweepSetting
from harness.sweep.faults.race.copies import CommittedRows, DatabaseCopies, Export, Verdict, exporter_among
from harness.sweep.faults.race.running import RaceRun, Runner

_RUNS_OF_EACH = 3

Commands = tuple[int, ...]


class SerialOrders:
    def __init__(self, setting: SweepSetting, runner: Runner) -> None:
        self._workspace, self._examiner, self._runner = setting.workspace, setting.examiner, runner
        self._options, self._files = (
            setting.workspace.options,
            RecordReader(setting.workspace.before, self._examiner.databases),
        )
        self.full = list(permutations(runner.commands))
        self._runs: dict[Commands, list[tuple[RaceRun, CleanRun]]] = {}
        self._judges: dict[tuple[Commands, ...], SerialJudge] = {}
        self._variants, self._latest_minute = 1, _minute()
        firsts = [self._runs_of(commands)[0] for commands in self.full]
        for number in runner.commands:
            if not any(number in run.succeeded for run, _ in firsts):
                outcome = firsts[0][0].outcomes[number]
                raise CannotJudge(
                    "\n".join([f"with no race at all, command {number} {outcome.ending()}", *outcome.quoted_output()])
                )
        for run, _ in firsts:
            runner.looks_alone |= run.most_looks
        self._copies: DatabaseCopies | None = None
        self._export: Export | None = None
        if not self._options.view:
            commits = CommittedRows(self._files, self._examiner.databases)
            self._copies = DatabaseCopies(commits, [each.references for each in self._judge(self.full).judges])
            self._export = None if self._copies.sources else self._find_export(commits)
            runner.records = bool(self._copies.sources or self._export)

    def _runs_of(self, commands: Commands) -> list[tuple[RaceRun, CleanRun]]:
        if commands not in self._runs:
            self._runs[commands] = [self._run(commands, variant) for variant in range(self._variants)]
        return self._runs[commands]

    def _run(self, commands: Commands, variant: int) -> tuple[RaceRun, CleanRun]:
        run, end = self._runner.in_turn(commands, variant)
        if run.hang:
            raise CannotJudge("even one after another, the commands do not end")
        if self._options.view:
            end = CleanRun(self._examiner.scripts.observe_final_state(end.tree)[0], FileUsage())
        return run._replace(steps=[]), end

    def _learn_more(self) -> bool:
        """Runs each order once more, if that could show that a suspicious value merely varies.

        Returns whether it did.
        """
        varies = any(each.references.varies for judge in self._judges.values() for each in judge.judges)
        needs_another = self._variants == 1 or (varies and self._variants < _RUNS_OF_EACH)
        if not needs_another and self._latest_minute == _minute():
            return False
        self._variants, self._latest_minute = self._variants + needs_another, _minute()
        for commands, runs in self._runs.items():
            runs[_RUNS_OF_EACH:] = [self._run(commands, self._variants - 1 if needs_another else 0)]
        self._judges.clear()
        if self._export:
            self._export.judges.clear()
        return True

    def _judge(self, orders: Sequence[Commands]) -> SerialJudge:
        if (key := tuple(orders)) not in self._judges:
            ends = [[end for _, end in self._runs_of(commands)] for commands in orders]
            if self._options.view:
                first_view = self._examiner.scripts.healthy[0].view
                self._judges[key] = SerialJudge(ViewReader(first_view), ends, lambda path: False)
            else:
                self._judges[key] = SerialJudge(self._files, ends, self._workspace.is_unjudged)
        return self._judges[key]

    def problems(self, run: RaceRun, tree: Tree) -> list[Problem]:
        """Judges the end of a race. Call it right after the run, while the runner still has its recording."""
        if run.hang:
            return [Problem("hang", "", run.hang)]
        torn, whole = self._judge_copies(run, tree)
        view, found = self._examiner.scripts.observe_final_state(tree)
        while not found and self._examiner.has_rules:
            found = torn or [
                each
                for each in self._by_the_orders(run, view if self._options.view else tree)
                if each.path not in whole
            ]
            if torn or not found or not self._learn_more():
                break
            found = []
        if self._options.must_succeed and not any(run.succeeded == each for each in self._successes().values()):
            failed = [(number, each) for number, each in run.outcomes.items() if each.status]
            found += [
                Problem("refused", "", f"command {number} {each.ending()}", each.quoted_output())
                for number, each in failed[:1]
            ]
        return found

    def _successes(self) -> dict[Commands, frozenset[int]]:
        return {commands: self._runs[commands][0][0].succeeded for commands in self.full}

    def _by_the_orders(self, run: RaceRun, tree: Tree) -> list[Problem]:
        successes = self._successes()
        orders = [commands for commands, succeeded in successes.items() if run.succeeded <= succeeded]
        if not orders:
            # Every serial order refuses one of these commands. If they all succeeded and the state is no order's, one
            # lied.
            winners = [self._judge([commands]) for commands in self.full]
            if any(judge.problems(tree) for judge in winners):
                names = listed([str(number) for number in sorted(run.succeeded)], 4)
                return [
                    Problem("overbooked", "", f"commands {names} all succeed, though one after another they never do")
                ]
            return []
        has_failed = not any(run.succeeded == successes[commands] for commands in orders)
        if has_failed:  # The work of a command that failed need not be there.
            orders = [*permutations(sorted(run.succeeded)), *orders]
        judge = self._judge(orders)
        found = judge.problems(tree, is_exact=self._options.atomic, allows_more=has_failed)
        return found or self._broken_promises(run, tree, judge, orders)

    def _broken_promises(
        self, run: RaceRun, tree: Tree, judge: SerialJudge, orders: Sequence[Commands]
    ) -> list[Problem]:
        """Checks the printed promises, unless a later command undoes one in some serial order too."""

        def unsaved(index: int, promising: RaceRun, state: Tree) -> list[Problem]:
            texts = {text: promise.line for promise in promising.promises for text in promise.texts}
            return judge.judges[index].broken_promises(state, texts) if texts else []

        serial = (self._runs[commands][0] for commands in orders)
        if any(unsaved(index, each, end.tree) for index, (each, end) in enumerate(serial)):
            return []
        return min((unsaved(index, run, tree) for index in range(len(orders))), key=len)

    def _find_export(self, commits: CommittedRows) -> Export | None:
        """A command is run alone only if the orders change a database and something else."""
        first = self._judge(self.full).judges[0].references
        if len(first.work) < 2 or first.databases.isdisjoint(first.work):
            return None
        alone = {number: self._judge([(number,)]).judges[0].references for number in self._runner.commands}
        if not (found := exporter_among(alone, commits)):
            return None
        exporter, source = found

        def judge_after(start: Tree) -> Judge:
            ends = [self._runner.in_turn([exporter], variant, start)[1] for variant in range(_RUNS_OF_EACH)]
            return Judge(References(self._files, ends, self._workspace.is_unjudged))

        return Export(exporter, source, commits, self._workspace.before, judge_after)

    def _judge_copies(self, run: RaceRun, tree: Tree) -> Verdict:
        recording, export = self._runner.recording, self._export
        if not self._copies or not recording or recording.unaccounted:
            return [], set()
        if not export or export.command not in run.succeeded:
            return self._copies.judge(tree, recording)
        while all(found := [export.problems(judge, tree) for judge in self._judge(self.full).judges]):
            if self._learn_more():
                continue
            torn, whole = export.judge(tree, recording, {each.path for own in found for each in own})
            if not torn or self._latest_minute == _minute():
                return torn, whole
        return [], set()


def _minute() -> int:
    return int(time.time()) // 60
