"""Annotations and a job summary for GitHub Actions."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from harness.report.causes import causes_in_words, counted, issues
from harness.report.grouping import UNMATCHED_TITLE, by_scenario, doubts, headline, tally_of, unmatched_lines
from harness.report.story import doubt_story, heading, issue_story, legible, printable, told
from harness.verdicts import Location, Results, exit_status

_ANNOTATIONS_MAX = 10  # GitHub shows this many of each level for a step, and drops the rest.
_STORY_MAX = 4_000
_ROWS_MAX = 100
_SUMMARY_BYTES_MAX = 900_000  # GitHub refuses a step's summary of more than 1 MiB.
_OUTCOMES = {0: "passed", 1: "failed", 3: "could not judge"}


def annotations(results: Results, folder: Path | None) -> Iterator[str]:
    troubles = _troubles(results, folder)
    shown = troubles if len(troubles) <= _ANNOTATIONS_MAX else troubles[: _ANNOTATIONS_MAX - 1]
    yield from (_command("error", title, text, _place(location)) for title, text, location in shown)
    if hidden := len(troubles) - len(shown):
        yield _command("error", "hermes-harness", f"{hidden} more are in the job summary.")
    if not troubles and exit_status(results.cases):
        yield _command("error", "hermes-harness", "Nothing was judged.")
    if results.fixed:
        listed = "\n".join(f"{each.kind} ({each.cause}) in {each.case}" for each in results.fixed)
        yield _command("notice", "Fixed, so remove from the baseline", listed[:_STORY_MAX])


def _place(location: Location | None) -> dict[str, str]:
    """Returns an annotation's file and line.

    GitHub needs a path in the repository, which an installed package lacks.
    """
    if not location:
        return {}
    file, top = Path(location.file).resolve(), Path(os.environ.get("GITHUB_WORKSPACE", "")).resolve()
    if not file.is_relative_to(top) or {"site-packages", "dist-packages"}.intersection(file.parts):
        return {}
    return {"file": file.relative_to(top).as_posix(), "line": str(location.line)}


def _command(level: str, title: str, message: str, place: Mapping[str, str] = {}) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(text))

    properties = ",".join(name + "=" + escaped(text, "%\n:,") for name, text in {**place, "title": title}.items())
    return f"::{level} {properties}::" + escaped(message, "%\n")


def _troubles(results: Results, folder: Path | None) -> list[tuple[str, str, Location | None]]:
    """Returns the title, the story and the source line of each issue, and then of each doubt."""
    found = [
        (heading(n, each), issue_story(each, folder), each.example[1][0].location)
        for n, each in enumerate(issues(results.cases, known=False), 1)
    ]
    for cases in doubts(results.cases):
        found.append((f"Could not be judged: {counted(len(cases), 'case')}", doubt_story(cases, folder), None))
    return [(title, text[:_STORY_MAX], location) for title, text, location in found]


def job_summary(results: Results, folder: Path | None) -> str:
    blocks, size = [], 0
    for block in _blocks(results, folder):
        size += len(block.encode()) + 2
        if size > _SUMMARY_BYTES_MAX:
            blocks.append("The rest is in `report.html`.")
            break
        blocks.append(block)
    return "\n\n".join(blocks) + "\n"


def _blocks(results: Results, folder: Path | None) -> Iterator[str]:
    yield f"## hermes-harness {_OUTCOMES[exit_status(results.cases)]}"
    yield _code(headline(results))
    if found := issues(results.cases, known=False):
        yield f"### {causes_in_words(found)}"
        rows = [f"| {_cell(heading(n, each))} | {_cell(told(each.example[1][0]))} |" for n, each in enumerate(found, 1)]
        yield "\n".join(["| Gravest first | For example |", "|---|---|", *rows[:_ROWS_MAX]])
    for title, text, _ in _troubles(results, folder):
        yield f"<details><summary>\n\n{_code(title)}\n\n</summary>\n\n{_fenced(text)}\n\n</details>"
    if results.fixed:
        yield "### Fixed, so remove from the baseline"
        yield _fenced("\n".join(f"{each.kind} ({each.cause}) in {each.case}" for each in results.fixed))
    if known := issues(results.cases, known=True):
        yield f"### Known: {causes_in_words(known)}"
        yield _fenced("\n".join(f"{each.title}: {each.extent}\n    {each.reason}" for each in known))
    rows = [
        f"| {_cell(name)} | {tally_of(cases)} |"
        for name, cases in by_scenario(results.cases).items()
        if any(case.standing != "pass" for case in cases)
    ]
    if rows:
        yield "\n".join(["| Scenario | Cases |", "|---|---|", *rows])
    if lines := unmatched_lines(results.cases):
        yield f"### {UNMATCHED_TITLE}"
        yield _fenced("\n".join(f"{count:>4} case(s)  {line}" for line, count in lines))


# Only in code does GitHub leave text alone: elsewhere it makes links, mentions and emoji even of escaped text.
def _code(text: str) -> str:
    ticks = _more_ticks_than(text)
    return f"{ticks} {legible(text).replace(chr(10), ' ')} {ticks}"


def _cell(text: str) -> str:
    return _code(text).replace("|", "¦")


def _fenced(text: str) -> str:
    fence = _more_ticks_than(text).ljust(3, "`")
    return f"{fence}text\n{legible(text)}\n{fence}"


def _more_ticks_than(text: str) -> str:
    return "`" + max(re.findall("`+", text), key=len, default="")
