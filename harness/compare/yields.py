"""Learns which ways of varying a trial keep it near a change, and which have been tried enough."""

from collections import Counter, defaultdict

from harness.compare.trials import Trial

_FIELDS = ("home", "profile", "days_later", "failed_call", "answers", "has_terminal", "meanwhile")
_BENEFIT_OF_THE_DOUBT = 0.8


class Yields:
    """A trait is a value that a trial has, and its aspect is where it has it: an option, a column or a file."""

    def __init__(self) -> None:
        self._uses = Counter[object]()
        self._tries, self._kept = defaultdict[object, float](float), defaultdict[object, float](float)

    def promise(self, parent: Trial, child: Trial) -> float:
        """It is 0 if the two are alike."""
        news = _differences(parent, child)
        chances = [(self._kept[aspect] + _BENEFIT_OF_THE_DOUBT) / (self._tries[aspect] + 1) for aspect, _ in news]
        novelty = sum(1 / (1 + self._uses[each]) ** 2 for each in news)
        return float(min(chances, default=0) ** 2 * novelty**0.5)

    def choose(self, parent: Trial, child: Trial) -> None:
        self._uses.update(_differences(parent, child))

    def learn(self, parent: Trial, child: Trial, kept: float) -> None:
        """`kept` is from 0, if the child has turned away sooner, to 1. Several differences share the blame."""
        aspects = {aspect for aspect, _ in _differences(parent, child)}
        for aspect in aspects:
            self._tries[aspect] += kept + (1 - kept) / len(aspects)
            self._kept[aspect] += kept


def _differences(parent: Trial, child: Trial) -> set[tuple[object, object]]:
    old, new = _traits(parent), _traits(child)
    return {((child.command, aspect), new.get(aspect)) for aspect, _ in old.items() ^ new.items()}


def _traits(trial: Trial) -> dict[object, object]:
    traits: dict[object, object] = {name: getattr(trial, name) for name in _FIELDS}
    traits |= {each.parameter: each.values for each in trial.arguments}
    return traits | {(each.kind, each.path, each.key or each.value.partition("=")[0]): each for each in trial.edits}
