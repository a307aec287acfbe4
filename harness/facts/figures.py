"""Sizes as programs print them. A megabyte may be decimal or binary, and a figure may be rounded or cut off."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from harness.facts.base import Nonsense

_SIZE = re.compile(
    r"([0-9]{1,18}|[0-9]{1,3}(?:,[0-9]{3}){1,5})(?:\.([0-9]{1,9}))?\s*(?:([kmgt])(i)?)?(b|bytes?)?", re.I
)


@dataclass(frozen=True)
class Figure:
    spans: list[tuple[Fraction, Fraction]]
    """The ranges of sizes that it can stand for, each including its start and excluding its end."""
    unit: str

    @classmethod
    def read(cls, text: str, unit: str = "") -> "Figure":
        """Parses a printed size. `unit` is for a figure that has none of its own."""
        found = _SIZE.fullmatch(text.strip())
        if found and not (found[3] or found[5]):
            found = _SIZE.fullmatch(f"{text.strip()} {unit.strip()}".strip())
        if not found:
            raise Nonsense(f"{f'{text} {unit}'.strip()!r} is not a count or a size")
        whole, decimals, prefix, is_binary, _ = found.groups("")
        value, step = Fraction(f"{whole.replace(',', '')}.{decimals or 0}"), Fraction(1, 10 ** len(decimals))
        scales = {base ** " kmgt".index(prefix.lower() or " ") for base in ((1024,) if is_binary else (1000, 1024))}
        return cls([((value - step / 2) * scale, (value + step) * scale) for scale in scales], prefix.upper())

    def fits(self, sizes: Sequence[int]) -> bool:
        """Whether the file ever had this size.

        It grows through every size between two samples, but shrinks in one step.
        """
        ranges = [(size, size) for size in sizes] + [pair for pair in itertools.pairwise(sizes) if pair[0] < pair[1]]
        return any(least <= high and low < beyond for least, beyond in self.spans for low, high in ranges)

    def beside(self, sizes: Sequence[int]) -> str:
        """Formats the true sizes in this figure's unit."""
        scale, name = 1024 ** " KMGT".index(self.unit or " "), {"": " bytes", "K": "K"}.get(self.unit, f" {self.unit}B")
        figures = [figure for figure, _ in itertools.groupby(size // scale for size in sizes)]
        shown = figures if len(figures) <= 4 else [figures[0], max(figures), figures[-1]]
        return ", then ".join(f"{figure}{name}" for figure in shown)
