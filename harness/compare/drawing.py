"""Draws a command's arguments: from what the home holds, from its help and its errors, or afresh."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise, takewhile
from random import Random

from harness.compare.commands import Parameter, Subcommand
from harness.compare.corpus import Corpus
from harness.compare.trials import DRAWN, Argument, Trial
from harness.compare.vocabulary import HomeVocabulary, stems

# Each is a part of another, or differs from it only in what a pattern or a folding of case would overlook.
_NAMES = ("heron", "heron-2", "heron-20", "heron_2", "kite", "kites", "old-kite", "wren", "wren2", "plover")
_TEXTS = (
    "Water the tomatoes at dawn, and note the height of each",
    "Réunion le 14 à Besançon: 50% des #notes = «prêtes»",
    "First line of a long note\nsecond line, which must not be dropped\n"
    + "and a tail that goes on " * 30
    + "to its end",
    "heron",
    "Call the heron sanctuary about the ring numbers",
)
AWKWARD_TEXT = "\n\n  ".join(_TEXTS[1:3])
_EXAMPLES = re.compile(r"""(?<!\w)['"`]([^'"`\n]{1,40})['"`](?!\w)""")
_LISTS = re.compile(r"(?:e\.g\.,?|example:?|one of:?|from|:|\()\s*((?:[\w./@-]+(?:\s*[,|]\s*(?:or )?| or ))*[\w./@-]+)")
_PRINTED = re.compile(r"(?m)(?<![\w./:-])[a-z][a-z0-9]*(?:[_:/-][a-z0-9]+)*(?=\s{2,}|\s*[│|(:]|\s*$)")
_FRONT_MATTER = "---\nname: {name}\ndescription: Notes on {name}.\n---\n\n# {name}\n\n{text}\n"
_NUMBERS = re.compile(r"\b(n|num|number|count|limit|max|min|day|hour|second|timeout|port|priority|index|keep|int\w*)\b")
_NUMBER = re.compile(r"\d{1,4}(\.\d+)?[a-z]?")
_SOME_NUMBERS = ("0", "1", "1", "2", "3", "10", "30", "90", "180")
CONFIRMS = ("--yes", "--force", "--confirm", "--apply", "--accept")
_FORMATS = {"db", "json", "yaml"}
_ABOUT = {"the", "to", "of", "or", "and", "for", "in", "by", "is", "default", "with", "thi", "a", "as", "on", "from"}


def names_in(output: str) -> list[str]:
    """What stands in a listing's columns."""
    return list(dict.fromkeys(name for name in _PRINTED.findall(output) if len(name) > 2))[-100:]


def examples_in(text: str) -> list[str]:
    listed = (word for found in _LISTS.findall(text) for word in re.split(r"\s*[,|]\s*(?:or )?| or ", found))
    found = [*_EXAMPLES.findall(text), *(word.rstrip(".") for word in listed)]
    return [each for each in dict.fromkeys(found) if each not in ("", "e.g") and not each.startswith("-")]


def _near(value: str) -> list[str]:
    """What a lookup that is too lax would take for it."""
    return [value[: max(len(value) * 2 // 3, 1)], value.swapcase()]


def shared_starts(values: Sequence[str]) -> list[str]:
    """What a lookup by prefix must refuse, since several values begin with it."""
    starts = (
        "".join(a for a, _ in takewhile(lambda two: two[0] == two[1], zip(*pair, strict=False)))
        for pair in pairwise(sorted(values))
    )
    return [each for each in starts if len(each) > 1 and each not in values]


@cache
def actions_of(parameter: Parameter) -> Sequence[str]:
    """Its values, if they are few and each makes the command do another thing, as a subcommand would."""
    listed = parameter.choices or (examples_in(parameter.help) if parameter.is_required else ())
    return [each for each in listed if each.isalpha() and each not in ("true", "false")]


def action_of(trial: Trial, command: Subcommand) -> str:
    given = {each.parameter: each.values for each in trial.arguments}
    values = (value for each in command.parameters for value in given.get(each.name, ()) if value in actions_of(each))
    return f"{trial.command} {next(values, '')}".strip()


def is_a_path(parameter: Parameter) -> bool:
    return bool(parameter.metavar and stems(parameter.name) & {"path", "file"})


class Drawer:
    def __init__(
        self, corpus: Corpus, vocabulary: HomeVocabulary, settings: Mapping[str, object], random: Random
    ) -> None:
        self._corpus, self._vocabulary, self._settings, self.random = corpus, vocabulary, settings, random

    def trial(self, command: Subcommand, home: str, *, options: float = 0, is_fresh: bool = False) -> Trial:
        """`options` is the chance of each. `is_fresh` prefers new names to those that the home has."""
        random = self.random
        trial = Trial(command.name, home, seed=random.randrange(1 << 30))
        trial = trial._replace(has_terminal=not trial.driver)  # A driver does its own typing.
        for parameter in command.parameters:
            chance = 0.7 if parameter.name in CONFIRMS[:1] or not parameter.is_option else options
            if parameter.is_required or random.random() < chance:
                trial = self.with_parameter(trial, command, parameter, is_fresh=is_fresh)
        return trial if is_fresh or random.random() < 0.5 else self.of_one_row(trial)

    def of_one_row(self, trial: Trial) -> Trial:
        """Values that name a thing together, like the two ends of a link, must come from the same row."""
        given, rows = {stems(each.parameter) for each in trial.arguments if each.values}, []
        for path in sorted(self._corpus.written_by(trial)) if len(given) > 1 else ():
            rows += [row for row in self._vocabulary.rows(trial.home, path) if len(given & row.keys()) > 1]
        if not rows:
            return trial
        (row,) = self.random.choices(rows, [8 ** len(given & row.keys()) for row in rows])
        values = ((each.parameter, row.get(stems(each.parameter))) for each in trial.arguments if each.values)
        return trial.with_arguments(*(Argument(name, (value,), "row") for name, value in values if value))

    def of_one_file(self, trial: Trial, command: Subcommand) -> Trial:
        """A folder's name, the path of a file in it and a text to look for must all belong to one file."""
        naming = {each.values[0]: each for each in trial.arguments if each.values}
        paths = list(filter(is_a_path, command.parameters))
        written = self._corpus.written_by(trial)
        if not paths or not (found := self._vocabulary.files_in_folders_like(trial.home, naming.keys(), written)):
            return trial
        weights = [len(found) if f"{each.folder}/{each.path}" in written else 1 for each in found]
        (file,), parameter = self.random.choices(found, weights), max(paths, key=lambda each: "path" in each.name)
        text = self._vocabulary.last_words(trial.home, f"{file.folder}/{file.path}")
        values = {each.parameter: text for each in naming.values() if "old" in stems(each.parameter)}
        values |= {naming[file.like].parameter: file.folder.rpartition("/")[2], parameter.name: file.path}
        arguments = (Argument(name, (value,), "file") for name, value in values.items())
        return self.with_parameter(trial, command, parameter).with_arguments(*arguments)

    def with_parameter(
        self,
        trial: Trial,
        command: Subcommand,
        parameter: Parameter,
        hints: Sequence[str] = (),
        *,
        is_fresh: bool = False,
    ) -> Trial:
        """Draws it, in place of any value that it had."""
        arguments = {each.parameter: each for each in trial.arguments}
        given = list(arguments)
        arguments[parameter.name] = self._argument(trial, command, parameter, hints, is_fresh)
        positionals = [each for each in command.parameters if not each.is_option]
        for earlier in positionals[: positionals.index(parameter)] if parameter in positionals else ():
            if earlier.name not in arguments:
                arguments[earlier.name] = self._argument(trial, command, earlier, hints, is_fresh)
        # Options keep an order that has worked, and a new one comes first, since the last may take all that follows.
        order = [*(each.name for each in positionals), *arguments.keys() - given, *given]
        return trial._replace(arguments=tuple(arguments[name] for name in dict.fromkeys(order) if name in arguments))

    def with_action(self, trial: Trial, command: Subcommand, parameter: Parameter, action: str) -> Trial:
        chosen = Argument(parameter.name, (action,), "choices")
        return self.with_parameter(trial, command, parameter).with_arguments(chosen)

    def completed(self, example: Trial, command: Subcommand) -> Trial:
        """Draws the values that it leaves open, from what the home holds."""
        parameters, arguments = {each.name: each for each in command.parameters}, []
        for each in example.arguments:
            if DRAWN in each.values and (held := self._held(example, command, parameters[each.parameter])):
                weights = [
                    weight**2 * self._trust(example, parameters[each.parameter], k) for k, (weight, _) in held.items()
                ]
                (label,) = self.random.choices(list(held), weights)
                values = (self.random.choice(held[label][1]) if value == DRAWN else value for value in each.values)
                each = Argument(each.parameter, tuple(values), label)
            arguments.append(each)
        return example._replace(arguments=tuple(arguments))

    def _argument(
        self, trial: Trial, command: Subcommand, parameter: Parameter, hints: Sequence[str], is_fresh: bool
    ) -> Argument:
        if not parameter.metavar:
            return Argument(parameter.name)
        random, sources = self.random, self._sources(trial, command, parameter, hints, is_fresh)
        (source,) = random.choices(list(sources), [weight for weight, _ in sources.values()])
        values = sources[source][1]
        count = random.choice([1, 1, 2]) if parameter.takes_many else 1
        return Argument(parameter.name, tuple(random.sample(values, min(count, len(values)))), source)

    def _sources(
        self, trial: Trial, command: Subcommand, parameter: Parameter, hints: Sequence[str], is_fresh: bool
    ) -> dict[str, tuple[float, Sequence[str]]]:
        """By name, each with its weight."""
        if parameter.choices:
            return {"choices": (1, parameter.choices)}
        own = stems(f"{parameter.name} {parameter.metavar}")
        fresh, is_typed = self._fresh(own, parameter.help, trial)
        held = self._held(trial, command, parameter)
        printed = self._corpus.printed_by(trial)
        shown = {*hints, *printed}
        sources: dict[str, tuple[float, Sequence[str]]] = {
            "fresh": ((6 if is_fresh or not held else 1.5) * (4 if is_typed else 1), fresh),
            "help": (3, examples_in(parameter.help)),
            "hints": (3, hints),
            "listed": (12, [each for _, values in held.values() for each in values if each in shown]),
            "near": (0.6, [near for _, values in list(held.values())[:1] for each in values for near in _near(each)]),
            "shared": (1.2, [start for _, values in list(held.values())[:1] for start in shared_starts(values)]),
            "printed": (0.7 * (not is_typed), printed),
            "settings": (2 * bool(own & {"key", "setting"}) * (not is_typed), list(self._settings)),
            **{label: (weight * (0.5 if is_fresh else 6), values) for label, (weight, values) in held.items()},
        }
        # What has made this parameter work before is likely to again, in this command or in one of its family.
        family = (entry for entry in self._corpus.entries if entry.trial.family == trial.family)
        worked = [each for entry in family if entry.status == 0 and entry.places for each in entry.trial.arguments]
        worked = [each for each in worked if stems(each.parameter) == stems(parameter.name)]
        for source in {each.source for each in worked} & sources.keys() - {"hints", "printed"}:
            sources[source] = sources[source][0] * 2 + 1, sources[source][1]
        sources["worked"] = (1 if is_fresh else 6, [value for each in worked for value in each.values])
        if fresh is _SOME_NUMBERS:
            sources = {
                name: (weight, list(filter(_NUMBER.fullmatch, each))) for name, (weight, each) in sources.items()
            }
        sources = {name: source for name, source in sources.items() if source[0] and source[1]}
        return {
            name: (weight * self._trust(trial, parameter, name), values) for name, (weight, values) in sources.items()
        }

    def _trust(self, trial: Trial, parameter: Parameter, source: str) -> float:
        """It falls each time that the family turns down a value from this source, unless one has worked."""
        corpus, key = self._corpus, f"{parameter.name} {source}"
        names = [name for name in corpus.records if Trial(name, "").family == trial.family]
        worked = (
            entry.trial for name in names for entry in corpus.of_command(name) if entry.status == 0 and entry.places
        )
        if any(
            (each.parameter, each.source) == (parameter.name, source) for other in worked for each in other.arguments
        ):
            return 1
        return 1 / (1 + sum(corpus.records[name].blamed.get(key, 0) for name in names)) ** 2

    def _held(self, trial: Trial, command: Subcommand, parameter: Parameter) -> dict[str, tuple[float, Sequence[str]]]:
        """The pools whose words are most like the parameter's. Their weights add up to 1 at most."""
        own, around = stems(f"{parameter.name} {parameter.metavar}"), stems(command.name.rpartition(": ")[2])
        helped = stems(" ".join(parameter.help.split()[:12])) - _ABOUT
        scores, written = {}, self._corpus.written_by(trial)
        pools = self._vocabulary.pools(trial.home, trial.profile)
        for label, pool in pools.items():
            kind: float = 3 * bool(own & pool.kind) + (own >= pool.kind) or 2 * bool(helped & pool.kind)
            owner = 3 * bool(own & pool.owner) + 3 * bool(around & pool.owner) + bool(helped & pool.owner)
            if not kind and pool.kind & {"id", "name"} and len(pool.kind) != 2:
                kind = 2 if own & pool.owner else 0.5 * bool(owner)
            if kind:
                # Of `tasks` and `task_events`, the first is meant, and a row's number is seldom shown to users.
                foreign = len(pool.owner - own - around - helped - _FORMATS) + 2 * all(map(str.isdigit, pool.values))
                scores[label] = 2.0 ** (kind + owner - pool.depth + 3 * (pool.path in written) - min(foreign, 3))
        best = sorted(scores, key=scores.__getitem__, reverse=True)[:8]
        total = max(sum(scores[label] for label in best), 2.0**4)
        return {label: (scores[label] / total, pools[label].values) for label in best}

    def _fresh(self, own: frozenset[str], help: str, trial: Trial) -> tuple[Sequence[str], bool]:
        """Also says whether the parameter takes a kind of value for which a home has little."""
        random, name, words = self.random, self.random.choice(_NAMES), " ".join(sorted(own))
        secret = f"sk-{name}-{random.getrandbits(80):020x}"
        if own & {"secret", "password", "token"} or {"api", "key"} <= own:
            return [secret], True
        if "json" in own or re.search(r"\bJSON (object|array|list|dict)", help):
            return [json.dumps(each) for each in ({"name": name}, [name], [{"id": "1", "content": name}])], True
        if own & {"url", "endpoint"}:
            return [f"https://{name}.example/v1"], True
        if own & {"output", "out", "dest", "destination"}:
            return [f"{name}{suffix}" for suffix in ("", "", ".zip", ".jsonl", ".tar.gz", ".json")], True
        if _NUMBERS.search(words) or own & {"age", "older", "newer", "since"}:
            return _SOME_NUMBERS, True
        if own & {"path", "file"}:
            return [f"{name}.md", f"references/{name}.md", f"{name}.json"], False
        if own & {"text", "prompt", "content", "message", "body", "description", "title", "reason", "summary", "word"}:
            named = next((each.values[0] for each in trial.arguments if "name" in each.parameter and each.values), name)
            has_front_matter = "frontmatter" in help.lower().replace(" ", "")
            return [_FRONT_MATTER.format(name=named, text=text) if has_front_matter else text for text in _TEXTS], True
        if "value" in own:
            return [name, secret, "true", "false", "7", "0", _TEXTS[1], "007", ""], True
        if "key" in own:
            return [f"{name}.size", f"{name.upper().replace('-', '_')}_API_KEY"], False
        return _NAMES, False
