"""A failed sweep as a test's failure. It must fit on a screen, so only the gravest finding is told in full."""

from collections.abc import Iterator
from pathlib import Path

from harness.report.causes import counted, gravest_first
from harness.report.story import printable
from harness.verdicts import WORSE, CaseResult, Results, Violation

_OTHERS_SHOWN = 8


def sweep_summary(results: Results, folder: Path | None = None, *, in_full: bool = False) -> str:
    """Returns the text of the failure. `folder` is the one that holds the reports."""
    found = gravest_first(each for case in results.cases for each in case.violations if not each.known)
    lines = [line for each in (found if in_full else found[:1]) for line in (*_whole(each), "")]
    if others := [] if in_full else found[1:]:
        lines += [f"{counted(len(others), 'more finding')}:", *map(_in_a_line, others[:_OTHERS_SHOWN])]
        lines += [f"  and {len(others) - _OTHERS_SHOWN} more"] if others[_OTHERS_SHOWN:] else []
    lines += _doubts(results.cases)
    if folder:
        lines.append(f"Report: {folder / 'report.html'}")
    return printable("\n".join(lines).rstrip())


def _whole(violation: Violation) -> list[str]:
    return [f"{violation.kind}: {violation.message}", *(f"  {line}" for line in violation.details)]


def _in_a_line(violation: Violation) -> str:
    place = f"{violation.location}: " if violation.location else ""
    worse = "".join(f". {line}" for line in violation.details if line.startswith(WORSE))
    return f"  {place}{violation.kind}: {violation.message}{worse}"


def _doubts(cases: list[CaseResult]) -> Iterator[str]:
    faults: dict[str, list[str]] = {}
    for case in cases:
        for reason in case.reasons or (["no state was judged"] if case.verdict == "unknown" else []):
            faults.setdefault(reason, []).append(case.cell["fault"])
    for reason, names in faults.items():
        first, *rest = reason.splitlines()
        yield f"unknown ({', '.join(names)}): {first}"
        yield from (f"  {line}" for line in rest)
