"""The changes of one function as a goal of the search: which trial to vary next, and to what end."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import NamedTuple

from harness.compare.bystanders import Bystanders
from harness.compare.call_sites import call_sites
from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.coverage import FILE, MODULE, Function
from harness.compare.diff import CodeChange
from harness.compare.discovery import Commands
from harness.compare.drawing import Drawer, action_of
from harness.compare.focus import Focus, focus_on
from harness.compare.nearness import AT_THE_CHANGE, IN_A_CALLER, IN_THE_FUNCTION, Nearness, cost_of
from harness.compare.seeds import Seed, SeedFinder
from harness.compare.source import SourceIndex, short_name
from harness.compare.spelling import prose_in
from harness.compare.statements import names_in
from harness.compare.trials import Trial, TrialResult
from harness.compare.yields import Yields

_SLOW, _SLOW_SHARE = 4, 0.35
_RUNS_PER_ACTION = 8
_RUNS_BEFORE_PROSE, _FAMILIES_WITH_PROSE_MAX = 4, 6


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
        commands: Commands,
        drawer: Drawer,
    ) -> None:
        """`reached` has the numbers of the changes that any trial has reached, and grows as the search goes on."""
        self._changes, self._reached = changes, reached
        self._source, self._commands, self._random = source, commands, drawer.random
        self._users = next(iter(changes.values())).users
        self._nearness = Nearness(changes, reached, corpus, source)
        self._functions = self._nearness.by_function
        callers = [each for each, near in self._functions.items() if near == IN_A_CALLER]
        self.focus = focus_on(changes.values(), self._users, callers, source, self._random)
        self.may_write = any(change.may_write for change in changes.values())
        self.is_only_run_on_import = all(name == MODULE for _, name in self._functions)
        self.is_a_data_file = any(name == FILE for _, name in self._functions)
        self.seeds = SeedFinder(changes.values(), self._nearness, corpus, source, commands).seeds(drawer)
        self.bystanders, self._seen = Bystanders(self._users, corpus, commands), set[object]()
        self.runs = self.idle_runs = 0
        self.yields = Yields()
        self._slow_seconds, self._families_with_prose = 0.0, set[str]()
        self._start = outline.start if (outline := source.outlines.get(self._users[0])) else 0
        self._focus_by_obstacle = dict[tuple[Function, int], Focus]()
        self._seconds_by_action = defaultdict[str, float](float)

    def take_one_with_prose(self) -> Trial | None:
        """Once the change is reached, a seed of each family that takes prose there, whatever its rank.

        A driver's come first, since what a user says to an agent goes to more places than a command's argument.
        """
        is_due = self.runs >= _RUNS_BEFORE_PROSE + len(self._families_with_prose)
        if not is_due or len(self._families_with_prose) >= _FAMILIES_WITH_PROSE_MAX:
            return None
        seeds = [
            seed
            for seed in self.seeds
            if self.is_working_at_a_change(seed)
            and seed.trial.family not in self._families_with_prose
            and prose_in(seed.trial)
        ]
        if not seeds:
            return None
        trial = max(seeds, key=lambda each: (bool(each.trial.driver), each.score)).trial
        self._families_with_prose.add(trial.family)
        return trial

    def pick(self) -> Aim:
        random = self._random
        unreached = [each for at, each in self._changes.items() if at not in self._reached and each.backward_slice]
        is_seeking = unreached and random.random() < (0.85 if len(unreached) == len(self._changes) else 0.5)
        sought = random.choice(unreached) if is_seeking else None
        # One whose first run is still under way can be neither varied nor run again.
        ready = (seed for seed in self.seeds if seed.last or not seed.uses)
        seeds = [seed for seed in ready if not seed.is_a_wrong_guess] or self.seeds
        if furthest := max(self._progress(sought, seed.lines) for seed in seeds):
            seeds = [seed for seed in seeds if self._progress(sought, seed.lines) == furthest]
        # Seeds that are much slower than the best get only a share of the time. The quickest may just give up at once.
        slow = _SLOW * max(seeds, key=lambda each: (each.nearness, each.score)).seconds
        if self._slow_seconds + slow > _SLOW_SHARE * sum(self._seconds_by_action.values()):
            seeds = [seed for seed in seeds if seed.seconds <= slow]
        seed = self._one_of(seeds)
        seed.uses += 1
        self.runs, self.idle_runs = self.runs + 1, self.idle_runs + 1
        return Aim(seed, self._focus_for(sought, seed), sought, seed.seconds > slow)

    def _one_of(self, seeds: list[Seed]) -> Seed:
        """The seeds of an action share its turns, as do actions with one path, or many would crowd out few."""
        random, nearest = self._random, min(max(seed.nearness for seed in seeds), IN_THE_FUNCTION)
        # The far seeds are many and cheap, so they are left out of most draws.
        least = 0 if random.random() < (0.1 if nearest == IN_THE_FUNCTION else 0.4) else nearest
        guesses = [seed for seed in seeds if not seed.nearness and not seed.uses]
        if guesses and nearest < IN_THE_FUNCTION and self.runs in (0, 2):
            return max(guesses, key=lambda each: each.score)  # A caller that most commands run says less than a name.
        working = [seed for seed in seeds if self.is_working_at_a_change(seed)]
        seeds = working if working and random.random() < 0.6 else [seed for seed in seeds if seed.nearness >= least]
        # Only as many actions take part as there are turns for, or none would get beyond its first few.
        ranked = _ranked(seeds)
        if random.random() < 0.85:
            best = set(ranked[: 2 + self.runs // _RUNS_PER_ACTION])
            seeds = [seed for seed in seeds if seed.action in best]
        counts = Counter((seed.path, seed.action) for seed in seeds)
        equals = Counter(path for path, _ in counts)
        begun = {seed.action for seed in seeds if seed.last and not seed.is_in_the_function}

        def weight(seed: Seed) -> float:
            name = seed.action
            wear = (1 + seed.uses) ** (0.25 if seed.nearness == AT_THE_CHANGE else 0.5)
            wear *= (1 + self._seconds_by_action[name]) ** 0.5
            wear *= 3 if name in begun and not seed.last else 1  # It would most likely turn away where the other has.
            return float((seed.score / wear) ** 2 / counts[seed.path, name] ** 0.7 / equals[seed.path] ** 0.8)

        # The best come first, and each that is known to reach the change is run as it is before it is varied.
        fresh = [each for each in seeds if each.is_in_the_function and not each.uses]
        if fresh and (self.runs < 4 or random.random() < 0.2):
            return max(fresh, key=weight)
        return random.choices(seeds, list(map(weight, seeds)))[0]

    def _focus_for(self, sought: CodeChange | None, seed: Seed) -> Focus:
        """Until a change is reached, what matters most is the condition at which the seed turns away."""
        if seed.last and 0 < seed.nearness < IN_THE_FUNCTION:
            return self._focus_in_a_caller(seed.last)
        backward_slice = sought.backward_slice if sought else None
        if not backward_slice or not (obstacle := backward_slice.obstacle(seed.lines << self._start)):
            return self.focus
        if (key := (self._users[0], obstacle.first)) not in self._focus_by_obstacle:
            names = names_in([obstacle])
            self._focus_by_obstacle[key] = self.focus.on(names, backward_slice.sources(obstacle, names))
        return self._focus_by_obstacle[key]

    def _focus_in_a_caller(self, last: TrialResult) -> Focus:
        caller = max((each for each in self._functions if each in last.functions), key=self._functions.__getitem__)
        name, summary = short_name(self._nearness.callees[caller]), self._source.outlines[caller]
        lines, sites = last.functions[caller] << summary.start, call_sites(self._source.tree, caller, name)
        site = min(sites, key=lambda each: each.statement.first - each.backward_slice.progress(lines), default=None)
        if not site or not (obstacle := site.backward_slice.obstacle(lines)):
            return self.focus
        if (key := (caller, obstacle.first)) not in self._focus_by_obstacle:
            names = names_in([obstacle]) | {name, short_name(self._users[0])}
            focus = replace(
                self.focus.with_lookups_of(caller, self._source),
                literals=[*self.focus.literals, *summary.literals],
                wants_errors=site.statement.handles_an_error,
            )
            self._focus_by_obstacle[key] = focus.on(names, site.backward_slice.sources(obstacle, names))
        return self._focus_by_obstacle[key]

    def charge(self, aim: Aim, report: TrialResult) -> None:
        """Notes what a turn has cost and yielded. A seed's first run also corrects what was guessed about it."""
        seed, lines = aim.seed, self._lines_of(report)
        cost = cost_of(report)
        self._seconds_by_action[seed.action] += cost
        self._slow_seconds += cost * aim.is_slow
        if not seed.last:
            seed.last, seed.score = report, self._nearness.score(report) or seed.score / 3
            seed.nearness, seed.lines = self._nearness.of(report), lines
            return
        is_as_far = self._progress(aim.sought, lines) >= self._progress(aim.sought, seed.lines)
        has_stopped_working = seed.last.effect.places and not report.effect.places
        kept = (is_as_far and self._nearness.of(report) >= seed.nearness) * (0.5 if has_stopped_working else 1)
        if aim.sought and lines == seed.lines and report.output == seed.last.output:
            kept *= 0.3  # What has no influence at all will not get it past the obstacle.
        self.yields.learn(seed.last.trial, report.trial, kept)

    def siblings(self, trial: Trial) -> list[Subcommand]:
        """The commands of its family that take its arguments and come near the goal, though maybe not as near."""
        given = {each.parameter for each in trial.arguments if each.values}
        near = (seed.trial for seed in self.seeds if seed.nearness >= IN_A_CALLER)
        names = {each.command for each in near if each.family == trial.family} - {trial.command}
        commands = (self._commands[name] for name in sorted(names) if given and not trial.driver)
        return [each for each in commands if given <= {parameter.name for parameter in each.parameters}]

    def is_working_at_a_change(self, seed: Seed) -> bool:
        return seed.nearness == AT_THE_CHANGE and (not seed.last or (seed.last.status == 0 and bool(seed.last.home)))

    def _lines_of(self, report: TrialResult) -> int:
        return report.functions.get(self._users[0], 0)

    def _progress(self, sought: CodeChange | None, lines: int) -> int:
        return sought.backward_slice.progress(lines << self._start) if sought and sought.backward_slice else 0

    def learn(self, report: TrialResult, *, is_a_seed: bool = False) -> None:
        """A trial becomes a seed if it has taken a new path near the goal, or has had a new effect."""
        ran = [(each, report.functions[each]) for each in self._functions if each in report.functions]
        least = min(max((seed.nearness for seed in self.seeds), default=0), IN_A_CALLER)
        near = [(function, lines) for function, lines in ran if self._functions[function] >= least]
        news: set[object] = {(function, at) for function, lines in near for at in _bits(lines)}
        if self._nearness.matters(report):
            news |= {
                (report.trial.family, report.effect.places),
                (report.trial.command, report.has_diverged, report.status),
                (report.trial.command, frozenset(op for op, _ in report.calls)),
                *(each for each in near if self._functions[each[0]] == IN_THE_FUNCTION),
            }
        if news - self._seen:
            self._seen |= news
            self.idle_runs //= 2
            if not is_a_seed:
                trial, score, nearness = report.trial, self._nearness.score(report), self._nearness.of(report)
                cost, lines = cost_of(report), self._lines_of(report)
                action = action_of(trial, self._commands[trial.command])
                self.seeds.append(Seed(trial, action, score, nearness, cost, lines, report))


def _ranked(seeds: list[Seed]) -> list[str]:
    """Their actions, best first. One that takes a path of its own moves ahead of the many that share one."""
    actions, scores = defaultdict[object, set[str]](set), dict[str, float]()
    for seed in sorted(seeds, key=lambda each: -each.score):
        actions[seed.path].add(seed.action)
        scores[seed.action] = max(scores.get(seed.action, 0), seed.score / len(actions[seed.path]) ** 0.5)
    return sorted(scores, key=lambda each: -scores[each])


def _bits(number: int) -> Iterator[int]:
    return (at for at, bit in enumerate(f"{number:b}"[::-1]) if bit == "1")
