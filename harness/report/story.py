"""Tells a case as a short story in plain text."""

import hashlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness.report.causes import Issue, gravest_first
from harness.report.grouping import own_notes
from harness.report.wording import account
from harness.verdicts import CaseResult, Violation

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub's runner obeys `::name::` at the start of a line and `##[name]` anywhere; Azure's obeys `##vso[name]`.
_LOG_COMMAND = re.compile(r"(?<=^:):|(?<=\s:):|(?<=##)\[|(?<=##vso)\[")
_VIOLATIONS_SHOWN = 12
_OTHERS_SHOWN = 8


def legible(text: str) -> str:
    """Escapes the characters that would control a terminal, or are illegal in XML."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """Makes text safe for standard output, where a CI runner also looks for commands."""
    return _LOG_COMMAND.sub(lambda match: f"\\x{ord(match[0]):02x}", legible(text))


def file_stem(case_id: str) -> str:
    """Returns a name that is readable, short enough for any file system or link, and different for each id."""
    readable = re.sub(r"[^A-Za-z0-9.]+", "-", case_id).strip("-")[:120]
    return f"{readable}-{hashlib.sha256(case_id.encode(errors='replace')).hexdigest()[:8]}"


def summary_of(case: CaseResult) -> dict[str, str]:
    summary = case.data.get("summary")
    return {str(label): str(text) for label, text in summary.items()} if isinstance(summary, Mapping) else {}


def replay_command(case: CaseResult, folder: Path | None) -> str:
    """Returns the command that repeats the case. `folder` is the one that holds the results."""
    return shlex.join(["hermes-harness", "replay", str(folder / case.plan)]) if folder and case.plan else ""


def told(violation: Violation) -> str:
    """Describes the violation in one line."""
    brief = account(violation).brief
    return f"printed “{violation.line}”, but {brief}" if violation.line else brief


def gist(issue: Issue) -> str:
    """Describes the issue in one line, which says so if its figures are only one case's."""
    line = told(issue.example[1][0])
    is_shared = all(line in map(told, violations) for _, violations in issue.found.values())
    return line if is_shared else f"in one of these cases, {line}"


def heading(number: int, issue: Issue) -> str:
    return f"{number}. {issue.title}: {issue.extent}"


def issue_story(issue: Issue, folder: Path | None = None) -> str:
    """Tells the issue's example in full, and lists its other cases."""
    example, violations = issue.example
    return _with_others(example, issue.cases, story(example, folder, violations))


def doubt_story(cases: list[CaseResult], folder: Path | None = None) -> str:
    return _with_others(cases[0], cases, story(cases[0], folder))


def _with_others(example: CaseResult, cases: list[CaseResult], text: str) -> str:
    others = [case.id for case in cases if case is not example]
    shown = others[:_OTHERS_SHOWN]
    if len(others) > _OTHERS_SHOWN:
        shown.append(f"and {len(others) - _OTHERS_SHOWN:,} more")
    lines = [*_labelled(example.verdict.upper(), [example.id]), text, *_labelled("Likewise", shown)]
    return legible("\n".join(lines))


def story(case: CaseResult, folder: Path | None = None, only: Sequence[Violation] = ()) -> str:
    lines, violations = [*_labelled("Set-up", case.setup)], gravest_first(only or case.violations)
    for violation in violations[:_VIOLATIONS_SHOWN]:
        words = account(violation)
        lines += ["", f"{violation.kind} ({violation.cause})"]
        lines += _labelled("  Printed", [violation.line])
        lines += _labelled("  But" if violation.line else "  Found", [words.brief, *words.details, *words.worse])
        lines += [*_labelled("  On disk", list(violation.on_disk)), *_labelled("  Known", [violation.known])]
    if hidden := len(violations[_VIOLATIONS_SHOWN:]):
        lines += ["", f"and {hidden} more"]
    lines += ["", *_labelled("Unknown", case.reasons), *_labelled("Note", own_notes(case))]
    lines += [*_labelled("Repeat", [case.repeat]), *_labelled("Replay", [replay_command(case, folder)])]
    lines += _labelled("History", [os.path.join(folder or "", case.history)] if case.history else [])
    return legible("\n".join(lines).strip("\n"))


def _labelled(label: str, texts: list[str]) -> list[str]:
    lines = [line for text in texts if text for line in text.split("\n")]
    return [f"{'' if index else label:<11}{line}" for index, line in enumerate(lines)]
