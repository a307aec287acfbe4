"""Progress, then each issue as a story, then the matrix. A target's output is never taken for markup."""

import itertools
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeElapsedColumn
from rich.text import Text

from harness.report.causes import causes_in_words, counted, issues
from harness.report.grouping import (
    UNMATCHED_TITLE,
    by_scenario,
    doubts,
    headline,
    own_notes,
    tally,
    tally_of,
    unmatched_lines,
)
from harness.report.story import doubt_story, gist, heading, issue_story, printable, summary_of
from harness.verdicts import CaseResult, Results, Standing

_MARKS: dict[Standing, tuple[str, str]] = {
    "pass": (".", "green"),
    "known": ("k", "cyan"),
    "fail": ("F", "bold red"),
    "unknown": ("?", "bold yellow"),
    "not-applicable": ("-", "dim"),
}
_MARKS_PER_LINE = 80
_RECALLED = 10


def console() -> Console:
    # It is bound to the stream as it is now, since pytest's own output is sent elsewhere while cases run.
    return Console(file=sys.stdout, markup=False, emoji=False, highlight=False, soft_wrap=True)


def running_marks(out: Console, total: int | None = None) -> Callable[[Standing], None]:
    """Prints a mark for each run, and the count so far at the end of each line."""
    counts = itertools.count(1)

    def mark(standing: Standing) -> None:
        count = next(counts)
        ending = f" {count}/{total}\n" if total else f" {count}\n"
        out.print(_MARKS[standing][0], end=ending if count % _MARKS_PER_LINE == 0 or count == total else "")

    return mark


@contextmanager
def progress(out: Console, total: int) -> Iterator[Callable[[CaseResult], None]]:
    """Shows a bar on a terminal, or a mark for each case in a log.

    It starts no thread, since cases fork this process.
    """
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False))
    bar = Progress(
        *columns, console=out, auto_refresh=False, transient=True, redirect_stdout=False, redirect_stderr=False
    )
    task, seen, mark = bar.add_task("", total=total), Counter[Standing](), running_marks(out, total)

    def advance(result: CaseResult) -> None:
        seen[result.standing] += 1
        if out.is_terminal:
            bar.update(task, advance=1, description=tally(seen), refresh=True)
        else:
            mark(result.standing)

    if out.is_terminal:
        bar.start()
    try:
        yield advance
    finally:
        if out.is_terminal:
            bar.stop()


def print_results(out: Console, results: Results, folder: Path | None = None) -> None:
    """Prints the results. `folder` is the one that holds the plans."""
    found = issues(results.cases, known=False)
    for number, issue in enumerate(found, 1):
        out.print(printable(f"\n{heading(number, issue)}"), style=_MARKS["fail"][1])
        out.print(printable(issue_story(issue, folder)))
    for cases in doubts(results.cases):
        out.print(f"\nCould not be judged: {counted(len(cases), 'case')}", style=_MARKS["unknown"][1])
        out.print(printable(doubt_story(cases, folder)))
    _print_baseline(out, results)
    out.print()
    for scenario, cases in by_scenario(results.cases).items():
        for line in _matrix(scenario, cases):
            out.print(line)
    for case in results.cases:
        if summary := summary_of(case):
            out.print(printable(f"\n{case.id}"), style="bold")
            width = max(map(len, summary))
            out.print(printable("\n".join(f"  {label:<{width}}  {text}" for label, text in summary.items())))
    notes = Counter(
        f"{case.scenario}: {note}" for case in results.cases if case.verdict == "pass" for note in own_notes(case)
    )
    for index, (note, count) in enumerate(notes.items()):
        gap = "" if index else "\n"
        out.print(printable(f"{gap}Note, {count} passing in {note}"), style="dim")
    for index, (text, count) in enumerate(unmatched_lines(results.cases)):
        title = "" if index else f"\n{UNMATCHED_TITLE}, with the cases of each:\n"
        out.print(printable(f"{title}{count:>6}  {text}"))
    if found[1:]:  # The gravest issues are repeated at the end, since that is what stays on the screen.
        out.print(f"\n{causes_in_words(found)}", style="bold")
        for number, issue in enumerate(found[:_RECALLED], 1):
            out.print(printable(f"{heading(number, issue)}\n   {gist(issue)}"))
        if len(found) > _RECALLED:
            out.print(f"and {len(found) - _RECALLED} less grave, above")
    out.print(printable(f"\n{headline(results)}"), style="bold")


def _marks(cases: Sequence[CaseResult]) -> Text:
    return Text.assemble(*(_MARKS[case.standing] for case in cases))


def _matrix(scenario: str, cases: list[CaseResult]) -> Iterator[Text]:
    """Yields one line if every cell agrees.

    Otherwise it yields a row for each value of each axis, to show which matters.
    """
    verdicts = {case.verdict for case in cases}
    yield Text.assemble(f"{printable(scenario):<36} ", _marks(cases), f"  {tally_of(cases)}")
    if verdicts == {"not-applicable"}:
        yield from (Text(printable(f"    {reason}"), style="dim") for reason in cases[0].reasons[:1])
    for axis in cases[0].cell if verdicts & {"fail", "unknown"} and len(verdicts) > 1 else ():
        values = dict.fromkeys(case.cell.get(axis, "") for case in cases)
        for value in values if len(values) > 1 else ():
            row = [case for case in cases if case.cell.get(axis) == value]
            yield Text.assemble(printable(f"    {f'{axis}={value}':<32} "), _marks(row))


def _print_baseline(out: Console, results: Results) -> None:
    for issue in issues(results.cases, known=True):
        out.print(printable(f"\nKNOWN  {issue.title}: {issue.extent}, such as {issue.example[0].id}"), style="cyan")
        out.print(printable(f"       {issue.reason}"))
    if results.fixed:
        out.print(
            "\nFIXED  These no longer happen. Remove them from the baseline, with --write-baseline.", style="green"
        )
    for each in results.fixed:
        out.print(printable(f"       {each.kind} ({each.cause}) in {each.case}"))
