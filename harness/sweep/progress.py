"""Reports a sweep's progress. The sweeping process writes it to files, and the one that the user started shows it."""

import math
import os
import pickle
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from harness.sweep.printing import printable
from harness.verdicts import CaseResult

_QUIET_SECONDS, _QUIET_LOG_SECONDS = 1.0, 5.0
_REDRAW_SECONDS, _LOG_SECONDS = 0.25, 15.0
_STDERR = 2
_CLEAR_LINE = "\r\x1b[K"


class Report(NamedTuple):
    case: CaseResult
    """The result so far. An unfinished case never passes, and its findings have no cures yet."""
    is_finished: bool = False
    total: int = 0
    """An estimate of how many states will have been judged in the end."""
    seconds_left: float | None = None


class Reports:
    """The latest report on each fault, in a file, which outlasts a sweep that is killed."""

    def __init__(self, scratch: Path, faults: Sequence[str]) -> None:
        self._scratch, self.faults = scratch, faults
        self._latest: dict[str, Report] = {}

    def write(self, fault: str, report: Report) -> None:
        with suppress(OSError):  # Only progress is lost, since the final result is sent another way.
            (draft := self._scratch / "report").write_bytes(pickle.dumps(report))
            draft.replace(self._scratch / f"report-{fault}")

    def read(self) -> dict[str, Report]:
        for fault in self.faults:
            if fault not in self._latest or not self._latest[fault].is_finished:
                with suppress(OSError):
                    self._latest[fault] = pickle.loads((self._scratch / f"report-{fault}").read_bytes())
        return dict(self._latest)


class Display:
    """A terminal gets one line that is redrawn, and a log gets a line now and then. Both get each finding at once."""

    def __init__(self, reports: Reports, *, is_terminal: bool) -> None:
        self._reports, self._is_terminal = reports, is_terminal
        self._next_line = _QUIET_SECONDS if is_terminal else _QUIET_LOG_SECONDS
        self._found: set[tuple[str, str]] = set()
        self._has_begun = False

    def text_at(self, seconds: float) -> str:
        """Returns the text to write, this many seconds after the start."""
        if not self._has_begun and seconds < self._next_line:
            return ""
        self._has_begun, reports, lines = True, self._reports.read(), []
        for fault, report in reports.items():
            for violation in report.case.violations:
                if (fault, violation.cause) not in self._found:
                    self._found.add((fault, violation.cause))
                    lines.append(printable(f"{fault}: found {violation.kind}: {violation.message}") + "\n")
        if self._is_terminal:
            return _CLEAR_LINE + "".join(lines) + self._status(reports)[: _columns() - 1]
        if seconds >= self._next_line:
            self._next_line = seconds + _LOG_SECONDS
            lines.append(self._status(reports) + "\n")
        return "".join(lines)

    def last_text(self) -> str:
        return _CLEAR_LINE if self._is_terminal and self._has_begun else ""

    def _status(self, reports: dict[str, Report]) -> str:
        if not reports:
            return "recording the command"
        faults, (fault, report) = self._reports.faults, list(reports.items())[-1]
        name = f"{fault} ({faults.index(fault) + 1} of {len(faults)})" if len(faults) > 1 else fault
        if not report.case.states:
            return f"{name}: preparing"
        left = "" if report.seconds_left is None else f", about {_duration(report.seconds_left)} left"
        return f"{name}: {report.case.states:,} of {max(report.total, report.case.states):,} states{left}"


@contextmanager
def showing(reports: Reports) -> Iterator[None]:
    """Shows progress on standard error from a thread, since the caller is waiting for the sweep."""
    display, started, is_over = Display(reports, is_terminal=_is_terminal()), time.monotonic(), threading.Event()

    def show() -> None:
        while not is_over.wait(_REDRAW_SECONDS):
            _write(display.text_at(time.monotonic() - started))
        _write(display.last_text())

    (thread := threading.Thread(target=show, daemon=True)).start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def _write(text: str) -> None:
    """Writes to standard error without a lock, which a fork could inherit. A closed pipe does not end the sweep."""
    with suppress(OSError):
        if text:
            os.write(_STDERR, text.encode(errors="backslashreplace"))


def _is_terminal() -> bool:
    return os.isatty(_STDERR) and os.environ.get("TERM") != "dumb"


def _columns() -> int:
    with suppress(OSError):
        return os.get_terminal_size(_STDERR).columns or 80
    return 80


def _duration(seconds: float) -> str:
    return f"{math.ceil(seconds)} s" if seconds < 90 else f"{round(seconds / 60)} min"
