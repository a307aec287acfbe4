"""The changes of one function as a goal of the search: how near a trial comes to them, and which to vary next."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from math import log2
from random import Random
from typing import NamedTuple

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus, CorpusEntry
from harness.compare.coverage import FILE, MODULE, Function
from harness.compare.diff import CodeChange
from harness.compare.discovery import Commands, leaves
from harness.compare.drawing import Drawer
from harness.compare.focus import Focus
from harness.compare.source import SourceIndex, short_name
from harness.compare.statements import names_in
from harness.compare.trials import Trial, TrialResult
from harness.compare.vocabulary import stems
from harness.compare.yields import Yields

_CALLERS_DEPTH, _CALLERS_MAX = 3, 60
_AT_THE_CHANGE, _IN_THE_FUNCTION, _IN_A_CALLER = 4.0, 1.0, 0.3
"""How near a trial has come. Each further call between it and the function multiplies that by the last."""
_COST_OF_A_HANG, _RUNS_PER_COMMAND = 5, 8
_SLOW, _SLOW_SHARE = 4, 0.35


@dataclass
class Seed:
    trial: Trial
    score: float
    nearness: float
    seconds: float
    lines: int = 0
    """Those that it runs in the goal's function, counted from the start of that."""
    last: TrialResult | None = None
    uses: int = 0

    @property
    def is_in_the_function(self) -> bool:
        return self.nearness >= _IN_THE_FUNCTION


