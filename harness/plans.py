"""A job is everything that decides one run. A plan is a job saved as a small file."""

import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, JsonValue

from harness import backends
from harness.document import Mistake, Table, read_document, validated
from harness.model import Model
from harness.scenario.model import Case, Tier
from harness.scenario.references import checked_script
from harness.targets.choice import Choice, vocabulary
from harness.verdicts import CaseResult

FORMAT = 1


@dataclass(frozen=True, kw_only=True)
class Job:
    case: Case
    choice: Choice
    seed: int

    def repeat_command(self) -> str:
        cell = self.case.id.removeprefix(self.case.scenario)
        seed = ["--seed", str(self.seed)] if self.seed else []
        return shlex.join(
            ["hermes-harness", "run", self.case.origin + cell, *self.choice.arguments(), *seed, *backends.arguments()]
        )

    def unknown(self, *reasons: str) -> CaseResult:
        case = self.case
        return CaseResult(
            id=case.id,
            scenario=case.scenario,
            about=case.about,
            cell=case.cell,
            verdict="unknown",
            reasons=list(reasons),
            repeat=self.repeat_command(),
        )

    def plan(self) -> dict[str, Any]:
        case = {field.name: getattr(self.case, field.name) for field in fields(self.case) if field.name != "document"}
        plan = {"format": FORMAT, "kind": "case", **asdict(self.choice), "seed": self.seed, **case}
        return dict(json.loads(json.dumps({**plan, "script": self.case.document})))

    @classmethod
    def from_plan(cls, plan: Mapping[str, Any]) -> "Job":
        case = Case(document=plan["script"], **{name: plan[name] for name in _CASE_FIELDS})
        return cls(
            case=case, choice=Choice(**{field.name: plan[field.name] for field in fields(Choice)}), seed=plan["seed"]
        )


_CASE_FIELDS = [field.name for field in fields(Case) if field.name != "document"]


class _Plan(Model):
    format: int
    kind: Literal["case"]
    target: str
    exe: str | None = None
    checkout: str | None = None
    from_ref: str | None = None
    python: str | None = None
    mutants: tuple[str, ...] = ()
    seed: int
    id: str
    scenario: str
    about: str = ""
    origin: str = ""
    cell: dict[str, str] = Field(default_factory=dict)
    tier: Tier = "gate"
    script: dict[str, JsonValue]


def read_plan(path: Path) -> Table:
    return read_document(path, what="plan", newest_format=FORMAT)


def job_from_file(path: Path, document: Table, choose: Callable[[Choice], Choice]) -> Job:
    """Reads a plan. `choose` may replace the target that it records."""
    try:
        job = Job.from_plan(validated(_Plan, document).model_dump())
        job = replace(job, choice=choose(job.choice))
        checked_script(document["script"], vocabulary(job.choice))
    except Mistake as mistake:
        raise mistake.in_file(path) from None
    return job
