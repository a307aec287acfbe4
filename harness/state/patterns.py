"""Turns the rows of several clean runs into patterns, so that a value which varies between runs may vary again."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, reduce
from itertools import chain
from operator import and_

from harness.rows.records import Row
from harness.state.variants import Variants

_DIGITS = re.compile(rb"\d+")
_INTEGER = re.compile(rb"(?<![\w+/.-])\d+(?![\w+/.:-])")
_LARGE = 1 << 20  # If every sample is this large, as times and random ids are, then 0 or 1 is a placeholder.


class Varying:
    """A cell of a pattern that matches any value like the ones which the clean runs left there."""

    def __init__(self, samples: Sequence[object]) -> None:
        self.samples = samples

    @cached_property
    def _variants(self) -> Variants:
        return Variants([sample for sample in self.samples if isinstance(sample, bytes)])

    def matches(self, value: object) -> bool:
        if value in self.samples:
            return True
        if isinstance(value, bytes):
            return any(isinstance(sample, bytes) for sample in self.samples) and self._variants.matches(value)
        numbers = [abs(sample) for sample in self.samples if isinstance(sample, int | float)]
        return isinstance(value, int | float) and bool(numbers) and (min(numbers) < _LARGE or abs(value) > 1)


class Between(Varying):
    """A cell that a second run changes again. It matches any number between the two, as half-repeated work leaves."""

    def matches(self, value: object) -> bool:
        first, second = self.samples
        if isinstance(first, int | float) and isinstance(second, int | float):
            return isinstance(value, int | float) and min(first, second) <= value <= max(first, second)
        return value is not None or None in self.samples


class AnyNumber(Varying):
    """A cell that may hold a different number, as the id of a new row may."""

    def matches(self, value: object) -> bool:
        (sample,) = self.samples
        if isinstance(sample, bytes) and isinstance(value, bytes):
            return _DIGITS.split(sample) == _DIGITS.split(value)
        return type(value) is type(sample)


Pattern = Row
"""A row in which some values are `Varying`."""


def example(pattern: Pattern) -> Row:
    return tuple(cell.samples[0] if isinstance(cell, Varying) else cell for cell in pattern)


def cell_matches(cell: object, value: object) -> bool:
    return cell.matches(value) if isinstance(cell, Varying) else cell == value


def patterns_of(runs: Sequence[Sequence[Row]]) -> list[Pattern]:
    """Merges the runs' rows into patterns. Rows are paired by the columns that do not vary, and then by their order."""
    counts = [Counter(rows) for rows in runs]
    steady = reduce(and_, counts)
    varying = [list((each - steady).elements()) for each in counts]
    if not all(varying):
        return list(steady.elements())
    columns = [[[row[index] for row in rows] for rows in varying] for index in range(len(varying[0][0]))]
    fixed = [index for index, values in enumerate(columns) if all(set(each) == set(values[0]) for each in values)]
    groups = [_grouped(rows, fixed) for rows in varying]
    paired = [rows for key in groups[0] for rows in zip(*(group.get(key, []) for group in groups), strict=False)]
    if len(paired) < min(map(len, varying)):
        # The runs combine the same values differently, as threads do that race for ids.
        shuffled = tuple(Varying(list(dict.fromkeys(chain(*values)))) for values in columns)
        return [*steady.elements(), *[shuffled] * min(map(len, varying))]
    patterns = (tuple(Varying(v) if len(set(v)) > 1 else v[0] for v in zip(*rows, strict=True)) for rows in paired)
    return [*steady.elements(), *patterns]


def _grouped(rows: Iterable[Row], columns: Sequence[int]) -> dict[Row, list[Row]]:
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[index] for index in columns)].append(row)
    return groups


def match(patterns: Iterable[Pattern], rows: Iterable[Row]) -> tuple[list[Pattern], list[Pattern], list[Row]]:
    """Pairs patterns with rows one to one. Returns the matched patterns, the unmatched ones, and the rows left over."""
    left, found, absent = Counter(rows), [], []
    loose: dict[tuple[int, ...], list[Pattern]] = defaultdict(list)
    for pattern in patterns:
        if left[pattern] > 0:
            left[pattern] -= 1
            found.append(pattern)
        else:
            loose[tuple(index for index, cell in enumerate(pattern) if not isinstance(cell, Varying))].append(pattern)
    for fixed, alike in sorted(loose.items(), key=lambda item: -len(item[0])):
        groups = _grouped(left.elements(), fixed)
        for pattern in alike:
            candidates = groups.get(tuple(pattern[index] for index in fixed), [])
            if (row := next((row for row in candidates if all(map(cell_matches, pattern, row))), None)) is None:
                absent.append(pattern)
            else:
                candidates.remove(row)
                left[row] -= 1
                found.append(pattern)
    return found, absent, list(left.elements())


def renumbered(pattern: Pattern, is_a_number: Callable[[object], bool]) -> Pattern:
    def loosened(cell: object) -> object:
        if not isinstance(cell, Varying):
            return AnyNumber([cell]) if is_a_number(cell) else cell
        first = cell.samples[0]
        if type(cell) is Varying and isinstance(first, bytes) and is_a_number(first):
            # A line may have an id beside its time. One more sample, with other integers, lets both vary.
            return Varying([*cell.samples, _INTEGER.sub(rb"\g<0>0", first)])
        return cell

    return tuple(map(loosened, pattern))
