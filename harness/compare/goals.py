"""The changes of one function as a goal of the search: how near a trial comes to them, and which to vary next."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import inf, log2
from random import Random

from harness.compare.corpus import Corpus, CorpusEntry
from harness.compare.coverage import FILE, MODULE, Function
from harness.compare.diff import CodeChange
from harness.compare.discovery import Commands, leaves
from harness.compare.drawing import Drawer
from harness.compare.focus import Focus
from harness.compare.source import SourceIndex, short_name
from harness.compare.trials import Trial, TrialResult
from harness.compare.vocabulary import stems

_CALLERS_DEPTH, _CALLERS_MAX = 3, 60
_AT_THE_CHANGE, _IN_THE_FUNCTION, _IN_A_CALLER = 4.0, 1.0, 0.3
"""How near a trial has come. Each further call between it and the function multiplies that by the last."""
_COST_OF_A_HANG = 5


@dataclass
class Seed:
    trial: Trial
    score: float
    nearness: float
    seconds: float
    last: TrialResult | None = None
    uses: int = 0


class Goal:
    def __init__(
        self,
        changes: dict[int, CodeChange],
        reached: Collection[int],
        corpus: Corpus,
        source: SourceIndex,
        random: Random,
    ) -> None:
        """`reached` has the numbers of the changes that any trial has reached, and grows as the search goes on."""
        self._changes, self._reached = changes, reached
        self._corpus, self._source, self._random = corpus, source, random
        self._users = next(iter(changes.values())).users
        self._nearness = _with_callers(self._users, source)
        callers = [each for each, near in self._nearness.items() if near == _IN_A_CALLER]
        self.focus = _focus(changes.values(), self._users, callers, source, random)
        self.may_write = any(change.may_write for change in changes.values())
        self.is_only_run_on_import = all(name == MODULE for _, name in self._nearness)
        self.is_a_data_file = any(name == FILE for _, name in self._nearness)
        self.seeds, self._seen = list[Seed](), set[object]()
        self.runs = self.idle_runs = 0
        self._seconds_by_command = defaultdict[str, float](float)

    def find_seeds(self, commands: Commands, drawer: Drawer) -> None:
        self.seeds = self._from_the_corpus(commands)
        # New code that nothing mentions is no part of any command.
        is_used = self.seeds or len(self._nearness) > len(self._users)
        if is_used and any(name not in (MODULE, FILE) for _, name in self._users):
            self.seeds += self._by_name(commands, drawer)

    def _from_the_corpus(self, commands: Commands) -> list[Seed]:
        corpus, levels = self._corpus, defaultdict[float, int](int)
        for function, nearness in self._nearness.items():
            levels[nearness] |= corpus.paths_through(function)
        for change in self._changes.values():
            if (outline := self._source.outlines.get(change.users[0])) and change.lines and change.function != MODULE:
                levels[_AT_THE_CHANGE] |= corpus.paths_through(change.users[0], change.lines >> outline.start)
        seeds, branches = [], [corpus.paths_through(*each) for each in self._branches()]
        for entry in corpus.entries:
            nearness = max((near for near, paths in levels.items() if entry.paths & paths), default=0)
            # A command that never ends takes a whole timeout, which only one that runs the function is worth.
            is_affordable = entry.status is not None or nearness >= _IN_THE_FUNCTION
            if nearness and entry.trial.command in commands and is_affordable:
                depth = _depth([bool(entry.paths & paths) for paths in branches]) if nearness == _IN_THE_FUNCTION else 1
                seeds.append(Seed(entry.trial, nearness * depth * self._worth(entry), nearness, entry.seconds))
        return seeds

    def _by_name(self, commands: Commands, drawer: Drawer) -> list[Seed]:
        """Commands that have not reached it, or have never been run, though their names say that they might."""
        callers, scores = self._stems_within(_IN_A_CALLER**2), {}
        for name in (each for each in leaves(commands) if not self._corpus.records[each].is_hopeless):
            last = stems(name.rpartition(" ")[2])
            is_untried = not self._corpus.of_command(name)
            hinted = bool(last) and last <= callers and is_untried
            scores[name] = (self._likeness(name) + 0.5 * hinted) * (2 if is_untried else 1)
        best = [name for name in sorted(scores, key=scores.__getitem__, reverse=True)[:8] if scores[name]]
        home = self._corpus.milestones[-1]
        return [Seed(drawer.trial(commands[name], home), 0.25 * scores[name], 0, 1) for name in best]

    def pick(self) -> Seed:
        """The seeds of a command share its turns, as do equally near commands, or many would crowd out few."""
        # The far seeds are many and cheap, so they are left out of most draws.
        random, nearest = self._random, min(max(seed.nearness for seed in self.seeds), _IN_THE_FUNCTION)
        least = 0 if random.random() < (0.1 if nearest == _IN_THE_FUNCTION else 0.4) else nearest
        seeds = [seed for seed in self.seeds if seed.nearness >= least]
        counts = Counter((seed.nearness, seed.trial.command) for seed in seeds)
        equals = Counter(nearness for nearness, _ in counts)

        def weight(seed: Seed) -> float:
            name = seed.trial.command
            wear = (1 + seed.uses) ** (0.25 if seed.nearness == _AT_THE_CHANGE else 0.5)
            wear *= (1 + self._seconds_by_command[name]) ** 0.3
            return float((seed.score / wear) ** 2 / counts[seed.nearness, name] ** 0.7 / equals[seed.nearness] ** 0.8)

        # The best come first, and each that is known to reach the change is run as it is before it is varied.
        near = [each for each in self.seeds if each.nearness >= _IN_THE_FUNCTION]
        affordable = min((each.seconds for each in near), default=0) * (3 + self.runs / 10)
        fresh = [each for each in near if not each.uses and each.seconds <= affordable]
        if fresh and (self.runs < 4 or random.random() < 0.3):
            seed = max(fresh, key=weight)
        else:
            (seed,) = random.choices(seeds, list(map(weight, seeds)))
        seed.uses += 1
        self.runs, self.idle_runs = self.runs + 1, self.idle_runs + 1
        return seed

    def charge(self, seed: Seed, report: TrialResult) -> None:
        """Notes what a turn of the seed has cost. A seed's first run also corrects what was guessed about it."""
        cost = report.seconds * (_COST_OF_A_HANG if report.status is None else 1)
        self._seconds_by_command[report.trial.command] += cost
        if not seed.last:
            seed.last, seed.score = report, self._score(report) or seed.score / 3
            seed.nearness = self._nearness_of(report)

    def learn(self, report: TrialResult, *, is_a_seed: bool = False) -> None:
        """A trial becomes a seed if it has taken a new path near the goal, or has had a new effect."""
        ran = [(each, report.functions[each]) for each in self._nearness if each in report.functions]
        near = [(function, lines) for function, lines in ran if self._nearness[function] >= _IN_A_CALLER]
        news: set[object] = {(function, at) for function, lines in near for at in _bits(lines)}
        if self._matters(report):
            news |= {
                (report.trial.family, report.effect.places),
                (report.trial.command, report.has_diverged, report.status),
                *(each for each in near if self._nearness[each[0]] == _IN_THE_FUNCTION),
            }
        if news - self._seen:
            self._seen |= news
            self.idle_runs //= 2
            if not is_a_seed:
                score, nearness = self._score(report), self._nearness_of(report)
                self.seeds.append(Seed(report.trial, score, nearness, report.seconds, report))

    def _nearness_of(self, report: TrialResult) -> float:
        ran = (near for function, near in self._nearness.items() if function in report.functions)
        return _AT_THE_CHANGE if self._matters(report) else max(ran, default=0)

    def _matters(self, report: TrialResult) -> bool:
        if report.reached & self._changes.keys():
            return True
        # A run that meets no error is the best to start from, since a mutation then brings another error than before.
        rerouted = (each.users[0] for each in self._changes.values() if each.is_rerouted or each.handles_an_error)
        # Until something has reached the change itself, that is what is sought.
        is_all_reached = all(number in self._reached for number in self._changes)
        return is_all_reached and any(each in report.functions for each in rerouted)

    def _score(self, report: TrialResult) -> float:
        nearness, effect, trial = self._nearness_of(report), report.effect, report.trial
        score = nearness * self._worth(CorpusEntry(trial, 0, report.status, effect.places, report.seconds))
        if nearness == _AT_THE_CHANGE:
            score *= 3 if report.has_diverged else 1
        else:
            nearest = (each for each, near in self._nearness.items() if near == nearness)
            lines = sum(report.functions.get(each, 0).bit_count() for each in nearest)
            gap = min(self._gap(change, report) for change in self._changes.values())
            score *= 0.6 + lines / (lines + 20) + 2 / (1 + gap / 5)
        if nearness == _IN_THE_FUNCTION:
            score *= _depth([bool(report.functions.get(each, 0) & own) for each, own in self._branches()])
        # A plain command line that changes much has the most to show.
        score *= 1 + min(log2(1 + effect.added + effect.altered + effect.removed), 8) / 6
        score /= 1 + len(trial.edits) + 0.1 * len(trial.arguments)
        return score / (2 if trial.failed_call and not self.focus.wants_errors else 1)

    def _worth(self, entry: CorpusEntry) -> float:
        named = 1 + 2 * self._likeness(entry.trial.command)
        # After an edit, a command may write only to set a damaged file aside.
        usual = [each.places for each in self._corpus.of_command(entry.trial.command) if not each.trial.edits]
        has_worked = entry.places and (not entry.trial.edits or any(entry.places & each for each in usual))
        is_fullest = entry.trial.home == self._corpus.milestones[-1]
        return (3 if has_worked else 1) * named * (1.5 if is_fullest else 1) / max(entry.seconds, 0.5)

    def _likeness(self, command: str) -> float:
        """How much of the command's name is in the names of the changed function and of its file."""
        words = stems(command.rpartition(": ")[2])
        return len(words & self._stems_within(_IN_THE_FUNCTION)) ** 2 / max(len(words), 1)

    def _stems_within(self, nearness: float) -> frozenset[str]:
        return stems(" ".join(" ".join(each) for each, near in self._nearness.items() if near >= nearness))

    def _branches(self) -> list[tuple[Function, int]]:
        """The blocks around the first change that nothing has reached, as lines of its function."""
        change = next((each for number, each in self._changes.items() if number not in self._reached), None)
        if not change or change.function == MODULE or not (outline := self._source.outlines.get(change.users[0])):
            return []
        return [(change.users[0], lines >> outline.start) for lines in change.branches]

    def _gap(self, change: CodeChange, report: TrialResult) -> float:
        """How many lines before the change the run has turned away."""
        if not (outline := self._source.outlines.get(change.users[0])) or change.line < outline.start:
            return inf
        offset = change.line - outline.start
        before = report.functions.get(change.users[0], 0) & (2 << offset) - 1
        return offset + 1 - before.bit_length() if before else inf


