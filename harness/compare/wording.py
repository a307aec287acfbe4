"""Turns what a comparison has found into violations."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from harness.compare.accepted import FILE, as_pattern
from harness.compare.diff import CodeChange
from harness.compare.place import Scope
from harness.compare.trials import Trial, TrialResult
from harness.state.fields import ITSELF, LINE, MEMBER, NULL
from harness.state.regression import MODE, Regression, Rule
from harness.state.wording import counted, listed
from harness.verdicts import EvidenceTable, Kind, Location, Violation

_KINDS: dict[Rule, Kind] = {
    "damages": "corruption",
    "loses": "data-loss",
    "exposes": "leak",
    "alters": "data-loss",
    "omits": "data-loss",
    "leaves": "false-claim",
    "repeats": "unexplained-change",
}
_SENTENCES: dict[Rule, str] = {
    "damages": "damages {place}, which the base leaves sound",
    "loses": "loses {values} in {place} that the base keeps",
    "exposes": "exposes a secret in {place}, which the base does not",
    "alters": "leaves {values} in {place} other than the base does",
    "omits": "leaves out {values} in {place} that the base writes",
    "leaves": "exits 0, and leaves {values} in {place} that the base removes",
    "repeats": "writes {values} in {place} more often than the base does",
}
_WIDER_MODE = "lets more users read {place} than the base does"
_ROWS_SHOWN, _VALUE_SHOWN, _PLACES_APART_MAX = 5, 70, 4


def by_place(regressions: Sequence[Regression], scope: Scope) -> dict[str, list[Regression]]:
    """Each place is a line that accepts it. It names a column if only that differs, and a folder for many files."""
    gone = {each.path for each in regressions if each.address == ITSELF and each.base == "a file"}
    tables = defaultdict[tuple[str, str], list[Regression]](list)
    for each in regressions:
        is_whole = each.path in gone or each.column in (ITSELF, LINE)
        tables[
            scope.place_of(each.path) if each.path else "output", "" if is_whole else each.column.partition(".")[0]
        ].append(each)
    folders = defaultdict[str, set[str]](set)
    for path, _ in tables:
        folders[_top(path)].add(path)
    places = defaultdict[str, list[Regression]](list)
    for (path, table), own in tables.items():
        columns = {each.column for each in own}
        place = f"{path}:{columns.pop() if len(columns) == 1 else table}" if table else path
        rule = min(own, key=_rank).rule
        places[f"{rule} {f'{_top(path)}/*' if len(folders[_top(path)]) > _PLACES_APART_MAX else place}"] += own
    return dict(sorted(places.items(), key=lambda item: min(map(_rank, item[1]))))


def _rank(regression: Regression) -> int:
    return list(_KINDS).index(regression.rule)


def shortened(trial: Trial) -> Trial:
    """For a message. The list of trials has the whole values."""

    def short(value: str) -> str:
        head = value.partition("\n")[0][:_VALUE_SHOWN]
        return (
            value if len(value) <= _VALUE_SHOWN * 2 and "\n" not in value else f"{head}... ({len(value):,} characters)"
        )

    return trial.with_arguments(*(each._replace(values=tuple(map(short, each.values))) for each in trial.arguments))


def _top(path: str) -> str:
    return f"{path.partition(MEMBER)[0]}!" if MEMBER in path else "/".join(path.split("/")[: 1 + path.startswith("~")])


def violation(
    line: str, regressions: list[Regression], report: TrialResult, command: str, changes: list[CodeChange]
) -> Violation:
    assert report.finding
    rule, _, place = (cause := as_pattern(line)).partition(" ")
    regressions = sorted(
        regressions, key=lambda each: (each.rule != rule, each.base in (None, NULL), _is_a_number(each))
    )
    first, (base_status, status) = regressions[0], report.finding.statuses
    sentence = _WIDER_MODE if first.address == MODE else _SENTENCES[first.rule]
    sentence = sentence.format(place=place, values=counted(len(regressions), "value"))
    rows = [_row(each) for each in regressions[:_ROWS_SHOWN]]
    details = [
        *(f"{name}: before {before}; base {base}; new {new}" for name, before, base, new in rows),
        *circumstances(report),
        *([f"The base exits {base_status}, and the new version {status}."] if base_status != status else []),
        *guilty_lines(report, changes),
        accepting(line),
    ]
    outputs = tuple(each.strip() for each in report.finding.outputs)
    tables = (
        EvidenceTable(
            title="Records",
            columns=("Record", "Before", "Base", "New"),
            rows=tuple(rows),
            marked=tuple(range(len(rows))),
        ),
        EvidenceTable(title="Output", columns=("Base", "New"), rows=(outputs,)),
    )
    message = f"`{command}` {sentence}"
    return Violation(
        kind=_KINDS[first.rule],
        cause=cause,
        message=message,
        details=tuple(details),
        tables=tables,
        location=_location(report, changes),
        command=report.trial.command.replace(":", ""),
    )


def _is_a_number(regression: Regression) -> bool:
    """A text tells a reader more."""
    return not any(map(str.isalpha, regression.base or ""))


def _location(report: TrialResult, changes: list[CodeChange]) -> Location | None:
    """Only if the run has reached the changes of one function alone, since which of several did it is unknown."""
    reached = [changes[number] for number in sorted(report.reached)]
    if len({(each.path, each.function) for each in reached}) != 1 or not reached[0].line:
        return None
    first = reached[0]
    return Location(file=first.path, line=first.line, function=first.function, source=first.text)


def accepting(line: str) -> str:
    return f"If that is meant, add this line to {FILE}:  {as_pattern(line)}"


def circumstances(report: TrialResult) -> Iterator[str]:
    trial = report.trial
    if trial.edits:
        yield f"The home was edited first: {'; '.join(map(str, trial.edits))}."
    if trial.meanwhile:
        yield f"Once it had read the file, another process changed it: {trial.meanwhile}."
    if trial.days_later:
        yield f"It ran {trial.days_later:g} days after the home was last used."
    if trial.answers:
        yield f"Its prompts were answered with {', '.join(map(repr, trial.answers))}."
    if failed := trial.failed_call:
        yield f"Call {failed.number} to {failed.op} {failed.path} failed with {failed.error}, as did those after it."


def guilty_lines(report: TrialResult, changes: list[CodeChange]) -> Iterator[str]:
    reached = sorted((changes[number] for number in report.reached), key=lambda each: not each.may_write)
    if reached:
        yield f"Changes that it reached: {listed([where(each) for each in reached])}."


def where(change: CodeChange) -> str:
    return f"{change.path}:{change.line}" if change.line else change.path


def _row(regression: Regression) -> tuple[str, str, str, str]:
    """Nothing is masked, since every secret in these homes is made up."""

    # Of two long values, the part that differs is shown.
    base, new = regression.base or "", regression.new or ""
    alike = next(
        (at for at, pair in enumerate(zip(base, new, strict=False)) if pair[0] != pair[1]), min(len(base), len(new))
    )
    start = alike - _VALUE_SHOWN // 4 if alike > _VALUE_SHOWN * 3 // 4 else 0

    def shown(value: str | None) -> str:
        if value is None:
            return "(none)"
        head, tail = "..." if start else "", "..." if len(value) > start + _VALUE_SHOWN else ""
        return f"{head}{value[start : start + _VALUE_SHOWN]!r}{tail}"

    name = f"{regression.path.rpartition('/')[2]} {regression.address}".strip()
    return name, shown(regression.before), shown(regression.base), shown(regression.new)


def tried(report: TrialResult, command: str) -> str:
    """A line for the list of all that a search has run."""
    trial, ending = report.trial, "no end" if report.status is None else f"exit {report.status}"
    changes = filter(None, [*trial.edits, trial.meanwhile, trial.failed_call])
    later = [f"{trial.days_later:g} days later"] if trial.days_later else []
    said = "; ".join([command, *later, *map(str, changes)]).replace("\n", " ")
    return f"{report.seconds:5.1f} s  {ending:8} {len(report.reached):3} reached  {said}\n"