class Aim(NamedTuple):
    """What one turn of the search is to vary, and to what end."""

    seed: Seed
    focus: Focus
    sought: CodeChange | None
    """A change that nothing has reached."""
    is_slow: bool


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
        self.yields = Yields()
        self._slow_seconds = 0.0
        self._start = outline.start if (outline := source.outlines.get(self._users[0])) else 0
        self._focus_by_obstacle = dict[int, Focus]()
        self._seconds_by_command = defaultdict[str, float](float)

    def find_seeds(self, commands: Commands, drawer: Drawer) -> None:
        self.seeds = self._from_the_corpus(commands)
        names = leaves(commands)
        if not self.seeds and len(self._nearness) == len(self._users):
            # Code that nothing mentions is no part of any command, unless it is registered under that command's name.
            own = stems(" ".join(map(short_name, self._users)))
            names = [name for name in names if own >= stems(name.rpartition(" ")[2]) > frozenset()]
        if any(name not in (MODULE, FILE) for _, name in self._users):
            self.seeds += self._by_name([commands[name] for name in names], drawer)

    def _from_the_corpus(self, commands: Commands) -> list[Seed]:
        corpus, levels = self._corpus, defaultdict[float, int](int)
        for function, nearness in self._nearness.items():
            levels[nearness] |= corpus.paths_through(function)
        for change in self._changes.values():
            if change.lines and change.function != MODULE:
                levels[_AT_THE_CHANGE] |= corpus.paths_through(change.users[0], change.lines >> self._start)
        seeds = []
        for entry in corpus.entries:
            nearness = max((near for near, paths in levels.items() if entry.paths & paths), default=0)
            # A command that never ends takes a whole timeout, which only one that runs the function is worth.
            is_affordable = entry.status is not None or nearness >= _IN_THE_FUNCTION
            if nearness and entry.trial.command in commands and is_affordable:
                lines = corpus.lines_of(entry, self._users[0]) if nearness >= _IN_THE_FUNCTION else 0
                seeds.append(Seed(entry.trial, nearness * self._worth(entry), nearness, _cost(entry), lines))
        return seeds

    def _by_name(self, commands: list[Subcommand], drawer: Drawer) -> list[Seed]:
        """Commands that have not reached it, or have never been run, though their names say that they might."""
        callers, scores = self._stems_within(_IN_A_CALLER**2), {}
        for command in (each for each in commands if not self._corpus.records[each.name].is_hopeless):
            name = command.name
            last = stems(name.rpartition(" ")[2])
            is_untried = not self._corpus.of_command(name)
            hinted = bool(last) and last <= callers and is_untried
            scores[command] = (self._likeness(name) + 0.5 * hinted) * (2 if is_untried else 1)
        best = [each for each in sorted(scores, key=scores.__getitem__, reverse=True)[:8] if scores[each]]
        home = self._corpus.milestones[-1]
        return [Seed(drawer.trial(each, home), 0.25 * scores[each], 0, 1) for each in best]

    def pick(self) -> Aim:
        random = self._random
        unreached = [each for at, each in self._changes.items() if at not in self._reached and each.backward_slice]
        is_seeking = unreached and random.random() < (0.85 if len(unreached) == len(self._changes) else 0.5)
        sought, seeds = random.choice(unreached) if is_seeking else None, self.seeds
        if furthest := max(self._progress(sought, seed.lines) for seed in seeds):
            seeds = [seed for seed in seeds if self._progress(sought, seed.lines) == furthest]
        # Seeds that are much slower than the nearest get only a share of the time.
        nearest = max(seed.nearness for seed in seeds)
        slow = _SLOW * min(seed.seconds for seed in seeds if seed.nearness == nearest)
        if self._slow_seconds + slow > _SLOW_SHARE * sum(self._seconds_by_command.values()):
            seeds = [seed for seed in seeds if seed.seconds <= slow]
        seed = self._one_of(seeds)
        seed.uses += 1
        self.runs, self.idle_runs = self.runs + 1, self.idle_runs + 1
        return Aim(seed, self._focus_for(sought, seed), sought, seed.seconds > slow)

    def _one_of(self, seeds: list[Seed]) -> Seed:
        """The seeds of a command share its turns, as do equally near commands, or many would crowd out few."""
        random, nearest = self._random, min(max(seed.nearness for seed in seeds), _IN_THE_FUNCTION)
        # The far seeds are many and cheap, so they are left out of most draws.
        least = 0 if random.random() < (0.1 if nearest == _IN_THE_FUNCTION else 0.4) else nearest
        working = [seed for seed in seeds if self.is_working_at_a_change(seed)]
        seeds = working if working and random.random() < 0.6 else [seed for seed in seeds if seed.nearness >= least]
        # Only as many commands take part as there are turns for, or none would get beyond its first few.
        ranked = dict.fromkeys(seed.trial.command for seed in sorted(seeds, key=lambda each: -each.score))
        if random.random() < 0.85:
            best = set(list(ranked)[: 2 + self.runs // _RUNS_PER_COMMAND])
            seeds = [seed for seed in seeds if seed.trial.command in best]
        counts = Counter((seed.nearness, seed.trial.command) for seed in seeds)
        equals = Counter(nearness for nearness, _ in counts)

        def weight(seed: Seed) -> float:
            name = seed.trial.command
            wear = (1 + seed.uses) ** (0.25 if seed.nearness == _AT_THE_CHANGE else 0.5)
            wear *= (1 + self._seconds_by_command[name]) ** 0.5
            return float((seed.score / wear) ** 2 / counts[seed.nearness, name] ** 0.7 / equals[seed.nearness] ** 0.8)

        # The best come first, and each that is known to reach the change is run as it is before it is varied.
        fresh = [each for each in seeds if each.is_in_the_function and not each.uses]
        if fresh and (self.runs < 4 or random.random() < 0.2):
            return max(fresh, key=weight)
        return random.choices(seeds, list(map(weight, seeds)))[0]

    def _focus_for(self, sought: CodeChange | None, seed: Seed) -> Focus:
        """Until a change is reached, what matters most is the condition at which the seed turns away."""
        backward_slice = sought.backward_slice if sought else None
        if not backward_slice or not (obstacle := backward_slice.obstacle(seed.lines << self._start)):
            return self.focus
        if obstacle.first not in self._focus_by_obstacle:
            names = names_in([obstacle])
            self._focus_by_obstacle[obstacle.first] = self.focus.on(names, backward_slice.sources(obstacle, names))
        return self._focus_by_obstacle[obstacle.first]

    def charge(self, aim: Aim, report: TrialResult) -> None:
        """Notes what a turn has cost and yielded. A seed's first run also corrects what was guessed about it."""
        seed, lines = aim.seed, self._lines_of(report)
        cost = _cost(report)
        self._seconds_by_command[report.trial.command] += cost
        self._slow_seconds += cost * aim.is_slow
        if not seed.last:
            seed.last, seed.score = report, self._score(report) or seed.score / 3
            seed.nearness, seed.lines = self._nearness_of(report), lines
            return
        is_as_far = self._progress(aim.sought, lines) >= self._progress(aim.sought, seed.lines)
        has_stopped_working = seed.last.effect.places and not report.effect.places
        kept = (is_as_far and self._nearness_of(report) >= seed.nearness) * (0.5 if has_stopped_working else 1)
        if aim.sought and lines == seed.lines and report.output == seed.last.output:
            kept *= 0.3  # What has no influence at all will not get it past the obstacle.
        self.yields.learn(seed.last.trial, report.trial, kept)

    def is_working_at_a_change(self, seed: Seed) -> bool:
        return seed.nearness == _AT_THE_CHANGE and (not seed.last or (seed.last.status == 0 and bool(seed.last.home)))

    def _lines_of(self, report: TrialResult) -> int:
        return report.functions.get(self._users[0], 0)

    def _progress(self, sought: CodeChange | None, lines: int) -> int:
        return sought.backward_slice.progress(lines << self._start) if sought and sought.backward_slice else 0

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
                self.seeds.append(Seed(report.trial, score, nearness, _cost(report), self._lines_of(report), report))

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
            score *= 0.6 + lines / (lines + 20)
        # A plain command line that changes much has the most to show.
        score *= 1 + min(log2(1 + effect.added + effect.altered + effect.removed), 8) / 6 * (report.status == 0)
        score /= 1 + min(len(trial.edits), 2) + 0.1 * len(trial.arguments)
        return score / (2 if trial.failed_call and not self.focus.wants_errors else 1)

    def _worth(self, entry: CorpusEntry) -> float:
        named = 1 + 2 * self._likeness(entry.trial.command)
        # After an edit, a command may write only to set a damaged file aside.
        usual = [each.places for each in self._corpus.of_command(entry.trial.command) if not each.trial.edits]
        is_usual = not entry.trial.edits or any(entry.places & each for each in usual)
        has_worked = entry.status == 0 and entry.places and is_usual
        is_fullest = entry.trial.home == self._corpus.milestones[-1]
        return (3 if has_worked else 1) * named * (1.5 if is_fullest else 1) / max(_cost(entry), 0.5)

    def _likeness(self, command: str) -> float:
        """How much of the command's name is in the names of the changed function and of its file."""
        words = stems(command.rpartition(": ")[2])
        return len(words & self._stems_within(_IN_THE_FUNCTION)) ** 2 / max(len(words), 1)

    def _stems_within(self, nearness: float) -> frozenset[str]:
        return stems(" ".join(" ".join(each) for each, near in self._nearness.items() if near >= nearness))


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
    sources = {name for change in changes for name in change.sources}
    literals = [each for outline in outlines for each in outline.literals if not each.startswith("-")]
    close = [change.surroundings for change in changes if change.surroundings]
    nearby = [each for outline in close for each in outline.literals if not each.startswith("-")]
    literals = [*random.sample(literals, min(len(literals), max(len(nearby), 8))), *nearby * 2]
    # What it calls may wait for a variable, whose name may be in a table at the top of its file.
    called = {each for function in users for each in source.with_callees(function, 2) if function[1] != MODULE}
    tops = {(path, MODULE) for path, _ in users} & source.outlines.keys()
    own = [*(keys for each in (*outlines, *around) for keys in each.keys), *next(iter(changes)).old_keys]
    helpers = {
        (short_name(callee), each)
        for function in users[:1]
        for callee in source.with_callees(function, 1) - {function}
        for each in source.with_callees(callee, 1)
    }
    return Focus(
        keys=[
            *(("", keys) for keys in own),
            *((name, keys) for name, each in sorted(helpers) for keys in source.outlines[each].keys),
        ],
        differing={name for change in changes for name in change.differing},
        near=near | {short_name(each) for each in users[:1]},
        sources=sources,
        mentions={name for each in (*close, *outlines, *around) for name in (*each.mentions, *each.sql_names)},
        literals=[*literals, *[each for each in literals if each in near or each in sources] * 3],
        further=sorted({each for function in called | tops for each in source.outlines[function].literals}),
        wants_errors=any(change.handles_an_error for change in changes),
    )


def _cost(run: CorpusEntry | TrialResult) -> float:
    return run.seconds * (_COST_OF_A_HANG if run.status is None else 1)


def _bits(number: int) -> Iterator[int]:
    return (at for at, bit in enumerate(f"{number:b}"[::-1]) if bit == "1")
