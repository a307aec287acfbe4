"""Annotations and a job summary for GitHub Actions."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.report.grouping import (
    UNMATCHED_TITLE,
    alike,
    by_scenario,
    headline,
    known_violations,
    tally_of,
    unmatched_lines,
)
from harness.report.story import legible, printable, story
from harness.verdicts import CaseResult, Results, exit_status

_ANNOTATIONS_MAX = 10  # GitHub shows this many of each level for a step, and drops the rest.
_STORY_MAX = 4_000
_SUMMARY_BYTES_MAX = 900_000  # GitHub refuses a step's summary of more than 1 MiB.
_OUTCOMES = {0: "passed", 1: "failed", 3: "could not judge"}


def annotations(results: Results, folder: Path | None) -> Iterator[str]:
    groups = _troubles(results)
    shown = groups if len(groups) <= _ANNOTATIONS_MAX else groups[: _ANNOTATIONS_MAX - 1]
    for group in shown:
        yield _command("error", _title(group), story(group[0], folder)[:_STORY_MAX])
    if hidden := sum(map(len, groups[len(shown) :])):
        yield _command("error", "hermes-harness", f"{hidden} more cases did not pass; see the job summary.")
    if not groups and exit_status(results.cases):
        yield _command("error", "hermes-harness", "Nothing was judged.")
    if results.fixed:
        listed = "\n".join(f"{each.kind} ({each.cause}) in {each.case}" for each in results.fixed)
        yield _command("notice", "Fixed, so remove from the baseline", listed[:_STORY_MAX])


def _command(level: str, title: str, message: str) -> str:
    def escaped(text: str, special: str) -> str:
        return "".join(f"%{ord(each):02X}" if each in special else each for each in printable(text))

    title, message = escaped(title, "%\n:,"), escaped(message, "%\n")
    return f"::{level} title={title}::{message}"


def _troubles(results: Results) -> list[list[CaseResult]]:
    return [*alike(results.cases, "fail"), *alike(results.cases, "unknown")]


def _title(group: list[CaseResult]) -> str:
    return f"{group[0].verdict}: {group[0].id}" + (f" and {len(group) - 1} more" if group[1:] else "")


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
    rows = [
        f"| {_code(name).replace('|', '¦')} | {tally_of(cases)} |"
        for name, cases in by_scenario(results.cases).items()
        if any(case.standing != "pass" for case in cases)
    ]
    if rows:
        yield "\n".join(["| Scenario | Cases |", "|---|---|", *rows])
    for group in _troubles(results):
        yield f"### {_code(_title(group))}\n\n{_fenced(story(group[0], folder)[:_STORY_MAX])}"
    if results.fixed:
        yield "### Fixed, so remove from the baseline"
        yield _fenced("\n".join(f"{each.kind} ({each.cause}) in {each.case}" for each in results.fixed))
    if known := known_violations(results.cases):
        yield "### Known"
        yield _fenced("\n".join(f"{each.kind} ({each.cause}), {len(ids)} case(s): {each.known}" for each, ids in known))
    if lines := unmatched_lines(results.cases):
        yield f"### {UNMATCHED_TITLE}"
        yield _fenced("\n".join(f"{count:>4} case(s)  {line}" for line, count in lines))


# Only in code does GitHub leave text alone: elsewhere it makes links, mentions and emoji even of escaped text.
def _code(text: str) -> str:
    ticks = _more_ticks_than(text)
    return f"{ticks} {legible(text).replace(chr(10), ' ')} {ticks}"


def _fenced(text: str) -> str:
    fence = _more_ticks_than(text).ljust(3, "`")
    return f"{fence}text\n{legible(text)}\n{fence}"


def _more_ticks_than(text: str) -> str:
    return "`" + max(re.findall("`+", text), key=len, default="")
