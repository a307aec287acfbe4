"""What the changed code mentions, by which a search favours some arguments and some data over others."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from harness.compare.vocabulary import stems

_MARK = re.compile(r"[^\w\0]{1,3}", re.ASCII)
_OF_TIME = {"time", "now", "day", "hour", "age", "cutoff", "retention", "expire", "stale", "older", "timestamp", "ttl"}
_OF_TEXT = {"split", "rsplit", "partition", "strip", "lstrip", "rstrip", "lower", "startswith", "endswith", "re", "sub"}


@dataclass(frozen=True, kw_only=True)
class Focus:
    differing: Collection[str] = ()
    """What only one version of the changed statements has."""
    near: Collection[str] = ()
    """In the changed statements."""
    mentions: Collection[str] = ()
    """In their functions, and in the callers of those."""
    literals: Sequence[str] = ()
    """The nearer one is, the more often it stands here."""
    further: Sequence[str] = ()
    """The literals of what they call."""
    wants_errors: bool = False
    _weights: dict[str, float] = field(default_factory=dict)

    def weight(self, name: str) -> float:
        """Of an option, a key or a column. It is 1 for one that the code does not mention."""
        if name not in self._weights:
            self._weights[name] = self._weight(name.strip("-").replace("-", "_"))
        return self._weights[name]

    def _weight(self, word: str) -> float:
        if word in self.near:
            return 24 if word in self.differing else 12
        if stems(word) and any(stems(word) <= stems(each) for each in self.near):
            return 8
        return 4 if word in self.mentions else 1

    @cached_property
    def marks(self) -> list[str]:
        """The punctuation that the code looks for, with the nearest most often."""
        return list(
            filter(_MARK.fullmatch, [*sorted(self.near) * 8, *self.literals, *self.literals, *sorted(self.mentions)])
        )

    @cached_property
    def words(self) -> list[str]:
        return list(filter(str.isidentifier, self.literals))

    @cached_property
    def is_about_time(self) -> bool:
        return not _OF_TIME.isdisjoint(stems(" ".join(self.near)))

    @cached_property
    def is_about_text(self) -> bool:
        return not _OF_TEXT.isdisjoint(self.near) or any(map(_MARK.fullmatch, self.near))