def _with_callers(users: tuple[Function, ...], source: SourceIndex) -> dict[Function, float]:
    """Gives the nearness of these functions, and of those that call them."""
    nearness, layer = dict.fromkeys(users, _IN_THE_FUNCTION), list(users)
    for depth in range(1, _CALLERS_DEPTH + 1):
        callers = (each for function in layer if function[1] not in (MODULE, FILE) for each in source.callers(function))
        layer = [each for each in dict.fromkeys(callers) if each not in nearness and each[1] != MODULE][:_CALLERS_MAX]
        nearness |= dict.fromkeys(layer, _IN_A_CALLER**depth)
    return nearness


def _focus(
    changes: Collection[CodeChange],
    users: tuple[Function, ...],
    callers: list[Function],
    source: SourceIndex,
    random: Random,
) -> Focus:
    outlines = [source.outlines[each] for each in users if each in source.outlines and each[1] != MODULE]
    around = [source.outlines[each] for each in callers[:4]]
    near = {name for change in changes for name in change.mentions}
    literals = [each for outline in outlines for each in outline.literals if not each.startswith("-")]
    close = [change.surroundings for change in changes if change.surroundings]
    nearby = [each for outline in close for each in outline.literals if not each.startswith("-")]
    literals = [*random.sample(literals, min(len(literals), max(len(nearby), 8))), *nearby * 2]
    # What it calls may wait for a variable, whose name may be in a table at the top of its file.
    called = {each for function in users for each in source.with_callees(function, 2) if function[1] != MODULE}
    tops = {(path, MODULE) for path, _ in users} & source.outlines.keys()
    return Focus(
        differing={name for change in changes for name in change.differing},
        near=near | {short_name(each) for each in users[:1]},
        mentions={name for each in (*close, *outlines, *around) for name in (*each.mentions, *each.sql_names)},
        literals=[*literals, *(each for each in literals if each in near for _ in range(3))],
        further=sorted({each for function in called | tops for each in source.outlines[function].literals}),
        wants_errors=any(change.handles_an_error for change in changes),
    )


def _depth(entered: list[bool]) -> float:
    """From 0.3 to 2.3, by the share of the blocks around a change that a run has entered."""
    return 0.3 + 2 * sum(entered) / len(entered) if entered else 1


def _bits(number: int) -> Iterator[int]:
    return (at for at, bit in enumerate(f"{number:b}"[::-1]) if bit == "1")
