"""The commands run at once under one scheduler, in one order after another, until one ends as no serial order does."""

import shlex
from collections.abc import Callable, Hashable, Sequence
from functools import cache, partial
from itertools import takewhile

from harness.backends.events import Call
from harness.schedule.orders import Order, Position, Preemption, RaceStep, command_of, read_order
from harness.schedule.search import Search
from harness.state.problems import Problem
from harness.state.wording import counted
from harness.sweep.explain.evidence import Evidence
from harness.sweep.explain.findings import Example, Trace
from harness.sweep.explain.lines import LineReader, SourceLine
from harness.sweep.faults.base import FaultedState, OwnChecks, OwnVerdict, SweepFault, SweepSetting
from harness.sweep.faults.race.judging import SerialOrders
from harness.sweep.faults.race.running import RaceRun, Runner
from harness.sweep.faults.race.story import RaceStory, places_to_read, window_of, words_of
from harness.sweep.side_runs import run_in_fork
from harness.sweep.tally import SweepTally
from harness.verdicts import STOPPED

_ACCESSES_ALWAYS_SEEN = 100
_CAUSES = {"hang": "deadlock", "refused": "fails-beside-another", "overbooked": "both-succeed"}


class Race(SweepFault[Order, RaceRun]):
    needs_next_runs = False

    def __init__(self, setting: SweepSetting, name: str) -> None:
        super().__init__(setting, name)
        setting.workspace.release_command()
        self._runner = Runner(setting.workspace)
        self._serial = SerialOrders(setting, self._runner)
        self._search = Search(self.options.switches, self.options.limit_for(name), self.options.seed)
        self._round: list[Order] = []
        self._numbers: dict[Order, int] = {}
        self._sees_memory = self._shares_memory = False
        self._unseen = ""
        self._switched = self._missed = 0
        self._refused: dict[int, int] = {}
        self._first_bad_order = ""

    def sweep(self, tally: SweepTally, takes: Callable[[int], bool], own_checks: OwnChecks) -> None:
        def run(orders: list[Order], takes: Callable[[int], bool] = lambda position: True) -> bool:
            self._round = orders
            self._numbers |= {order: len(self._numbers) + number for number, order in enumerate(orders, 1)}
            self.sweep_some(tally, takes, lambda state: OwnVerdict())
            return bool(self.is_done or not self.setting.budget.seconds_left)

        roots = [Order(commands) for commands in self._serial.full]
        self._try_memory(roots[0])
        given = [read_order(self.options.order)] if self.options.order else []
        if not run([order for order in given if len(order.commands) == len(roots[0].commands)]) and not run(roots):
            for orders in self._search.rounds():
                # Only orders with one switch are split among shards, since each shard extends its own.
                if orders and run(orders, takes if len(orders[0].switches) == 1 else lambda position: True):
                    break
        tally.order = self._first_bad_order
        self.note_the_budget(tally)
        self._conclude(tally)

    def _try_memory(self, order: Order) -> None:
        """Tests whether accesses to shared memory can be watched.

        They cannot if the program passes that memory to the kernel.
        """
        plain = self._runner.together(order)[0]
        if not any(step.op == "map" for step in plain.steps):
            return
        seen = self._runner.together(order, sees_memory=True)[0]
        calls = [[step.site for step in run.steps if step.op != "access"] for run in (plain, seen)]
        self._shares_memory = (
            seen.saw_memory
            and plain.succeeded == seen.succeeded
            and not seen.hang
            and len(calls[0]) <= len(calls[1]) * 2
        )
        self._sees_memory = self._shares_memory and len(seen.steps) - len(calls[1]) <= _ACCESSES_ALWAYS_SEEN
        if not self._shares_memory:
            path = next(step.path for step in plain.steps if step.op == "map")
            self._unseen = (
                f"{path} is mapped, and the accesses to it cannot be seen here, so no switch fell between two"
            )

    def trials(self, tally: SweepTally) -> list[Order]:
        return self._round

    def place(self, trial: Order) -> tuple[int, str]:
        return self._numbers[trial], _switches(len(trial.switches))

    def kind_of(self, trial: Order) -> Hashable:
        return trial.commands

    def inject(self, trial: Order) -> tuple[FaultedState, RaceRun]:
        sees_memory = self._sees_memory or (self._shares_memory and not trial.switches)
        run, end = self._runner.together(trial, sees_memory=sees_memory)
        return FaultedState(end.tree, run.promises, f"in the order {trial}"), run

    def problems(self, state: FaultedState, story: RaceRun) -> list[Problem]:
        return self._serial.problems(story, state.tree)

    def explain(self, trial: Order, story: RaceRun, problems: list[Problem]) -> list[Example]:
        if story.has_switched:
            self._search.learn(trial, story.steps, saw_everything=story.saw_memory or not self._shares_memory)
        self._switched += story.has_switched and bool(trial.switches)
        self._missed += not story.has_switched and str(trial) != self.options.order
        for number in () if story.hang else story.outcomes.keys() - story.succeeded:
            self._refused[number] = self._refused.get(number, 0) + 1
        if not problems:
            return []
        self._first_bad_order = self._first_bad_order or str(trial)
        # The search goes on after a failure, or one that a baseline lists would hide all others.
        # But each order that never ends would cost a whole timeout.
        self.is_done = story.hang == "they do not end" or str(trial) == self.options.order
        return self._examples(trial, story, problems)

    def _shows(self, order: Order) -> bool:
        return any(not each.doubt for each in self.problems(*self.inject(order)))

    def _examples(self, order: Order, run: RaceRun, problems: list[Problem]) -> list[Example]:
        """Nothing may run while the workers do, so what takes another run waits until the finding is shown."""
        full_run = cache(partial(self._with_memory, order, run))
        trace = cache(lambda path: self._trace(order, full_run(), path))
        return [
            Example(
                cause=_CAUSES.get(problem.rule, "race"),
                path=problem.path,
                name=self.examiner.steady_name(problem.path) if problem.path else "",
                problem=problem,
                message=f"when the commands run at once, {problem.message}"
                if problem.is_of_a_program
                else problem.sentence("a race"),
                calls=[*self._story(run).describe(), *_ending(order, run)],
                trace=partial(trace, problem.path),
                position=self._numbers[order],
                kind="data-loss" if problem.rule == "incomplete" else None,
                cure=partial(self._cure, order, full_run, problem),
            )
            for problem in problems
        ]

    def _with_memory(self, order: Order, run: RaceRun) -> RaceRun:
        """The same run with its accesses to shared memory, if they can be seen."""
        if not self._shares_memory or run.saw_memory or run.hang:
            return run
        seen = self._runner.together(order, sees_memory=True)[0]
        return seen if seen.has_switched and seen.succeeded == run.succeeded else run

    def _story(self, run: RaceRun) -> RaceStory:
        options, window = self.options, window_of(run.steps)
        command = shlex.join(options.command) if options.command[1:] else options.command[0]
        titles = {str(n): text for n, text in enumerate([command, *(options.beside or [command])], 1)}
        stale = window.stale if window and not run.hang else None
        return RaceStory(run.steps, titles | {"s": options.serve or ""}, stale)

    def evidence(self, state: FaultedState, story: RaceRun) -> Evidence:
        return Evidence({"home": state.tree}, {f"command {number}": each for number, each in story.outcomes.items()})

    def _trace(self, order: Order, run: RaceRun, harmed: str) -> Trace:
        lines = run_in_fork(self.setting.workspace, partial(self._lines, order, run.saw_memory, run.steps))
        story, ending = self._story(run)._replace(lines=lines or {}), _ending(order, run)
        sides, told = story.sides(harmed), list[str]()
        for name, line in sides:
            told += line.describe("The server at" if name == "s" else f"Command {name} at")
        story = story.by_statements(self.examiner.files.references.databases)
        return Trace([*told, *story.describe(), *ending], sides[0][1].location if sides else None, (story.table(),))

    def _lines(self, order: Order, sees_memory: bool, steps: Sequence[RaceStep]) -> dict[Position, SourceLine]:
        """Reads the source lines from one more run in that order, until its steps diverge from these."""
        reader, wanted, lines = LineReader(self.setting.workspace), places_to_read(steps), dict[Position, SourceLine]()

        def read(place: Position, call: Call) -> None:
            if place in wanted and (line := reader.line_of(call)):
                lines[place] = line

        def shape(step: RaceStep) -> object:
            return step.place, step.op, self.examiner.steady_name(step.path)

        self._runner.on_step = read
        pairs = zip(steps, self._runner.together(order, sees_memory=sees_memory)[0].steps, strict=False)
        alike = takewhile(lambda pair: shape(pair[0]) == shape(pair[1]), pairs)
        return {step.place: lines[step.place] for step, _ in alike if step.place in lines}

    def _cure(self, order: Order, full_run: Callable[[], RaceRun], problem: Problem) -> str:
        """Suggests a lock if the race passes with its first switch moved to either end of the window."""
        steps = full_run().steps
        if not (window := window_of(steps)):
            return ""
        first, last, switch = steps[window.first], steps[window.last], order.switches[0]
        thread = command_of(last.place.thread)
        later = [step for step in steps[window.last + 1 :] if command_of(step.place.thread) == thread]
        ends = [Order(order.commands, (Preemption(step.place, switch.to),)) for step in (first, *later[:1])]
        if any(map(self._shows, ends if later else [*ends, Order(order.commands)])):
            return ""
        span = f"from “{words_of(first)}” until after “{words_of(last)}”"
        if problem.rule == "hang":
            return f"take the locks in one order everywhere, or hold a single one {span}"
        is_sql = first.path.removesuffix("-wal").removesuffix("-shm") in self.examiner.files.references.databases
        is_in_sql = (
            is_sql
            and problem.rule != "torn"
            and not switch.at.access
            and any(step.op == "lock" for step in steps if command_of(step.place.thread) == thread)
        )
        how = (
            "one transaction that starts as BEGIN IMMEDIATE" if is_in_sql else "a lock on a file that is never replaced"
        )
        return f"have command {thread} keep the others out {span}, with {how}"

    def conclude(self, tally: SweepTally, missed: list[Order]) -> None:
        return

    def _conclude(self, tally: SweepTally) -> None:
        search, bound, tried = self._search, self.options.switches, counted(len(tally.states), "order")
        tally.notes += [
            f"command {n} failed in {counted(count, 'order')}; --must-succeed makes that a finding"
            for n, count in sorted(self._refused.items())
            if not self.options.must_succeed
        ]
        tally.notes += self.setting.workspace.notes
        if self.is_done:
            tally.notes.append(STOPPED)
            return
        tally.reasons += filter(None, [self._unseen])
        if not self._switched and not self.setting.budget.seconds_left:
            tally.reasons.append("--minutes ran out before any switch, so no race was tested")
        elif not self._switched and not tally.elsewhere:
            tally.reasons.append("no switch happened, so no race was tested: each command must make a call on the home")
        elif self._missed > self._switched:
            tally.reasons.append(
                f"in {counted(self._missed, 'order')}, a switch never fell: the calls differ from run to run"
            )
        whole = 0 if tally.sample or self._missed else search.whole_up_to
        if whole == bound:
            covered = f"{tried}, which is all with up to {_switches(bound)}"
        else:
            covered = f"{tried}, with all of up to {_switches(whole)}" if whole else tried
            tally.left_out[f"other orders with up to {_switches(bound)} (--limit)"] = None
        tally.left_out["more switches (--switches)"] = None
        tally.covers_only = [covered, "switches inside shared memory"] if self._shares_memory else [covered]
        if self._switched and not search.has_conflicts:
            tally.notes.append("the commands use no file in a way that clashes")


def _ending(order: Order, run: RaceRun) -> list[str]:
    outcomes = ", ".join(f"{number} {each.ending()}" for number, each in run.outcomes.items())
    return [outcomes, f"Order: {order}, with {_switches(len(order.switches))}."]


def _switches(count: int) -> str:
    return "1 switch" if count == 1 else f"{count} switches"


FAULT = Race
