"""`report.html`: one file, with no script and nothing to fetch."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.report import grouping
from harness.report.charts import plots, state_map
from harness.report.lanes import lanes
from harness.report.story import legible, replay_command, summary_of
from harness.verdicts import CaseResult, Results, Standing, exit_status

_MOMENTS_MAX = 20_000  # In the whole page. Past this, a timeline keeps only the moments at fault.
_COLUMNS_MAX = 12
_MARKS = {"pass": "✓", "known": "k", "fail": "✗", "unknown": "?", "not-applicable": "–"}
_OUTCOMES = {0: ("pass", "Passed"), 1: ("fail", "Failed"), 3: ("unknown", "Could not judge")}
_SECTIONS: dict[Standing, str] = {"fail": "Failures", "unknown": "Unknown", "known": "Known violations"}


@dataclass(frozen=True)
class _Grid:
    row_axes: list[str]
    column_axis: str
    columns: list[str]
    rows: dict[tuple[str, ...], dict[str, list[CaseResult]]]


def html_report(results: Results) -> str:
    environment = Environment(
        loader=PackageLoader("harness.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    sections = {title: grouping.alike(results.cases, standing) for standing, title in _SECTIONS.items()}
    groups = [group for section in sections.values() for group in section]
    scenarios = grouping.by_scenario(results.cases)
    environment.globals |= {
        "marks": _MARKS,
        "anchors": {case.id: f"case-{number}" for number, case in enumerate(results.cases, 1)},
        "in_full": set(_with_full_timelines(groups)),
        "has_story": _has_story,
        "replay_command": lambda case: replay_command(case, Path()),
        **{
            each.__name__: each
            for each in (grouping.tally_of, grouping.own_notes, summary_of, lanes, plots, state_map, grid)
        },
    }
    return environment.get_template("report.html").render(
        results=results,
        subject=grouping.subject(results),
        outcome=_OUTCOMES[exit_status(results.cases)],
        scenarios=sorted(scenarios.items(), key=lambda item: min(map(_urgency, item[1]))),
        sections=sections,
        unmatched=(grouping.UNMATCHED_TITLE, grouping.unmatched_lines(results.cases)),
        passing=[case for case in results.cases if case.standing == "pass" and _has_story(case)],
    )


def _urgency(case: CaseResult) -> int:
    return list(_SECTIONS).index(case.standing) if case.standing in _SECTIONS else len(_SECTIONS)


def _has_story(case: CaseResult) -> bool:
    return case.standing in _SECTIONS or (case.standing == "pass" and bool(case.data or grouping.own_notes(case)))


def _with_full_timelines(groups: list[list[CaseResult]]) -> Iterator[str]:
    """The first case of each group is served first."""
    room = _MOMENTS_MAX
    for case in [*(group[0] for group in groups), *(case for group in groups for case in group[1:])]:
        if len(case.timeline) <= room:
            room -= len(case.timeline)
            yield case.id


def grid(cases: list[CaseResult]) -> _Grid:
    """The longest axis that fits goes across, and the others go down."""
    axes = dict.fromkeys(axis for case in cases for axis in case.cell)
    values = {axis: list(dict.fromkeys(case.cell.get(axis, "") for case in cases)) for axis in axes}
    fitting = [axis for axis in axes if len(values[axis]) <= _COLUMNS_MAX]
    across = max(fitting, key=lambda axis: len(values[axis]), default="")
    down = [axis for axis in axes if axis != across]
    rows: dict[tuple[str, ...], dict[str, list[CaseResult]]] = {}
    for case in cases:
        row = rows.setdefault(tuple(case.cell.get(axis, "") for axis in down), {})
        row.setdefault(case.cell.get(across, ""), []).append(case)
    return _Grid(down, across, values.get(across, [""]), rows)
