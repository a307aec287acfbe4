"""A scenario file in another project's test suite."""

from collections.abc import Iterator
from typing import Any

import pytest

from harness.errors import UsageError
from harness.plans import Job
from harness.report.story import printable
from harness.running.baseline.file import Baseline, find_baseline, load_baseline
from harness.running.baseline.matching import apply_baseline
from harness.running.suite.items import CaseItem, Task
from harness.scenario.library import choose_cases, find_scenarios
from harness.targets.choice import Choice, vocabulary
from harness.verdicts import CaseResult, Results


class FixedWarning(pytest.PytestWarning):
    """The baseline lists a violation that no longer happens."""


class ScenarioItem(CaseItem):
    def __init__(self, *, baseline: Baseline, **options: Any) -> None:
        super().__init__(**options)
        self.baseline = baseline

    def conclude(self, result: CaseResult) -> None:
        job = self.task.jobs[0]
        results = Results(target=job.choice.target, seed=job.seed, cases=[result])
        apply_baseline(self.baseline, results)
        for each in results.fixed:
            self.warn(FixedWarning(printable(f"fixed, so remove from the baseline: {each.kind} ({each.cause})")))
        if result.standing == "known":
            pytest.xfail(printable("; ".join(dict.fromkeys(each.known for each in result.violations))))
        super().conclude(result)


class ScenarioFile(pytest.File):
    def __init__(self, *, baseline: str | None, **options: Any) -> None:
        super().__init__(**options)
        self._baseline = baseline

    def collect(self) -> Iterator[ScenarioItem]:
        option = self.config.getoption
        try:
            choice = Choice(
                target=option("hermes_target"),
                exe=option("hermes_exe"),
                checkout=option("hermes_checkout"),
                from_ref=option("hermes_from"),
                python=option("hermes_python"),
                mutants=option("hermes_mutants"),
            ).anchored()
            found = find_scenarios([str(self.path)], vocabulary(choice))
            baseline = load_baseline(find_baseline(self._baseline)) if self._baseline else Baseline()
        except UsageError as error:
            raise self.CollectError(printable(str(error))) from None
        for case in choose_cases(found, tier=option("hermes_tier"), named=self.session.isinitpath(self.path)):
            task = Task(case.id, [Job(case=case, choice=choice, seed=option("hermes_seed"))])
            # Left to itself, pytest 9 parses the brackets of a saved id but not of this one, and --lf finds no match.
            nodeid = f"{self.nodeid}::{case.id}"
            item = ScenarioItem.from_parent(self, name=case.id, nodeid=nodeid, task=task, baseline=baseline)
            item.extra_keyword_matches.update(found[0].header.tags)
            yield item
