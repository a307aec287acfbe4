"""Tells a case as a short story in plain text."""

import os
import re
import shlex
from collections.abc import Mapping
from pathlib import Path

from harness.report.grouping import own_notes
from harness.verdicts import CaseResult

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
# GitHub's runner obeys `::name::` at the start of a line and `##[name]` anywhere; Azure's obeys `##vso[name]`.
_LOG_COMMAND = re.compile(r"(?<=^:):|(?<=\s:):|(?<=##)\[|(?<=##vso)\[")
_VIOLATIONS_SHOWN = 12


def legible(text: str) -> str:
    """Spells out what would steer a terminal, or is illegal in XML."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def printable(text: str) -> str:
    """For standard output, where a CI runner also looks for commands."""
    return _LOG_COMMAND.sub(lambda match: f"\\x{ord(match[0]):02x}", legible(text))


def summary_of(case: CaseResult) -> dict[str, str]:
    summary = case.data.get("summary")
    return {str(label): str(text) for label, text in summary.items()} if isinstance(summary, Mapping) else {}


def replay_command(case: CaseResult, folder: Path | None) -> str:
    """`folder` is the one that holds the results."""
    return shlex.join(["hermes-harness", "replay", str(folder / case.plan)]) if folder and case.plan else ""


def story(case: CaseResult, folder: Path | None = None) -> str:
    lines = [*_labelled("Set-up", case.setup)]
    for violation in sorted(case.violations, key=lambda each: bool(each.known))[:_VIOLATIONS_SHOWN]:
        lines += ["", f"{violation.kind} ({violation.cause})"]
        lines += _labelled("  Printed", [violation.line])
        lines += _labelled("  But" if violation.line else "  Found", [violation.message, *violation.details])
        lines += _labelled("  Known", [violation.known])
    if hidden := len(case.violations[_VIOLATIONS_SHOWN:]):
        lines += ["", f"and {hidden} more"]
    lines += ["", *_labelled("Unknown", case.reasons), *_labelled("Note", own_notes(case))]
    lines += [*_labelled("Repeat", [case.repeat]), *_labelled("Replay", [replay_command(case, folder)])]
    lines += _labelled("History", [os.path.join(folder or "", case.history)] if case.history else [])
    return legible("\n".join(lines).strip("\n"))


def _labelled(label: str, texts: list[str]) -> list[str]:
    lines = [line for text in texts if text for line in text.split("\n")]
    return [f"{'' if index else label:<11}{line}" for index, line in enumerate(lines)]
