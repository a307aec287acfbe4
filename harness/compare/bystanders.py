"""Finds a run that has nothing to do with a change. It shows which files any command uses."""

from collections.abc import Collection

from harness.compare.corpus import Corpus, CorpusEntry
from harness.compare.coverage import Function
from harness.compare.discovery import Commands
from harness.compare.trials import Trial


class Bystanders:
    def __init__(self, changed: Collection[Function], corpus: Corpus, commands: Commands) -> None:
        self._changed, self._corpus, self._commands = changed, corpus, commands
        self._by_driver = dict[str, list[CorpusEntry]]()

    def of(self, trial: Trial) -> Trial | None:
        """One that starts as this trial does."""
        corpus = self._corpus
        if trial.driver not in self._by_driver:
            near = sum(corpus.paths_through(each) for each in self._changed)
            entries = (each for each in corpus.entries if each.status == 0 and not each.paths & near)
            plain = (each for each in entries if not each.trial.edits and each.trial.command in self._commands)
            self._by_driver[trial.driver] = [each for each in plain if each.trial.driver == trial.driver]
        # A driver's family is one way into the program, and the program's own is one kind of data.
        alike = [
            each
            for each in self._by_driver[trial.driver]
            if (each.trial.family == trial.family) == bool(trial.driver) and each.trial.command != trial.command
        ]
        # The quickest may end before the program has fully started.
        usual = sorted(alike, key=lambda each: each.seconds)[len(alike) // 4 :]
        return min(usual, key=lambda each: len(each.places)).trial if usual else None
