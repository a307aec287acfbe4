"""A trial is one command line on one home. It and its result are plain data, to be cached or sent to a worker."""

import re
import shlex
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

from harness.compare.coverage import Function
from harness.state.regression import Regression

EditKind = Literal[
    "append", "replace", "cut", "garble", "empty", "remove", "create", "multiply", "link", "chmod", "bom",
    "drop-key", "set-key", "copy-key", "key-everywhere", "sql", "twin", "level",
]  # fmt: skip
TWIN_MARK = "-b"
"""It is added to a text of a record's twin, which a lookup by prefix or by pattern then finds as well."""
DAY = 86400
DRAWN = "?"
"""In an example, a value that is to be drawn from the home."""
SHELL = "sh"
"""The driver of a line that the user types for another program."""


class Argument(NamedTuple):
    parameter: str
    """An option's flag, or the name of a positional argument."""
    values: tuple[str, ...] = ()
    source: str = ""
    """What the values were drawn from."""


class Edit(NamedTuple):
    """What a user, a crash or an older release might have done to a file."""

    kind: EditKind
    path: str
    key: str = ""
    value: str = ""

    def __str__(self) -> str:
        return " ".join(filter(None, self))


class FailingCall(NamedTuple):
    op: str
    path: str
    """With `*` for what varies in a name."""
    error: str
    number: int = 1
    """The first call of this op on this path that fails. Those after it fail too."""

    def __str__(self) -> str:
        return " ".join(map(str, self))


class Trial(NamedTuple):
    command: str
    """The words that name it, after those of its driver, like `sessions prune` or `turns: chat`."""
    home: str
    arguments: tuple[Argument, ...] = ()
    profile: str = ""
    answers: tuple[str, ...] = ()
    """What is typed at its first prompts."""
    has_terminal: bool = True
    edits: tuple[Edit, ...] = ()
    """They are made before the command runs."""
    days_later: float = 0
    """How long after the home was last used."""
    failed_call: FailingCall | None = None
    seed: int = 0
    meanwhile: Edit | None = None
    """Another process makes it, just after the command has first read that file."""

    @property
    def driver(self) -> str:
        return self.command.rpartition(": ")[0]

    @property
    def family(self) -> str:
        """Its first word, which commands that work on the same data mostly share."""
        return " ".join(self.command.split()[: 2 if self.driver else 1])

    def with_arguments(self, *arguments: Argument) -> "Trial":
        """Each takes the place of the one that it has for that parameter."""
        new = {each.parameter: each for each in arguments}
        return self._replace(arguments=tuple(new.get(each.parameter, each) for each in self.arguments))

    def without(self, parameters: Collection[str]) -> "Trial":
        return self._replace(arguments=tuple(each for each in self.arguments if each.parameter not in parameters))

    def words(self, profile_arguments: tuple[str, ...] = ()) -> list[str]:
        """Options come last, since one that takes many values would take the positional ones too."""
        words = [word.replace("{profile}", self.profile) for word in profile_arguments if self.profile]
        words += self.command.rpartition(": ")[2].split()
        for argument in sorted(self.arguments, key=lambda each: each.parameter.startswith("-")):
            words += [argument.parameter] if argument.parameter.startswith("-") else []
            words += argument.values
        return words

    def command_line(self, program: str, profile_arguments: tuple[str, ...] = ()) -> str:
        return shlex.join([self.driver or program, *self.words(profile_arguments)])

    def as_step(self, program: str, profile_arguments: tuple[str, ...] = ()) -> str:
        """How the history of a home tells of it."""
        return "; ".join([*map(str, self.edits), self.command_line(program, profile_arguments)])

    def mentions(self, names: Collection[str], earlier: Collection[str]) -> bool:
        """Whether it or an earlier step has one of the names as a word, or has put a file there that ends in one."""
        texts = [*self.words(), *earlier, *(f"{each.key} {each.value}" for each in self.edits)]
        words = {word for text in texts for word in (text, *re.findall(r"[\w-]+", text))}
        edits = [*map(str, self.edits), *(part for step in earlier for part in step.split("; "))]
        created = [each for each in edits if each.startswith("create ")]
        return any(name in words or any(f"{name} " in f"{each} " for each in created) for name in names)

    @classmethod
    def from_json(cls, data: list[Any]) -> "Trial":
        trial = cls(*data)
        arguments = tuple(Argument(name, tuple(values), source) for name, values, source in trial.arguments)
        return trial._replace(
            arguments=arguments,
            answers=tuple(trial.answers),
            edits=tuple(Edit(*each) for each in trial.edits),
            meanwhile=trial.meanwhile and Edit(*trial.meanwhile),
            failed_call=trial.failed_call and FailingCall(*trial.failed_call),
        )


class Effect(NamedTuple):
    """What a run did to the home."""

    places: frozenset[tuple[str, str]] = frozenset()
    """Each file that it changed, with each table or top key."""
    added: int = 0
    altered: int = 0
    """Values that it replaced, apart from times."""
    removed: int = 0
    size: int = 0
    """Of the home afterwards."""
    new_files: int = 0
    """Those that it changed and that held nothing before."""


class Finding(NamedTuple):
    regressions: list[Regression]
    statuses: tuple[int | None, int | None]
    outputs: tuple[str, str]
    homes: tuple[str, str, str]
    """Before the command, after the base, and after the new version."""


class TrialResult(NamedTuple):
    trial: Trial
    """With the answers that were given."""
    status: int | None
    output: str
    functions: dict[Function, int]
    read: frozenset[str]
    calls: dict[tuple[str, str], int]
    refused: tuple[str, ...]
    seconds: float
    effect: Effect = Effect()
    home: str | None = None
    """What the base left, if it changed anything."""
    reached: frozenset[int] = frozenset()
    """The numbers of the changes that the new version reached."""
    was_compared: bool = False
    other_calls: frozenset[tuple[str, str]] = frozenset()
    """The calls that only one version makes."""
    has_diverged: bool = False
    """The versions took other paths outside the changed functions, or printed other words."""
    finding: Finding | None = None
    background: frozenset[str] = frozenset()
    """The paths that it has used no more than an unrelated command does."""
