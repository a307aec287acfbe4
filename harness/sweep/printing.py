"""Prints a sweep's results as plain text."""

from collections.abc import Iterator

from harness.state.wording import counted
from harness.sweep.explain.coverage import COVERED
from harness.verdicts import CaseResult, Results


def lines_of(results: Results) -> Iterator[str]:
    said: set[str] = set()
    for case in results.cases:
        yield from map(printable, _case_lines(case, said))


def _case_lines(case: CaseResult, said: set[str]) -> Iterator[str]:
    name = " ".join(case.cell.values())
    found = f", {counted(len(case.violations), 'cause')}" if case.violations else ""
    yield f"{case.standing.upper():8}{name}: {counted(case.states or 0, 'state')}{found}"
    if case.reasons and said.issuperset(case.reasons):
        yield "        for the same reason as above"
    for remark in (*case.reasons, *case.notes):
        if remark not in said or remark.startswith(COVERED):
            said.add(remark)
            yield from (f"        {line}" for line in remark.splitlines())
    yield from (f"        known: {each.message} ({each.known})" for each in case.violations if each.known)
    new = [each for each in case.violations if not each.known]
    for violation in new:
        yield ""
        yield f"  {violation.kind}: {violation.message}"
        yield from (f"    {line}" for line in violation.details)
    if new:
        yield ""


def printable(line: str) -> str:
    """Escapes what a terminal would act on, since output and file names may hold escape codes and stray bytes."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in line)
