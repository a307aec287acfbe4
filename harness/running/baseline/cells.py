"""Writes many cases as one line: `name[a=1|2,b=x]` is two of them. A value's own bar is doubled."""

import itertools
import math
import re
from collections.abc import Iterable

_BAR = re.compile(r"(?<!\|)\|(?!\|)")
_CASES_MAX = 10_000


def expand(line: str) -> list[str]:
    name, bracket, cell = line.removesuffix("]").partition("[")
    if not bracket or not line.endswith("]"):
        return [line.replace("||", "|")]
    axes = [part.partition("=") for part in cell.split(",")]
    choices = [[axis + sign + value for value in _BAR.split(values)] for axis, sign, values in axes]
    if math.prod(map(len, choices)) > _CASES_MAX:
        raise ValueError(f"it stands for more than {_CASES_MAX:,} cases")
    return [f"{name}[{','.join(parts)}]".replace("||", "|") for parts in itertools.product(*choices)]


def contract(ids: Iterable[str]) -> list[str]:
    """Merges the case ids that differ on one axis into one line. It never adds a case."""
    lines = sorted(each.replace("|", "||") for each in set(ids))
    for place in reversed(range(max((line.count(",") + 1 for line in lines), default=0))):
        alike: dict[tuple[str, ...], list[str]] = {}
        for line in lines:
            found = re.fullmatch(rf"([^\[]*\[(?:[^,]*,){{{place}}}[^,=]*=)([^,]+)((?:,.*)?\])", line)
            if found and "||" not in found[2]:
                alike.setdefault((found[1], found[3]), []).append(found[2])
            else:
                alike[line, ""] = []
        lines = [start + "|".join(values) + end for (start, end), values in alike.items()]
    return lines
