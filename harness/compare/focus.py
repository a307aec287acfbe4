"""What the changed code mentions, by which a search favours some arguments and some data over others."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import NamedTuple

from harness.compare.call_sites import call_sites, parameters_of
from harness.compare.coverage import MODULE, Function
from harness.compare.diff import CodeChange
from harness.compare.source import SourceIndex, short_name
from harness.compare.statements import names_in
from harness.compare.vocabulary import stems

FEEDS = 10
"""The least weight of a name that the statement in focus is known to depend on."""
_CALLERS_READ = 2
_MARK = re.compile(r"[^\w\0]{1,3}", re.ASCII)
_OF_TIME = {"time", "now", "day", "hour", "age", "cutoff", "retention", "expire", "stale", "older", "timestamp", "ttl"}
_OF_NUMBERS = {"keep", "limit", "max", "prune", "retention", "batch", "chunk", "sorted", "reverse", "oldest", "budget"}
_OF_SECRETS = ("redact", "mask", "scrub", "sanitiz", "secret", "sensitive")
_OF_TEXT = {"split", "rsplit", "partition", "strip", "lstrip", "rstrip", "lower", "startswith", "endswith", "re", "sub"}
_OF_FILES = {
    "walk",
    "iterdir",
    "glob",
    "rglob",
    "listdir",
    "scandir",
    "copytree",
    "rmtree",
    "suffix",
    "parts",
    "ignore",
}
_OF_LINKS = {"link", "symlink", "islink", "readlink", "realpath", "lstat"}
_OF_PRESENCE = {"exists", "lexists", "is_file", "is_dir", "isfile", "isdir", "FileNotFoundError", "exist_ok"}
_FILE_NAME = re.compile(r"[\w/-]*\.[A-Za-z][\w.-]*")


class TableUsed(NamedTuple):
    entries: list[str]
    call: str
    """The function through which the code in focus looks values up in it, if any."""


class KeysRead(NamedTuple):
    mapping: str
    defaults: dict[str, object]
    """By dotted key."""
    call: str = ""
    """The function through which the code in focus reads them, if any."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Focus:
    differing: Collection[str] = ()
    """What only one version of the changed statements has."""
    near: Collection[str] = ()
    """In the changed statements."""
    sources: Collection[str] = ()
    """In the statements that feed or guard them."""
    mentions: Collection[str] = ()
    """In their functions, and in the callers of those."""
    literals: Sequence[str] = ()
    """The nearer one is, the more often it stands here."""
    further: Sequence[str] = ()
    """The literals of what they call."""
    keys: Sequence[KeysRead] = ()
    """By them and their neighbours."""
    tables: Sequence[TableUsed] = ()
    wants_errors: bool = False
    _weights: dict[str, float] = field(default_factory=dict)

    def on(self, names: Collection[str], sources: Collection[str]) -> "Focus":
        """With another statement in the place of the changed ones, given its names and those that feed it."""
        literals = [*self.literals, *[each for each in dict.fromkeys(self.literals) if each in sources] * 6]
        return replace(self, differing=names, near=names, sources=sources, literals=literals, _weights={})

    def with_lookups_of(self, function: Function, source: SourceIndex) -> "Focus":
        """With the keys and the tables that it uses, itself or through what it calls."""
        own = source.with_callees(function, 0)
        callees = source.with_callees(function, 1) - own
        helpers = sorted((short_name(callee), each) for callee in callees for each in source.with_callees(callee, 1))
        found = [*(("", each) for each in own), *helpers]
        return replace(
            self,
            keys=[*self.keys, *(KeysRead(*keys, call) for call, each in found for keys in source.outlines[each].keys)],
            tables=[*self.tables, *(TableUsed(source.entries_used_by(each), call) for call, each in found)],
        )

    def weight(self, name: str) -> float:
        """Of an option, a key or a column. It is 1 for one that the code does not mention."""
        if name not in self._weights:
            self._weights[name] = self._weight(name.strip("-").replace("-", "_"))
        return self._weights[name]

    def _weight(self, word: str) -> float:
        if word in self.near:
            return 24 if word in self.differing else 12
        if stems(word) and any(stems(word) == stems(each) for each in self.differing):
            return 16
        if stems(word) and any(stems(word) < stems(each) for each in self.differing):
            return 13
        if word in self.sources:
            return FEEDS
        if stems(word) and any(stems(word) <= stems(each) for each in self.near):
            return 8
        return 4 if word in self.mentions else 1

    def mentions_section(self, section: str) -> bool:
        """A key such as `id` or `name` stands in many tables and sections that the code has nothing to do with."""
        return not section or any(self.weight(name) > 1 for name in section.split("."))

    @cached_property
    def dependencies(self) -> frozenset[str]:
        """The names in the changed statements, and in those that feed or guard them."""
        return frozenset([*self.near, *self.sources])

    @cached_property
    def dependency_stems(self) -> frozenset[str]:
        return stems(" ".join(self.dependencies))

    @cached_property
    def marks(self) -> list[str]:
        """The punctuation that the code looks for, with the nearest most often."""
        return list(
            filter(
                _MARK.fullmatch,
                [*sorted(self.dependencies) * 8, *self.literals, *self.literals, *sorted(self.mentions)],
            )
        )

    @cached_property
    def entries(self) -> list[str]:
        """Of the tables on which the statements in focus may depend."""
        return [each for texts, call in self.tables if not call or self.weight(call) >= FEEDS for each in texts]

    @cached_property
    def numbers(self) -> list[str]:
        return sorted((each for each in self.near if each.isdecimal()), key=lambda each: each not in self.differing)

    @cached_property
    def words(self) -> list[str]:
        return list(filter(str.isidentifier, self.literals))

    @cached_property
    def is_about_time(self) -> bool:
        return not _OF_TIME.isdisjoint(self.dependency_stems)

    @cached_property
    def differs_in_time(self) -> bool:
        return not _OF_TIME.isdisjoint(stems(" ".join(self.differing)))

    @cached_property
    def is_about_secrets(self) -> bool:
        return any(each.startswith(_OF_SECRETS) for each in self.dependency_stems)

    @cached_property
    def is_about_numbers(self) -> bool:
        """As in a limit on how many files are kept."""
        return not _OF_NUMBERS.isdisjoint(self.dependency_stems)

    @cached_property
    def is_about_files(self) -> bool:
        return not _OF_FILES.isdisjoint(self.dependencies)

    @cached_property
    def is_about_links(self) -> bool:
        return not _OF_LINKS.isdisjoint(self.dependency_stems)

    @cached_property
    def looks_for_a_file(self) -> bool:
        return not _OF_PRESENCE.isdisjoint(self.near) or any(map(_FILE_NAME.fullmatch, self.differing))

    @cached_property
    def is_about_text(self) -> bool:
        return not _OF_TEXT.isdisjoint(self.dependencies) or any(map(_MARK.fullmatch, self.near))


