"""`report.html`: one file with nothing to fetch. All can be read without its script, which filters and copies."""

import base64
import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined

from harness.report import grouping
from harness.report.causes import KINDS, causes_in_words, counted, gravest_first, issues
from harness.report.charts import plots, state_map
from harness.report.lanes import lanes
from harness.report.story import file_stem, gist, legible, replay_command, summary_of, told
from harness.report.wording import CURE, account
from harness.verdicts import CaseResult, Results, Standing, Violation, exit_status

_MOMENTS_MAX = 10_000  # This is for the whole page. Past it, a timeline keeps only what the verdict rests on.
_COLUMNS_MAX = 12
_MARKS = {"pass": "✓", "known": "k", "fail": "✗", "unknown": "?", "not-applicable": "–"}
_OUTCOMES = {0: ("pass", "Passed"), 1: ("fail", "Failed"), 3: ("unknown", "Could not judge")}
_TROUBLED: tuple[Standing, ...] = ("fail", "unknown", "known")
_ROLES = {
    "harm": "This call did the harm",
    "suspect": "This call may have begun the harm",
    "lost": "This write is lost",
}


@dataclass(frozen=True)
class _Grid:
    row_axes: list[str]
    column_axis: str
    columns: list[str]
    rows: dict[tuple[str, ...], dict[str, list[CaseResult]]]


def html_report(results: Results) -> str:
    loader = PackageLoader("harness.report")
    environment = Environment(
        loader=loader,
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: legible(value) if type(value) is str else value,
    )
    new, known = issues(results.cases, known=False), issues(results.cases, known=True)
    doubts = grouping.doubts(results.cases)
    told_cases = sorted(filter(_has_story, results.cases), key=_urgency)
    examples = [*(each.example[0] for each in new), *(each[0] for each in doubts), *(each.example[0] for each in known)]
    helpers = (
        grouping.tally_of,
        grouping.own_notes,
        summary_of,
        account,
        told,
        gist,
        untold,
        gravest_first,
        causes_in_words,
        counted,
    )
    environment.globals |= {
        "marks": _MARKS,
        "kinds": KINDS,
        "roles": _ROLES,
        "anchor": lambda case: file_stem(case.id),
        "cause_anchor": lambda cause, reason: file_stem(" ".join(filter(None, [*cause, reason]))),
        "in_full": set(_with_full_timelines([*examples, *told_cases])),
        "relative_link": lambda path: f"./{quote(path, errors='replace')}",
        "has_story": _has_story,
        "replay_command": lambda case: replay_command(case, Path()),
        **{each.__name__: each for each in (*helpers, lanes, plots, state_map, grid)},
    }
    script = loader.get_source(environment, "report.js")[0]
    return environment.get_template("report.html").render(
        results=results,
        subject=grouping.subject(results),
        outcome=_OUTCOMES[exit_status(results.cases)],
        new=new,
        known=known,
        doubts=doubts,
        scenarios=sorted(grouping.by_scenario(results.cases).items(), key=lambda item: min(map(_urgency, item[1]))),
        cases=told_cases,
        found_kinds={each.kind for case in results.cases for each in case.violations},
        unmatched=(grouping.UNMATCHED_TITLE, grouping.unmatched_lines(results.cases)),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _urgency(case: CaseResult) -> int:
    return _TROUBLED.index(case.standing) if case.standing in _TROUBLED else len(_TROUBLED)


def _has_story(case: CaseResult) -> bool:
    is_worth_it = bool(case.data or case.timeline or grouping.own_notes(case))
    return case.standing in _TROUBLED or (case.standing == "pass" and is_worth_it)


def _with_full_timelines(cases: list[CaseResult]) -> Iterator[str]:
    room = _MOMENTS_MAX
    for case in {case.id: case for case in cases}.values():
        if len(case.timeline) <= room:
            room -= len(case.timeline)
            yield case.id


def untold(violation: Violation) -> list[str]:
    """Returns the violation's details, without the cure and the lines that repeat a row of one of its tables."""

    def words(*texts: str) -> set[str]:
        return set(re.findall(r"\w+", " ".join(texts).lower()))

    rows = [words(*table.columns, *row) for table in violation.tables for row in table.rows]
    lines = [line for line in account(violation).details if not line.startswith(CURE)]
    return [line for line in lines if not any(words(line) <= row for row in rows)]


def grid(cases: list[CaseResult]) -> _Grid:
    """Lays the cases out as a grid. The longest axis that fits goes across, and the others go down."""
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
