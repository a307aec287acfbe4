"""The geometry of a stress run's plots and of a sweep's map of states."""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from harness.disks import FILE_SYSTEMS
from harness.verdicts import CaseResult

WIDTH, HEIGHT = 900, 90
_COLUMNS_MAX = 150
_LETTER_WIDTH = 7
_VARIANTS = {"": "every call on disk", "posix": "calls lost, as POSIX allows"} | {
    name: f"calls lost, as on {name}" for name in FILE_SYSTEMS
}


@dataclass(frozen=True)
class Plot:
    label: str
    top: str
    path: str


@dataclass(frozen=True)
class Band:
    name: str
    x: float
    width: float
    is_labelled: bool


@dataclass(frozen=True)
class Plots:
    each: list[Plot]
    bands: list[Band]
    ticks: list[tuple[float, str]]


def plots(case: CaseResult) -> Plots | None:
    data: dict[str, Any] = case.data
    if not data.get("series") or not data.get("seconds"):
        return None
    commands = data.get("commands", [])
    end = max([*data["seconds"], *(each["end"] for each in commands)]) or 1
    xs = [WIDTH * second / end for second in data["seconds"]]
    bands, free_from = [], 0.0
    for command in commands:
        x, width = WIDTH * command["start"] / end, WIDTH * (command["end"] - command["start"]) / end
        label_ends = x + _LETTER_WIDTH * (len(command["name"]) + 1)
        is_labelled = x >= free_from and label_ends <= WIDTH
        free_from = label_ends if is_labelled else free_from
        bands.append(Band(command["name"], round(x, 1), round(max(width, 1), 1), is_labelled))
    step = _round_up(end / 8)
    ticks = [(round(WIDTH * step * n / end, 1), f"{step * n:g} s") for n in range(int(end / step) + 1)]
    return Plots([_plot(label, xs, values) for label, values in data["series"].items()], bands, ticks)


def _round_up(value: float) -> float:
    """To 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)


def _plot(label: str, xs: list[float], values: list[float | None]) -> Plot:
    top = _round_up(max([value for value in values if value and value > 0], default=1))
    points = [
        None if value is None else f"{x:.1f} {HEIGHT * (1 - value / top):.1f}"
        for x, value in zip(xs, values, strict=False)
    ]
    # A gap in the data is a gap in the line. `h0` makes a dot of a point that stands alone.
    runs = (filter(None, run) for is_drawn, run in itertools.groupby(points, key=bool) if is_drawn)
    return Plot(label, f"{top:,.10g}", "".join(f"M{'L'.join(run)}h0" for run in runs))


@dataclass(frozen=True)
class StateRow:
    label: str
    good: str
    bad: str
    """Both are SVG paths."""
    states: int
    bad_states: int


@dataclass(frozen=True)
class StateMap:
    rows: list[StateRow]
    last: int


def state_map(case: CaseResult) -> StateMap | None:
    """A column stands for several positions in a long sweep, and is bad if any of them is."""
    states: Any = case.data.get("states")
    if not states:
        return None
    last = max(position for position, _, _ in states)
    columns = min(last + 1, _COLUMNS_MAX)
    pitch = WIDTH / columns
    by_variant: dict[str, list[tuple[int, bool]]] = {}
    for position, variant, violation in states:
        by_variant.setdefault(variant, []).append((position * columns // (last + 1), violation >= 0))

    def bars(chosen: set[int], top: int, height: int) -> str:
        return "".join(f"M{n * pitch:.1f} {top}h{pitch - 1:.1f}v{height}h{1 - pitch:.1f}z" for n in sorted(chosen))

    rows = []
    for variant, found in sorted(by_variant.items()):
        bad = {column for column, is_bad in found if is_bad}
        good = {column for column, _ in found} - bad
        bad_states = sum(is_bad for _, is_bad in found)
        rows.append(
            StateRow(_VARIANTS.get(variant, variant), bars(good, 7, 4), bars(bad, 0, 18), len(found), bad_states)
        )
    return StateMap(rows, last)
