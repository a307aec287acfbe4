"""How near a trial has come to the changes of one function, and how much it is worth as one to start from."""

from collections.abc import Collection
from functools import cache
from math import log2

from harness.compare.corpus import Corpus, CorpusEntry
from harness.compare.coverage import FILE, MODULE, Function
from harness.compare.diff import CodeChange
from harness.compare.source import SourceIndex
from harness.compare.trials import TrialResult
from harness.compare.vocabulary import stems

AT_THE_CHANGE, IN_THE_FUNCTION, IN_A_CALLER = 4.0, 1.0, 0.3
"""Each further call between a trial and the function multiplies its nearness by the last."""
_CALLERS_DEPTH, _CALLERS_MAX = 4, 60
_COST_OF_A_HANG = 5


class Nearness:
    def __init__(
        self, changes: dict[int, CodeChange], reached: Collection[int], corpus: Corpus, source: SourceIndex
    ) -> None:
        self._changes, self._reached, self._corpus = changes, reached, corpus
        self.by_function = dict.fromkeys(next(iter(changes.values())).users, IN_THE_FUNCTION)
        self.callees = dict[Function, Function]()
        """For each caller, the next function on the way to the changes."""
        self._add_callers(source)
        self._common_words = stems(" ".join(source.common_words))
        self.stems_within = cache(self._stems_within)

    def _add_callers(self, source: SourceIndex) -> None:
        layer = list(self.by_function)
        for depth in range(1, _CALLERS_DEPTH + 1):
            callers = {each: own for own in layer if own[1] not in (MODULE, FILE) for each in source.callers(own)}
            layer = [each for each in callers if each not in self.by_function and each[1] != MODULE][:_CALLERS_MAX]
            self.by_function |= dict.fromkeys(layer, IN_A_CALLER**depth)
            self.callees |= {each: callers[each] for each in layer}

    def of(self, report: TrialResult) -> float:
        ran = (near for function, near in self.by_function.items() if function in report.functions)
        return AT_THE_CHANGE if self.matters(report) else max(ran, default=0)

    def matters(self, report: TrialResult) -> bool:
        if report.reached & self._changes.keys():
            return True
        # A run that meets no error is the best to start from, since a mutation then brings another error than before.
        rerouted = (each.users[0] for each in self._changes.values() if each.is_rerouted or each.handles_an_error)
        # Until something has reached the change itself, that is what is sought.
        is_all_reached = all(number in self._reached for number in self._changes)
        return is_all_reached and any(each in report.functions for each in rerouted)

    def score(self, report: TrialResult) -> float:
        nearness, effect, trial = self.of(report), report.effect, report.trial
        score = nearness * self.worth(CorpusEntry(trial, 0, report.status, effect.places, report.seconds))
        if nearness == AT_THE_CHANGE:
            score *= 3 if report.has_diverged else 1
        else:
            nearest = (each for each, near in self.by_function.items() if near == nearness)
            lines = sum(report.functions.get(each, 0).bit_count() for each in nearest)
            score *= 0.6 + lines / (lines + 20)
        # A plain command line that changes much has the most to show.
        score *= 1 + min(log2(1 + effect.added + effect.altered + effect.removed), 8) / 6 * (report.status == 0)
        score /= 1 + min(len(trial.edits), 2) + 0.1 * len(trial.arguments)
        return score / (
            2 if trial.failed_call and not any(each.handles_an_error for each in self._changes.values()) else 1
        )

    def worth(self, entry: CorpusEntry) -> float:
        is_typical = self._corpus.records[entry.trial.command].is_in_an_example
        named = 1 + 2 * self.likeness(entry.trial.command) + 0.5 * is_typical
        # After an edit, a command may write only to set a damaged file aside.
        usual = [each.places for each in self._corpus.of_command(entry.trial.command) if not each.trial.edits]
        is_usual = not entry.trial.edits or any(entry.places & each for each in usual)
        has_worked = entry.status == 0 and entry.places and is_usual
        is_fullest = entry.trial.home == self._corpus.milestones[-1]
        return (3 if has_worked else 1) * named * (1.5 if is_fullest else 1) / max(cost_of(entry), 0.5)

    def likeness(self, command: str) -> float:
        """How much of the command's name is in the names of the changed function and of its file."""
        words = stems(command.rpartition(": ")[2])
        return len(words & self.stems_within(IN_THE_FUNCTION)) ** 2 / max(len(words), 1)

    def _stems_within(self, nearness: float) -> frozenset[str]:
        paths, names = zip(*(each for each, near in self.by_function.items() if near >= nearness), strict=True)
        return stems(" ".join(paths)) - self._common_words | stems(" ".join(names))


def cost_of(run: CorpusEntry | TrialResult) -> float:
    return run.seconds * (_COST_OF_A_HANG if run.status is None else 1)