def focus_on(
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
    # A parameter that the change is about gets its value from a caller.
    differing = {name for change in changes for name in change.differing}
    passing = callers[:_CALLERS_READ] if callers and differing & parameters_of(source.tree, users[0]) else []
    for caller in passing:
        for site in call_sites(source.tree, caller, short_name(users[0])):
            names = names_in([site.statement])
            sources |= site.backward_slice.sources(site.statement, names)
    literals = [each for outline in outlines for each in outline.literals if not each.startswith("-")]
    close = [change.surroundings for change in changes if change.surroundings]
    nearby = [each for outline in close for each in outline.literals if not each.startswith("-")]
    literals = [*random.sample(literals, min(len(literals), max(len(nearby), 8))), *nearby * 2]
    # What it calls may wait for a variable, whose name may be in a table at the top of its file.
    called = {each for function in users for each in source.with_callees(function, 2) if function[1] != MODULE}
    tops = {(path, MODULE) for path, _ in users} & source.outlines.keys()
    own = [*(keys for each in (*outlines[1:], *around) for keys in each.keys), *next(iter(changes)).old_keys]
    focus = Focus(
        keys=[KeysRead(*keys) for keys in own],
        differing=differing,
        near=near | {short_name(each) for each in users[:1]},
        sources=sources,
        mentions={name for each in (*close, *outlines, *around) for name in (*each.mentions, *each.sql_names)},
        literals=[*literals, *[each for each in literals if each in near or each in sources] * 3],
        further=sorted({each for function in called | tops for each in source.outlines[function].literals}),
        wants_errors=any(change.handles_an_error for change in changes),
    )
    for function in (users[0], *passing):
        focus = focus.with_lookups_of(function, source)
    return focus
