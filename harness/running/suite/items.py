"""Cases as pytest items."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pytest

from harness.history_cache import pack_result
from harness.plans import Job
from harness.report.story import printable, story
from harness.runner import run_job
from harness.verdicts import CaseResult

RESULT = "hermes_harness_result"
"""The report's attribute that carries a result, as JSON text, back from a worker on any machine."""


@dataclass(frozen=True)
class Task:
    """Jobs to run in turn, until one fails with all of the wanted kinds of violation. A plain case is one job."""

    name: str
    jobs: Sequence[Job]
    finds: Sequence[str] = ()
    keep_history: bool = False

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"jobs": [job.plan() for job in self.jobs]}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> Self:
        return cls(data["name"], [Job.from_plan(plan) for plan in data["jobs"]], data["finds"], data["keep_history"])

    def is_satisfied_by(self, result: CaseResult) -> bool:
        return result.verdict == "fail" and set(self.finds) <= {violation.kind for violation in result.violations}

    def run(self) -> CaseResult:
        results = []
        for job in self.jobs:
            results.append(run_job(job, keep_history=self.keep_history))
            if self.is_satisfied_by(results[-1]):
                return results[-1]
        return next((result for result in results if result.verdict != "pass"), results[-1])


class CaseFailed(Exception):
    pass


class CaseItem(pytest.Item):
    def __init__(self, *, task: Task, **options: Any) -> None:
        super().__init__(**options)
        self.task = task
        self.result: CaseResult | None = None

    def runtest(self) -> None:
        self.result = self.task.run()
        self.conclude(self.result)

    def conclude(self, result: CaseResult) -> None:
        if result.verdict == "not-applicable":
            pytest.skip(result.reasons[0])
        if result.verdict != "pass":
            raise CaseFailed(printable(f"{result.verdict}\n{story(result)}"))

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: Any = None) -> Any:
        return str(excinfo.value) if excinfo.errisinstance(CaseFailed) else super().repr_failure(excinfo, style)

    def reportinfo(self) -> tuple[Any, int, str]:
        return self.path, 0, self.name

    def result_json(self) -> str | None:
        return json.dumps(pack_result(self.result)) if self.result else None
