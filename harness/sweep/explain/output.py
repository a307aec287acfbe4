"""Picks the few lines of a program's output that a finding quotes."""

import re

_LINE_MAX = 400
_TRACEBACK = "Traceback (most recent call last):"
# The first kind that any line has is taken, since a later line often only refers to "this error".
_ERRORS = (
    re.compile(r"^[\w.$]*(Error|Exception)\b.*:|\bpanicked at\b"),
    re.compile(r"\b(?i:error|fatal|panic|exception)(\[\w+\])?:|\b(ERROR|FATAL|CRITICAL)\b"),
)


def telling_lines(output: str, count: int) -> list[str]:
    """Returns the last lines. The line that names the error is always included, however much is printed after it."""
    lines = [line for line in output.splitlines() if line.strip()]
    shown, error = lines[-count:], _error_in(lines)
    if error is not None and error < len(lines) - count:
        shown[0] = lines[error]
    return [line if len(line) <= _LINE_MAX else f"{line[:_LINE_MAX]}..." for line in shown]


def _error_in(lines: list[str]) -> int | None:
    starts = [index for index, line in enumerate(lines) if line.endswith(_TRACEBACK)]
    if starts:
        return next((index for index in range(starts[-1] + 1, len(lines)) if not lines[index][0].isspace()), None)
    matches = (
        index for kind in _ERRORS for index in reversed(range(len(lines))) if kind.search(lines[index][:_LINE_MAX])
    )
    return next(matches, None)
