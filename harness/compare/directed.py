"""Spends the time on the diff: finds trials that reach each change, and varies them until the versions differ."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from math import inf, log2
from operator import methodcaller

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus, CorpusEntry
from harness.compare.coverage import FILE, MODULE, Function
from harness.compare.diff import CodeChange, Diff
from harness.compare.discovery import Commands, leaves
from harness.compare.drawing import Drawer
from harness.compare.focus import Focus
from harness.compare.imports import loadable
from harness.compare.mutation import Mutator
from harness.compare.pool import Search
from harness.compare.source import SourceIndex, short_name
from harness.compare.trials import Trial, TrialResult
from harness.compare.vocabulary import stems

_CALLERS_DEPTH, _CALLERS_MAX = 3, 60
_PATIENCE, _PATIENCE_WITH_NO_WRITE = 150, 25
"""How many runs in a row may show nothing new about a function before it is left."""
_COST_OF_A_HANG = 5
_SAMPLE, _SAMPLE_OF_EVERY_COMMAND = 8, 1_000


@dataclass
class _Seed:
    trial: Trial
    score: float
    nearness: float
    """4 if it reaches a change, and otherwise that of the nearest function that it runs."""
    seconds: float
    last: TrialResult | None = None
    uses: int = 0


@dataclass(eq=False)
class _Goal:
    """The changes of one function."""

    changes: dict[int, CodeChange]
    nearness: dict[Function, float]
    """1 for the function itself, and less for each call between it and another."""
    focus: Focus
    seeds: list[_Seed] = field(default_factory=list)
    seen: set[object] = field(default_factory=set)
    runs: int = 0
    idle_runs: int = 0

    @property
    def may_write(self) -> bool:
        return any(change.may_write for change in self.changes.values())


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
        self._corpus, self._source, self._on_report = corpus, source, on_report
        self._old_commands, self._commands = commands
        self._drawer, self._mutator, self._random = drawer, mutator, drawer.random
        self.reached, self._new_names = set[int](), diff.new_names
        self._seconds_spent = defaultdict[tuple[_Goal, str], float](float)
        """On each command."""
        grouped = defaultdict[tuple[Function, ...], dict[int, CodeChange]](dict)
        for number, change in enumerate(diff.changes):
            grouped[change.users][number] = change
        # No command leads to a test, however alike their names are.
        foreign = source.imports.keys() - loadable(source.imports, corpus.files_run())
        self._goals = [self._goal(users, own) for users, own in grouped.items() if not _all_in(own, foreign)]

    def searches(self, *, every_command: bool) -> Iterator[Search[object]]:
        """`every_command` is for a change that no line shows, such as a new version of a dependency."""
        changed = [each for name, each in self._commands.items() if each != self._old_commands.get(name)]
        yield from map(self._changed_command, changed)
        sample = self._sample(_SAMPLE_OF_EVERY_COMMAND if every_command else _SAMPLE)
        runs = 0
        while goals := [goal for goal in self._goals if goal.seeds and goal.idle_runs < self._patience(goal)]:
            yield self._step(min(goals, key=self._lateness))
            if (runs := runs + 1) % (2 if every_command else 20) == 0 and sample:
                yield self._compare(sample.pop(), is_forced=True)
        yield from (self._compare(trial, is_forced=True) for trial in sample)

    def _patience(self, goal: _Goal) -> int:
        if all(function[1] == MODULE for function in goal.nearness):
            return _PATIENCE_WITH_NO_WRITE // 5
        # A program with more commands has more kinds of data on which the versions could differ.
        return _PATIENCE + len(self._commands) if goal.may_write else _PATIENCE_WITH_NO_WRITE

    def _lateness(self, goal: _Goal) -> float:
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

    def _goal(self, users: tuple[Function, ...], changes: dict[int, CodeChange]) -> _Goal:
        source, nearness, layer = self._source, dict.fromkeys(users, 1.0), list(users)
        for depth in range(1, _CALLERS_DEPTH + 1):
            callers = (
                each for function in layer if function[1] not in (MODULE, FILE) for each in source.callers(function)
            )
            layer = [each for each in dict.fromkeys(callers) if each not in nearness and each[1] != MODULE][
                :_CALLERS_MAX
            ]
            nearness |= dict.fromkeys(layer, 0.3**depth)
        outlines = [source.outlines[each] for each in users if each in source.outlines and each[1] != MODULE]
        around = [source.outlines[each] for each, near in nearness.items() if near == 0.3][:4]
        near = {name for change in changes.values() for name in change.mentions}
        literals = [each for outline in outlines for each in outline.literals if not each.startswith("-")]
        close = [change.surroundings for change in changes.values() if change.surroundings]
        nearby = [each for outline in close for each in outline.literals if not each.startswith("-")]
        literals = [*self._random.sample(literals, min(len(literals), max(len(nearby), 8))), *nearby * 2]
        # What it calls may wait for a variable, whose name may be in a table at the top of its file.
        called = {each for function in users for each in source.with_callees(function, 2) if function[1] != MODULE}
        tops = {(path, MODULE) for path, _ in users} & source.outlines.keys()
        focus = Focus(
            differing={name for change in changes.values() for name in change.differing},
            near=near | {short_name(each) for each in users[:1]},
            mentions={name for each in (*close, *outlines, *around) for name in (*each.mentions, *each.sql_names)},
            literals=[*literals, *(each for each in literals if each in near for _ in range(3))],
            further=sorted({each for function in called | tops for each in source.outlines[function].literals}),
            wants_errors=any(change.handles_an_error for change in changes.values()),
        )
        goal = _Goal(changes, nearness, focus)
        goal.seeds = self._from_the_corpus(goal)
        # New code that nothing mentions is no part of any command.
        if any(function[1] not in (MODULE, FILE) for function in users) and (goal.seeds or len(nearness) > len(users)):
            goal.seeds += self._by_name(goal, users)
        return goal

    def _from_the_corpus(self, goal: _Goal) -> list[_Seed]:
        corpus, levels = self._corpus, defaultdict[float, int](int)
        for function, nearness in goal.nearness.items():
            levels[nearness] |= corpus.paths_through(function)
        for change in goal.changes.values():
            if (outline := self._source.outlines.get(change.users[0])) and change.lines and change.function != MODULE:
                levels[4] |= corpus.paths_through(change.users[0], change.lines >> outline.start)
        seeds, branches = [], [corpus.paths_through(*each) for each in self._branches(goal)]
        for entry in corpus.entries:
            nearness = max((near for near, paths in levels.items() if entry.paths & paths), default=0)
            # A command that never ends takes a whole timeout, which only one that runs the function is worth.
            if nearness and entry.trial.command in self._commands and (entry.status is not None or nearness >= 1):
                depth = _depth([bool(entry.paths & paths) for paths in branches]) if nearness == 1 else 1
                seeds.append(_Seed(entry.trial, nearness * depth * self._worth(goal, entry), nearness, entry.seconds))
        return seeds

    def _branches(self, goal: _Goal) -> list[tuple[Function, int]]:
        """The blocks around the goal's first change that nothing has reached, as lines of its function."""
        change = next((each for number, each in goal.changes.items() if number not in self.reached), None)
        if not change or change.function == MODULE or not (outline := self._source.outlines.get(change.users[0])):
            return []
        return [(change.users[0], lines >> outline.start) for lines in change.branches]

    def _worth(self, goal: _Goal, entry: CorpusEntry) -> float:
        named = 1 + 2 * self._likeness(goal, entry.trial.command)
        # After an edit, a command may write only to set a damaged file aside.
        usual = [each.places for each in self._corpus.of_command(entry.trial.command) if not each.trial.edits]
        has_worked = entry.places and (not entry.trial.edits or any(entry.places & each for each in usual))
        is_fullest = entry.trial.home == self._corpus.milestones[-1]
        return (3 if has_worked else 1) * named * (1.5 if is_fullest else 1) / max(entry.seconds, 0.5)

    def _likeness(self, goal: _Goal, command: str) -> float:
        """How much of the command's name is in the names of the changed function and of its file."""
        words = stems(command.rpartition(": ")[2])
        subject = stems(" ".join(" ".join(each) for each, nearness in goal.nearness.items() if nearness == 1))
        return len(words & subject) ** 2 / max(len(words), 1)

    def _by_name(self, goal: _Goal, users: tuple[Function, ...]) -> list[_Seed]:
        """Commands that have not reached it, or have never been run, though their names say that they might."""
        callers = stems(" ".join(" ".join(each) for each, nearness in goal.nearness.items() if nearness >= 0.09))
        scores = {}
        for name in (each for each in leaves(self._commands) if not self._corpus.records[each].is_hopeless):
            last = stems(name.rpartition(" ")[2])
            is_untried = not self._corpus.of_command(name)
            hinted = bool(last) and last <= callers and is_untried
            scores[name] = (self._likeness(goal, name) + 0.5 * hinted) * (2 if is_untried else 1)
        best = [name for name in sorted(scores, key=scores.__getitem__, reverse=True)[:8] if scores[name]]
        home = self._corpus.milestones[-1]
        return [_Seed(self._drawer.trial(self._commands[name], home), 0.25 * scores[name], 0, 1) for name in best]

    def _pick(self, goal: _Goal) -> _Seed:
        """The seeds of a command share its turns, as do equally near commands, or many would crowd out few."""
        # The far seeds are many and cheap, so they are left out of most draws.
        nearest = max(seed.nearness for seed in goal.seeds)
        least = 0 if self._random.random() < (0.1 if nearest >= 1 else 0.4) else min(nearest, 1)
        seeds = [seed for seed in goal.seeds if seed.nearness >= least]
        counts = Counter((seed.nearness, seed.trial.command) for seed in seeds)
        equals = Counter(nearness for nearness, _ in counts)

        def weight(seed: _Seed) -> float:
            name = seed.trial.command
            wear = (1 + seed.uses) ** (0.25 if seed.nearness > 1 else 0.5) * (
                1 + self._seconds_spent[goal, name]
            ) ** 0.3
            return float((seed.score / wear) ** 2 / counts[seed.nearness, name] ** 0.7 / equals[seed.nearness] ** 0.8)

        weights = list(map(weight, seeds))
        # The best come first, and each that is known to reach the change is run as it is before it is varied.
        near = [each for each in goal.seeds if each.nearness >= 1]
        affordable = min((each.seconds for each in near), default=0) * (3 + goal.runs / 10)
        fresh = [each for each in near if not each.uses and each.seconds <= affordable]
        if fresh and (goal.runs < 4 or self._random.random() < 0.3):
            seed = max(fresh, key=weight)
        else:
            (seed,) = self._random.choices(seeds, weights)
        seed.uses += 1
        return seed

    def _step(self, goal: _Goal) -> Search[None]:
        seed, random = self._pick(goal), self._random
        goal.runs, goal.idle_runs = goal.runs + 1, goal.idle_runs + 1
        trial, command = seed.trial, self._commands[seed.trial.command]
        if seed.last and seed.last.status != 0 and not seed.last.reached and random.random() < 0.4:
            trial = self._mutator.repaired(command, seed.last)
        elif seed.last and random.random() < 0.25:
            trial = yield from self._after_another(seed, goal)
        elif seed.last:
            for _ in range(random.choice([1, 1, 1, 1, 2, 2])):
                trial = self._mutator.mutated(command, trial, seed.last, goal.focus)
        report = yield from self._compare(
            trial, is_forced=not seed.last and any(each[1] == FILE for each in goal.nearness)
        )
        self._seconds_spent[goal, trial.command] += report.seconds * (_COST_OF_A_HANG if report.status is None else 1)
        if not seed.last:
            seed.last, seed.score = report, self._score(goal, report) or seed.score / 3
            seed.nearness = self._nearness(goal, report)
        self._learn(report, goal, is_a_seed=trial is seed.trial)

    def _after_another(self, seed: _Seed, goal: _Goal) -> Search[Trial]:
        """The trial, after itself, a command of its family, or one that writes the same files."""
        trial, random, command = seed.trial, self._random, self._commands[seed.trial.command]
        if seed.last and seed.last.home and random.random() < 0.3:
            again = trial._replace(home=seed.last.home, edits=(), seed=trial.seed + 1)
            return again if random.random() < 0.5 else self._mutator.mutated(command, again, None, goal.focus)
        writing = [each.trial for each in self._corpus.entries if each.places and each.status == 0]
        writing = [each for each in writing if each.command in self._old_commands]
        files = self._corpus.written_by(trial) if random.random() < 0.3 else set()
        sharing = {each.trial.command for each in self._corpus.entries if any(path in files for path, _ in each.places)}
        related = [each for each in writing if (each.command in sharing if files else each.family == trial.family)]
        if not (others := related or writing):
            return trial
        by_name, records = {each.command: each for each in random.sample(others, len(others))}, self._corpus.records
        weights = [
            goal.focus.weight(name.rpartition(" ")[2]) / max(records[name].seconds / records[name].runs, 1) ** 2
            for name in by_name
        ]
        (other,) = random.choices(list(by_name.values()), weights)
        other_command = self._old_commands[other.command]
        other = self._mutator.moved(other_command, other._replace(home=trial.home, profile=trial.profile))
        if other_command.parameters and random.random() < 0.6:
            (parameter,) = random.choices(
                other_command.parameters, [goal.focus.weight(p.name) for p in other_command.parameters]
            )
            other = self._drawer.with_parameter(other, other_command, parameter, goal.focus.literals)
        # The two mostly matter to each other when they name the same thing.
        ours = {each.source: each.values for each in trial.arguments if ": " in each.source}
        arguments = (each._replace(values=ours.get(each.source, each.values)) for each in other.arguments)
        first: TrialResult = yield methodcaller(
            "explore", other._replace(arguments=tuple(arguments), seed=trial.seed + 2)
        )
        self._corpus.add(first)
        return self._mutator.following(command, trial, first) if first.home else trial

    def _nearness(self, goal: _Goal, report: TrialResult) -> float:
        ran = (near for function, near in goal.nearness.items() if function in report.functions)
        return 4 if self._matters(goal, report) else max(ran, default=0)

    def _matters(self, goal: _Goal, report: TrialResult) -> bool:
        # A run that meets no error is the best to start from, since a mutation then brings another error than before.
        rerouted = (each.users[0] for each in goal.changes.values() if each.is_rerouted or each.handles_an_error)
        is_reached = bool(report.reached & goal.changes.keys())
        # Until something has reached the change itself, that is what is sought.
        return is_reached or (
            goal.changes.keys() <= self.reached and any(each in report.functions for each in rerouted)
        )

    def _score(self, goal: _Goal, report: TrialResult) -> float:
        nearness = self._nearness(goal, report)
        reached = nearness > 1
        lines = sum(
            report.functions.get(each, 0).bit_count() for each, near in goal.nearness.items() if near == nearness
        )
        gaps = [self._gap(change, report) for change in goal.changes.values()]
        entry = CorpusEntry(report.trial, 0, report.status, report.effect.places, report.seconds)
        score = (4 if reached else nearness * (0.6 + lines / (lines + 20) + 2 / (1 + min(gaps) / 5))) * self._worth(
            goal, entry
        )
        if nearness == 1:
            score *= _depth([bool(report.functions.get(each, 0) & own) for each, own in self._branches(goal)])
        score *= 3 if reached and report.has_diverged else 1
        # A plain command line that changes much has the most to show.
        effect, trial = report.effect, report.trial
        score *= 1 + min(log2(1 + effect.added + effect.altered + effect.removed), 8) / 6
        score /= 1 + len(trial.edits) + 0.1 * len(trial.arguments)
        return score / (2 if report.trial.failed_call and not goal.focus.wants_errors else 1)

    def _gap(self, change: CodeChange, report: TrialResult) -> float:
        """How many lines before the change the run has turned away."""
        if not (outline := self._source.outlines.get(change.users[0])) or change.line < outline.start:
            return inf
        offset = change.line - outline.start
        before = report.functions.get(change.users[0], 0) & (2 << offset) - 1
        return offset + 1 - before.bit_length() if before else inf

    def _learn(self, report: TrialResult, own: _Goal | None = None, *, is_a_seed: bool = False) -> None:
        """A trial becomes a seed of each goal near which it has taken a new path, or has had a new effect."""
        for goal in self._goals:
            near = [
                (each, report.functions[each])
                for each, n in goal.nearness.items()
                if n >= 0.3 and each in report.functions
            ]
            news: set[object] = {(function, at) for function, lines in near for at in _bits(lines)}
            if self._matters(goal, report):
                news |= {
                    (report.trial.family, report.effect.places),
                    (report.trial.command, report.has_diverged, report.status),
                    *(each for each in near if goal.nearness[each[0]] == 1),
                }
            if news - goal.seen:
                goal.seen |= news
                goal.idle_runs //= 2
                if not (is_a_seed and goal is own):
                    goal.seeds.append(
                        _Seed(
                            report.trial,
                            self._score(goal, report),
                            self._nearness(goal, report),
                            report.seconds,
                            report,
                        )
                    )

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
        report: TrialResult = yield methodcaller("compare", trial, is_forced, is_new)
        self.reached |= report.reached
        if not is_new and not report.finding and not trial.failed_call:
            self._corpus.add(report)
        self._on_report(report)
        return report

    def _is_unknown_to_the_base(self, trial: Trial) -> bool:
        """It asks for a command, an option, a value or a setting that the commit has brought."""
        if not (old := self._old_commands.get(trial.command)):
            return True
        known = {each.name for each in old.parameters}
        homes = self._corpus.homes
        earlier = set(homes.load(trial.home).history) - set(homes.load(self._corpus.milestones[-1]).history)
        texts = [*trial.words(), *earlier, *(f"{each.key} {each.value}" for each in trial.edits)]
        words = {word for text in texts for word in (text, *re.findall(r"[\w-]+", text))}
        return any(each.parameter not in known for each in trial.arguments) or not words.isdisjoint(self._new_names)


def _depth(entered: list[bool]) -> float:
    """From 0.3 to 2.3, by the share of the blocks around a change that a run has entered."""
    return 0.3 + 2 * sum(entered) / len(entered) if entered else 1


def _all_in(changes: dict[int, CodeChange], files: set[str]) -> bool:
    return all(change.path in files for change in changes.values())


def _bits(number: int) -> Iterator[int]:
    return (at for at, bit in enumerate(f"{number:b}"[::-1]) if bit == "1")
