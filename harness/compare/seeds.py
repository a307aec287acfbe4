"""The trials from which the search for a change starts."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from harness.compare.commands import Parameter, Subcommand
from harness.compare.corpus import Corpus
from harness.compare.coverage import FILE, MODULE
from harness.compare.diff import CodeChange
from harness.compare.discovery import Commands, leaves
from harness.compare.drawing import Drawer, action_of, actions_of
from harness.compare.nearness import AT_THE_CHANGE, IN_A_CALLER, IN_THE_FUNCTION, Nearness, cost_of
from harness.compare.source import SourceIndex, short_name
from harness.compare.trials import Trial, TrialResult
from harness.compare.vocabulary import stems

_GUESSES_MAX, _TRIES_OF_A_GUESS = 12, 4


@dataclass
class Seed:
    trial: Trial
    action: str
    """Its command, with any value that works as a subcommand."""
    score: float
    nearness: float
    seconds: float
    lines: int = 0
    """Those that it runs in the goal's function, counted from the start of that."""
    last: TrialResult | None = None
    uses: int = 0

    @property
    def is_a_wrong_guess(self) -> bool:
        return bool(self.last and not self.nearness and self.uses >= (_TRIES_OF_A_GUESS if self.last.status else 1))

    @property
    def path(self) -> tuple[float, int]:
        return self.nearness, self.lines

    @property
    def is_in_the_function(self) -> bool:
        return self.nearness >= IN_THE_FUNCTION


class SeedFinder:
    """For the changes of one function."""

    def __init__(
        self,
        changes: Collection[CodeChange],
        nearness: Nearness,
        corpus: Corpus,
        source: SourceIndex,
        commands: Commands,
    ) -> None:
        self._changes, self._users = changes, next(iter(changes)).users
        self._nearness, self._functions = nearness, nearness.by_function
        self._corpus, self._source, self._commands = corpus, source, commands

    def seeds(self, drawer: Drawer) -> list[Seed]:
        seeds = self._from_the_corpus()
        names = leaves(self._commands)
        if not seeds and len(self._functions) == len(self._users):
            # Code that nothing mentions is no part of any command, unless it is registered under that command's name.
            own = stems(" ".join(map(short_name, self._users)))
            names = [name for name in names if own >= stems(name.rpartition(" ")[2]) > frozenset()]
        if any(name not in (MODULE, FILE) for _, name in self._users):
            seeds += self._by_name([self._commands[name] for name in names], drawer)
        return seeds

    def _from_the_corpus(self) -> list[Seed]:
        corpus, levels = self._corpus, defaultdict[float, int](int)
        for function, nearness in self._functions.items():
            levels[nearness] |= corpus.paths_through(function)
        for change in self._changes:
            for user in (each for each in change.users if change.lines and each[1] != MODULE):
                start = self._source.outlines[user].start
                levels[AT_THE_CHANGE] |= corpus.paths_through(user, change.lines >> start)
        seeds = []
        for entry in corpus.entries:
            nearness = max((near for near, paths in levels.items() if entry.paths & paths), default=0)
            # A command that never ends takes a whole timeout, which only one that runs the function is worth.
            is_affordable = entry.status is not None or nearness >= IN_THE_FUNCTION
            if nearness and entry.trial.command in self._commands and is_affordable:
                lines = corpus.lines_of(entry, self._users[0]) if nearness >= IN_THE_FUNCTION else 0
                score = nearness * self._nearness.worth(entry) / (1 + min(len(entry.trial.edits), 2))
                action = action_of(entry.trial, self._commands[entry.trial.command])
                seeds.append(Seed(entry.trial, action, score, nearness, cost_of(entry), lines))
        # Earlier searches have left trials whose edits mattered only to their own goals.
        plain = defaultdict[tuple[str, float], int](int)
        for seed in (each for each in seeds if not each.trial.edits):
            plain[seed.action, seed.nearness] |= seed.lines
        return [
            seed
            for seed in seeds
            if not seed.trial.edits or (key := (seed.action, seed.nearness)) not in plain or seed.lines & ~plain[key]
        ]

    def _by_name(self, commands: list[Subcommand], drawer: Drawer) -> list[Seed]:
        """Commands that have not reached it, or have never been run, though their names say that they might."""
        callers, seeds, home = self._nearness.stems_within(IN_A_CALLER**2), [], self._corpus.milestones[-1]
        guesses = list[tuple[float, Subcommand, tuple[Parameter, str] | None]]()
        for command in (each for each in commands if not self._corpus.records[each.name].is_hopeless):
            actions = ((each, name) for each in command.parameters for name in actions_of(each))
            action = next((each for each in actions if each[1] == short_name(self._users[0])), None)
            last, is_untried = stems(command.name.rpartition(" ")[2]), not self._corpus.of_command(command.name)
            hinted = bool(last) and last <= callers and is_untried
            likeness = self._nearness.likeness(f"{command.name} {action[1] if action else ''}")
            guesses.append(((likeness + 0.5 * hinted) * (2 if is_untried else 1), command, action))
        for score, command, action in sorted(guesses, key=lambda each: -each[0])[:_GUESSES_MAX]:
            if score:
                trial = drawer.trial(command, home)
                trial = drawer.with_action(trial, command, *action) if action else trial
                seeds.append(Seed(trial, action_of(trial, command), 0.25 * score, 0, 1))
        return seeds
