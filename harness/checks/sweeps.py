"""What a sweep found. Each of its states had a history of its own, which was judged as this one is."""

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
