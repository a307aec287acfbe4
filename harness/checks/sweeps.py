"""Reports what a sweep step found. Each of its states was judged with a history of its own."""

from collections.abc import Iterator

from harness.checks.base import Finding, Remark
from harness.history import History, Swept
from harness.targets.model import TargetFile
from harness.verdicts import Violation


def check_sweeps(history: History, target: TargetFile) -> Iterator[Finding]:
    for swept in history.of(Swept):
        yield from map(Violation.from_json, swept.violations)
        if swept.sample:
            yield Remark("faults were sampled by seed; results.json says how many there are")
