"""The geometry of a stress run's plots and of a sweep's map of states.

Places are percentages. The drawings stretch to the page, and their labels are its own text, which keeps its size.
"""

import itertools
import math
from dataclasses import dataclass
from typing import Any

from harness.disks import FILE_SYSTEMS
from harness.verdicts import CaseResult

_COLUMNS_MAX = 100
_TICKS_MAX = 6
_CRASHES: dict[str, str] = {
    "": "Every call is on disk",
    "posix": "Calls are lost, as only POSIX allows",
    **{str(name): f"Calls are lost, as on {name}" for name in FILE_SYSTEMS},
}
_ERRORS = {"short": "A write is cut short", "full": "The disk stays full"}
_DAMAGES = {"cut": "A file is cut short", "stray": "A file has a stray byte", "page": "A database has a bad page"}
_CRASH_AXIS = "calls made before the crash"

Ticks = list[tuple[float, str]]
Span = tuple[float, float]
"""Its start and width."""


@dataclass(frozen=True)
class Peak:
    words: str
    span: Span


@dataclass(frozen=True)
class Plot:
    label: str
    levels: list[str]
    """The top, the middle and the bottom."""
    path: str
    spoken: str
    peaks: list[Peak]


@dataclass(frozen=True)
class Plots:
    each: list[Plot]
    events: dict[str, list[Span]]
    ticks: Ticks


def plots(case: CaseResult) -> Plots | None:
    data: dict[str, Any] = case.data
    if not data.get("series") or not data.get("seconds"):
        return None
    commands = data.get("commands", [])
    end = max([*data["seconds"], *(each["end"] for each in commands)]) or 1
    events: dict[str, list[Span]] = {}
    for each in commands:
        events.setdefault(each["name"], []).append(_span(each, end))
    peaks: dict[str, list[Peak]] = {label: [] for label in data["series"]}
    for each in data.get("peaks", []):
        peaks.setdefault(each["series"], []).append(Peak(each["name"], _span(each, end)))
    xs, step = [100 * second / end for second in data["seconds"]], _round_up(end / _TICKS_MAX)
    ticks = [(round(100 * step * n / end, 2), f"{step * n:g}") for n in range(int(end / step) + 1)]
    return Plots([_plot(label, xs, values, peaks[label]) for label, values in data["series"].items()], events, ticks)


def _span(period: dict[str, Any], end: float) -> Span:
    """Returns the period's span, made wide enough to be seen."""
    return round(100 * period["start"] / end, 2), round(max(100 * (period["end"] - period["start"]) / end, 0.4), 2)


def _round_up(value: float) -> float:
    """Rounds up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(value))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= value)


def _plot(label: str, xs: list[float], values: list[float | None], peaks: list[Peak]) -> Plot:
    measured = [value for value in values if value is not None]
    top = _round_up(max([value for value in measured if value > 0], default=1))
    points = [
        None if value is None else f"{x:.2f} {100 * (1 - value / top):.1f}"
        for x, value in zip(xs, values, strict=False)
    ]
    # A gap in the data is a gap in the line. `h0` makes a dot of a point that stands alone.
    runs = (filter(None, run) for is_drawn, run in itertools.groupby(points, key=bool) if is_drawn)
    spoken = f"from {min(measured):,.10g} to {max(measured):,.10g}" if measured else "never measured"
    levels = [f"{level:,.10g}" for level in (top, top / 2, 0)]
    return Plot(label, levels, "".join(f"M{'L'.join(run)}h0" for run in runs), spoken, peaks)


@dataclass(frozen=True)
class StateRow:
    label: str
    good: str
    bad: str
    """`good` and `bad` are SVG paths."""
    states: int
    bad_states: int


@dataclass(frozen=True)
class StateMap:
    rows: list[StateRow]
    axis: str
    ticks: Ticks


def state_map(case: CaseResult) -> StateMap | None:
    """Lays out a sweep's states.

    In a long sweep, a column stands for several positions, and is bad if any of them is.
    """
    states: Any = case.data.get("states")
    if not states:
        return None
    axes = {_in_words(variant)[1] for _, variant, _ in states}
    axis = axes.pop() if len(axes) == 1 else "each fault's states, in order"
    first = int(axis != _CRASH_AXIS and all(position for position, _, _ in states))
    count = max(position for position, _, _ in states) + 1 - first
    columns = min(count, _COLUMNS_MAX)
    pitch, by_variant = 100 / columns, dict[str, list[tuple[int, bool]]]()
    for position, variant, violation in states:
        by_variant.setdefault(variant, []).append(((position - first) * columns // count, violation >= 0))

    def bars(chosen: set[int], top: int, height: int) -> str:
        width = pitch * 0.85
        return "".join(f"M{(n + 0.075) * pitch:.2f} {top}h{width:.2f}v{height}h{-width:.2f}z" for n in sorted(chosen))

    rows = []
    for variant, found in sorted(by_variant.items()):
        bad = {column for column, is_bad in found if is_bad}
        good = {column for column, _ in found} - bad
        label = _in_words(variant)[0]
        rows.append(StateRow(label, bars(good, 7, 4), bars(bad, 0, 18), len(found), sum(is_bad for _, is_bad in found)))
    step = max(int(_round_up(count / _TICKS_MAX)), 1)
    places = (place for place in range(0, count + first, step) if place >= first)
    ticks = [(round(100 * (place - first + 0.5) / count, 2), f"{place:,}") for place in places]
    return StateMap(rows, axis, ticks)


def _in_words(variant: str) -> tuple[str, str]:
    """Returns the label of the variant's row, and what its positions count."""
    if variant in _CRASHES:
        return _CRASHES[variant], _CRASH_AXIS
    if variant in _DAMAGES:
        return _DAMAGES[variant], "damaged files, in the order tried"
    if variant.endswith(("switch", "switches")):
        return f"Orders with {variant}", "orders, as they were tried"
    if variant.startswith("SIG"):
        return f"{variant} arrives at a call", "signals, in the order of their calls"
    return _ERRORS.get(variant, f"A call fails with {variant}"), "errors, in the order of their calls"
