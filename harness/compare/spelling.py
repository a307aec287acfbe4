"""Changes the spelling of one of a trial's arguments."""

import re
from collections import defaultdict
from collections.abc import Sequence
from random import Random

from harness.compare.commands import Subcommand
from harness.compare.corpus import Corpus
from harness.compare.drawing import AWKWARD_TEXT, actions_of, shared_starts
from harness.compare.focus import Focus
from harness.compare.trials import TWIN_MARK, Argument, Trial
from harness.compare.values import PASTED
from harness.compare.vocabulary import HomeVocabulary, stems

_MARKS = ("=", ":", ",", " ", ".", "/", " #", "'", '"', "\n", "%", "é", "\\")
_PROSE = re.compile(r"(?s)[^\W\d]+,? [^\W\d]+\b.*")
_OF_CASE = {"lower", "upper", "casefold", "IGNORECASE"}
_NAMING = {"id", "name"}
_LENGTH_MAX = 100_000
"""Linux takes no argument of more than 128 KiB."""


class Speller:
    def __init__(self, command: Subcommand, corpus: Corpus, vocabulary: HomeVocabulary, random: Random) -> None:
        self._corpus, self._vocabulary, self._random = corpus, vocabulary, random
        self._fixed = defaultdict[str, Sequence[str]](
            tuple, {each.name: each.choices or actions_of(each) for each in command.parameters}
        )

    def naming_a_thing(self, trial: Trial, focus: Focus) -> Trial:
        """A value, or a part of it, becomes the name of a thing that the code mentions, whatever the help says."""
        known, random = focus.dependency_stems, self._random
        held = self._vocabulary.pools(trial.home, trial.profile).values()
        pools = [each for each in held if "name" in each.kind and each.owner & known]
        if not pools or not (old := self._free_argument(trial, focus)):
            return trial
        (pool,) = random.choices(pools, [(5 ** len(each.owner & known) / len(each.owner)) ** 2 for each in pools])
        name, marks = random.choice(pool.values), [each for each in focus.marks if each.strip() in _MARKS]
        if marks and random.random() < 0.6:
            name = random.choice([f"{name}{random.choice(marks)}kite"] * 3 + [f"kite{random.choice(marks)}{name}"])
        return _with_value(trial, old, name)

    def naming_others(self, trial: Trial, focus: Focus) -> list[Trial]:
        """A value that names one of the home's things, or begins with such a name, names each other one in turn."""
        pools = [each for each in self._vocabulary.pools(trial.home, trial.profile).values() if each.kind & _NAMING]
        own, printed = self._corpus.written_by(trial), self._corpus.printed_by(trial)
        for old in sorted(self._free_arguments(trial), key=lambda each: -focus.weight(each.parameter)):
            for name in dict.fromkeys([value := old.values[0], re.split(r"[:/=.]", value)[0]]):
                holding = sorted((each for each in pools if name in each.values), key=lambda each: each.path not in own)
                alike = [each for each in printed if each[:3] == name[:3]] if name in printed else []
                if others := [each for each in (holding[0].values if holding else alike) if each != name]:
                    # Those that are spelt least like it are likeliest to be of another kind.
                    others = self._random.sample(others, len(others))
                    others.sort(key=lambda each: _shape(each) == _shape(name))
                    return [_with_value(trial, old, each + value.removeprefix(name)) for each in others]
        return []

    def lengthened(self, trial: Trial, focus: Focus) -> Trial:
        """A second thing like the one that it names, which may wrongly take the first one's place."""
        old = self._free_argument(trial, focus)
        return _with_value(trial, old, old.values[0] + TWIN_MARK) if old else trial

    def begun(self, trial: Trial, focus: Focus) -> list[Trial]:
        """A value that names one of the home's things is cut down to a start that others may share."""
        if not (old := self._free_argument(trial, focus)):
            return []
        held = self._vocabulary.pools(trial.home, trial.profile).values()
        pools = [each.values for each in held if old.values[0] in each.values and each.kind & _NAMING]
        starts = [old.values[0][:2], *shared_starts(max(pools, key=len))[:1]] if pools else []
        return [_with_value(trial, old, each) for each in starts if not each.startswith("-")]

    def respelt(self, trial: Trial, focus: Focus) -> Trial:
        """One value gets a part that a careless parser would cut, is cut short, or becomes one written like it."""
        if not (old := self._free_argument(trial, focus)):
            return trial
        random, value = self._random, old.values[0]
        mark = random.choice(focus.marks if focus.marks and random.random() < 0.7 else _MARKS)
        alike = [each for each in self._corpus.printed_by(trial) if each[:3] == value[:3] and each != value]
        parts = re.split(r"(\W+)", value)
        at = random.randrange(0, len(parts), 2)
        parts[at] = str(random.randrange(8)) if parts[at].isdigit() else random.choice(focus.words or ["kite"])
        spellings = {
            f"{value}{mark}kite": 5,
            f"{mark}{value}{mark}": 1,
            f" {value} ": 10 if any(each.endswith("strip") for each in focus.differing) else 0.5,
            f"{value} {PASTED}": 1.5 if " " in value else 0,
            value.swapcase(): 0.5 if _OF_CASE.isdisjoint(focus.differing) else 10,
            value[: random.choice([1, 2, len(value) // 4, len(value) // 2, -1]) or 1]: 4,
            value * (2000 // max(len(value), 1)): 1,
            "".join(parts): 3 if len(parts) > 1 else 0,
            **{each: 6 / len(alike) for each in alike},
        }
        (spelling,) = random.choices(list(spellings), [weight or 0.1 for weight in spellings.values()])
        return _with_value(trial, old, spelling)

    def _free_argument(self, trial: Trial, focus: Focus) -> Argument | None:
        free = self._free_arguments(trial)
        return self._random.choices(free, [focus.weight(each.parameter) ** 2 for each in free])[0] if free else None

    def _free_arguments(self, trial: Trial) -> list[Argument]:
        """All that have a value, but for one that chooses an action."""
        return [each for each in trial.arguments if each.values and each.values[0] not in self._fixed[each.parameter]]


def prose_in(trial: Trial) -> list[Argument]:
    """The values that the user is free to write, unlike an old text that the command must find."""
    free = (each for each in trial.arguments if len(each.values) == 1 and "old" not in stems(each.parameter))
    return [each for each in free if _PROSE.fullmatch(each.values[0])]


def with_awkward_texts(trial: Trial, focus: Focus) -> Trial:
    """Its prose gets a key, and all that careless code would cut at. It grows past any limit that the code names."""
    length = max((int(each) for each in focus.near if each.isdecimal() and int(each) < _LENGTH_MAX), default=0)
    text = AWKWARD_TEXT.ljust(length + 1, "~") + " The end."
    return trial.with_arguments(*(e._replace(values=(f"{PASTED} {e.values[0]} {text}",)) for e in prose_in(trial)))


def _shape(name: str) -> str:
    return re.sub(r"\d", "", name)


def _with_value(trial: Trial, old: Argument, value: str) -> Trial:
    return trial.with_arguments(old._replace(values=(value, *old.values[1:])))
