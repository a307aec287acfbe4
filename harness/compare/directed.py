"""Spends the time on the diff: finds trials that reach each change, and varies them until the versions differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from operator import methodcaller

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.coverage import Function
from harness.compare.diff import CodeChange, Diff
from harness.compare.discovery import Commands
from harness.compare.drawing import Drawer, actions_of
from harness.compare.focus import Focus
from harness.compare.goals import Aim, Goal
from harness.compare.imports import loadable
from harness.compare.mutation import Mutator
from harness.compare.openings import Opener
from harness.compare.pool import Search
from harness.compare.source import SourceIndex
from harness.compare.spelling import with_awkward_texts
from harness.compare.trials import Trial, TrialResult

_PATIENCE, _PATIENCE_WITH_NO_WRITE = 150, 25
"""How many runs in a row may show nothing new about a function before it is left."""
_REDRAWS_MAX = 2
_SAMPLE, _SAMPLE_OF_EVERY_COMMAND = 8, 1_000


class DirectedSearch:
    def __init__(
        self,
        corpus: Corpus,
        diff: Diff,
        commands: tuple[Commands, Commands],
        source: SourceIndex,
        drawer: Drawer,
        mutator: Mutator,
        on_report: Callable[[TrialResult], None],
    ) -> None:
        self._corpus, self._on_report = corpus, on_report
        self._old_commands, self._commands = commands
        self._drawer, self._mutator, self._random = drawer, mutator, drawer.random
        self.reached, self._new_names = set[int](), diff.new_names
        grouped = defaultdict[tuple[Function, ...], dict[int, CodeChange]](dict)
        for number, change in enumerate(diff.changes):
            grouped[change.users][number] = change
        # No command leads to a test, however alike their names are.
        foreign = source.imported.keys() - loadable(source.imported, corpus.files_run())
        ours = (own for own in grouped.values() if any(change.path not in foreign for change in own.values()))
        self._goals = [Goal(own, self.reached, corpus, source, self._commands, drawer) for own in ours]
        self._openings = dict[tuple[Focus, str, bool], Iterator[Trial]]()
        self._tried, self._first_runs = set[Trial](), dict[Trial, TrialResult]()
        self._usual_calls, self._surveyed = dict[Trial, dict[tuple[str, str], int]](), set[Goal]()
        self._usual_history = set(corpus.homes.load(corpus.milestones[-1]).history)

    def searches(self, *, every_command: bool) -> Iterator[Search[object]]:
        """`every_command` is for a change that no line shows, such as a new version of a dependency."""
        changed = [each for name, each in self._commands.items() if each != self._old_commands.get(name)]
        yield from map(self._changed_command, changed)
        sample = self._sample(_SAMPLE_OF_EVERY_COMMAND if every_command else _SAMPLE)
        runs = 0
        while goals := [goal for goal in self._goals if goal.seeds and goal.idle_runs < self._patience(goal)]:
            goal = min(goals, key=self._lateness)
            yield self._awkwardly(trial, goal.focus) if (trial := goal.take_one_with_prose()) else self._step(goal)
            if (runs := runs + 1) % (2 if every_command else 20) == 0 and sample:
                yield self._compare(sample.pop(), is_forced=True)
        yield from (self._compare(trial, is_forced=True) for trial in sample)

    def _patience(self, goal: Goal) -> int:
        if goal.is_only_run_on_import:
            return _PATIENCE_WITH_NO_WRITE // 5
        # A program with more commands has more kinds of data on which the versions could differ.
        return _PATIENCE + len(self._commands) if goal.may_write else _PATIENCE_WITH_NO_WRITE

    def _lateness(self, goal: Goal) -> float:
        return (goal.runs + goal.idle_runs + self._random.random()) / (3 if goal.may_write else 1)

    def _sample(self, count: int) -> list[Trial]:
        """Whatever the diff seems to touch."""
        entries = (each for each in self._corpus.entries if each.places and each.status == 0)
        writing = [each.trial for each in entries if each.trial.command in self._commands]
        trials = list({trial.command: trial for trial in self._random.sample(writing, len(writing))}.values())
        trials = self._random.sample(trials, len(trials))
        # A driver's runs are slow and alike, so a few stand for all.
        driven = [each for each in trials if each.driver][: 1 + count // 100]
        return driven + [each for each in trials if not each.driver][:count]

    def _awkwardly(self, plain: Trial, focus: Focus) -> Search[None]:
        if _without_chance(trial := with_awkward_texts(plain, focus)) not in self._tried:
            self._learn((yield from self._compare(trial)))

    def _step(self, goal: Goal) -> Search[None]:
        aim = goal.pick()
        if last := aim.seed.last:
            last = last._replace(background=(yield from self._background(goal, last)))
            trial = (yield from self._opening(goal, aim, last)) or (yield from self._varied(goal, aim, last))
            for _ in range(_REDRAWS_MAX):
                if _without_chance(trial) in self._tried:
                    trial = yield from self._varied(goal, aim, last)
            report = yield from self._compare(trial)
            self._learn(report)
        else:
            report = yield from self._first_run(goal, aim.seed.trial)
        goal.charge(aim, report)

    def _background(self, goal: Goal, report: TrialResult) -> Search[frozenset[str]]:
        if not (other := goal.bystanders.of(report.trial)):
            return frozenset()
        other = other._replace(home=self._corpus.milestones[-1], profile=report.trial.profile)
        if other not in self._usual_calls:
            self._usual_calls[other] = (yield methodcaller("explore", other)).calls
        usual = self._usual_calls[other]
        own = {path for (op, path), count in report.calls.items() if count > usual.get((op, path), 0)}
        return frozenset({path for _, path in report.calls} - own)

    def _first_run(self, goal: Goal, trial: Trial) -> Search[TrialResult]:
        """Several goals may have one seed, which is run once for them all."""
        if (key := _without_chance(trial)) not in self._first_runs or goal.is_a_data_file:
            self._first_runs[key] = yield from self._compare(trial, is_forced=goal.is_a_data_file)
            self._learn(self._first_runs[key], goal)
        return self._first_runs[key]

    def _opening(self, goal: Goal, aim: Aim, last: TrialResult) -> Search[Trial | None]:
        """The most telling variations are each made once for an action, before chance chooses any."""
        is_working = not aim.sought and goal.is_working_at_a_change(aim.seed)
        key = aim.focus, aim.seed.action, is_working
        if key not in self._openings:
            command, self._openings[key] = self._commands[last.trial.command], iter(())
            start = yield from self._on_the_fullest_home(command, last)
            is_surveyed = aim.focus.looks_for_a_file and aim.seed.is_in_the_function
            # Any change may make a run look in other places, which shows only once something is there.
            if is_working and goal not in self._surveyed:
                self._surveyed.add(goal)
                is_surveyed = True
            sought = (yield methodcaller("sought", start.trial)) if is_surveyed else {}
            opener = Opener(command, start, aim.focus, self._mutator)
            siblings = [] if aim.sought else goal.siblings(start.trial)
            self._openings[key] = opener.trials(sought, siblings, is_working=is_working)
        if trial := next((each for each in self._openings[key] if _without_chance(each) not in self._tried), None):
            goal.yields.choose(last.trial, trial)
        return trial

    def _on_the_fullest_home(self, command: Subcommand, last: TrialResult) -> Search[TrialResult]:
        """An earlier stage of that home has less to lose, and stays only if the move changes the trial's course."""
        if not last.reached or not set(self._corpus.homes.load(last.trial.home).history) < self._usual_history:
            return last
        report = yield from self._compare(
            self._mutator.moved(command, last.trial._replace(home=self._corpus.milestones[-1]))
        )
        self._learn(report)
        is_alike = last.reached <= report.reached and report.status == last.status and (report.home or not last.home)
        return report._replace(background=last.background) if is_alike else last

    def _varied(self, goal: Goal, aim: Aim, last: TrialResult) -> Search[Trial]:
        trial, command, random = aim.seed.trial, self._commands[last.trial.command], self._random
        if last.status != 0 and not last.reached and random.random() < 0.4:
            return self._mutator.repaired(command, last)
        # One that has found nothing to do may need another to go first.
        is_idle = aim.sought and not last.effect.places - self._corpus.routine_places(trial.driver)
        if random.random() < (0.4 if is_idle and aim.seed.is_in_the_function else 0.12):
            return (yield from self._after_another(aim))
        if last.home and random.random() < 0.1:
            trial = self._mutator.repeated(last)
            if trial.edits:
                return trial
        for _ in range(random.choice([1, 1, 1, 1, 2, 2])):
            trial = self._mutator.mutated(command, trial, last, aim.focus, goal.yields)
        return trial

    def _learn(self, report: TrialResult, seed_of: Goal | None = None) -> None:
        for goal in self._goals:
            goal.learn(report, is_a_seed=goal is seed_of)

    def _after_another(self, aim: Aim) -> Search[Trial]:
        """The trial, on the home that another has left."""
        trial, command = aim.seed.trial, self._commands[aim.seed.trial.command]
        old = self._old_commands.get(trial.command)
        if old and any(map(actions_of, old.parameters)) and self._random.random() < 0.5:
            other: Trial | None = self._drawer.trial(old, trial.home, is_fresh=True)
        else:
            other = self._related(trial, aim.focus)
        if not other:
            return trial
        first: TrialResult = yield methodcaller("explore", other._replace(profile=trial.profile, seed=trial.seed + 2))
        self._corpus.add(first)
        return self._mutator.following(command, trial, first) if first.home else trial

    def _related(self, trial: Trial, focus: Focus) -> Trial | None:
        """A command of its family, or one that writes the same files."""
        random = self._random
        writing = [each.trial for each in self._corpus.entries if each.places and each.status == 0]
        writing = [each for each in writing if each.command in self._old_commands]
        # A driver's families are too wide to be worth their slow runs.
        files = self._corpus.written_by(trial) if trial.driver or random.random() < 0.3 else set()
        sharing = {each.trial.command for each in self._corpus.entries if any(path in files for path, _ in each.places)}
        related = [each for each in writing if (each.command in sharing if files else each.family == trial.family)]
        if not (others := related or writing):
            return None
        by_name, records = {each.command: each for each in random.sample(others, len(others))}, self._corpus.records
        weights = [
            focus.weight(name.rpartition(" ")[2]) / max(records[name].seconds / records[name].runs, 1) ** 2
            for name in by_name
        ]
        (other,) = random.choices(list(by_name.values()), weights)
        other_command = self._old_commands[other.command]
        other = self._mutator.moved(other_command, other._replace(home=trial.home, profile=trial.profile))
        if other_command.parameters and random.random() < 0.6:
            (parameter,) = random.choices(
                other_command.parameters, [focus.weight(p.name) for p in other_command.parameters]
            )
            other = self._drawer.with_parameter(other, other_command, parameter, focus.literals)
        # The two mostly matter to each other when they name the same thing.
        ours = {each.source: each.values for each in trial.arguments if ": " in each.source}
        arguments = (each._replace(values=ours.get(each.source, each.values)) for each in other.arguments)
        return other._replace(arguments=tuple(arguments))

    def _changed_command(self, command: Subcommand) -> Search[None]:
        old = self._old_commands.get(command.name)
        added = [each for each in command.parameters if not old or each not in old.parameters]
        trial = self._drawer.trial(command, self._corpus.milestones[-1])
        if old and not added:
            return
        for _ in range(4):
            report = yield from self._compare(trial, is_forced=True)
            self._learn(report)
            if report.status == 0 or not command.parameters:
                break
            trial = self._mutator.repaired(command, report)
        for parameter in added:
            varied = self._drawer.with_parameter(report.trial, command, parameter)
            self._learn((yield from self._compare(varied, is_forced=True)))

    def _compare(self, trial: Trial, *, is_forced: bool = False) -> Search[TrialResult]:
        is_new = self._is_unknown_to_the_base(trial)
        self._tried.add(_without_chance(trial))
        report: TrialResult = yield methodcaller("compare", trial, is_forced, is_new)
        self.reached |= report.reached
        self._tried.add(_without_chance(report.trial))
        if not is_new and not report.finding and not trial.failed_call:
            self._corpus.add(report)
        self._on_report(report)
        return report

    def _is_unknown_to_the_base(self, trial: Trial) -> bool:
        """It asks for a command, an option, a value or a setting that the commit has brought."""
        if not (old := self._old_commands.get(trial.command)):
            return True
        known = {each.name for each in old.parameters}
        earlier = set(self._corpus.homes.load(trial.home).history) - self._usual_history
        return any(each.parameter not in known for each in trial.arguments) or trial.mentions(self._new_names, earlier)


def _without_chance(trial: Trial) -> Trial:
    return trial._replace(seed=0)
