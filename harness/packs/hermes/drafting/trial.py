"""Runs a draft, and looks for the report's lines in what the target prints."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from harness.history import Finished, History, Printed, Started
from harness.packs.hermes.drafting.draft import Draft
from harness.packs.hermes.drafting.reading import ReportedLine
from harness.plans import Job
from harness.runner import run_job
from harness.scenario.library import find_scenarios
from harness.scratch import scratch_folder
from harness.targets.choice import Choice, vocabulary
from harness.verdicts import CaseResult


@dataclass
class Attempt:
    """One case of a draft."""

    result: CaseResult
    appeared: list[ReportedLine] = field(default_factory=list)
    at_fault: list[ReportedLine] = field(default_factory=list)
    """The reported lines that a check found untrue."""
    endings: list[tuple[str, int | None, str]] = field(default_factory=list)
    """Each command, with its status and its first line."""


def try_draft(draft: Draft, choice: Choice, on_attempt: Callable[[Attempt], None]) -> list[Attempt]:
    """Runs the draft's gate cases, until one matches the report."""
    with scratch_folder() as folder:
        (path := folder / "draft.yaml").write_text(draft.text, encoding="utf-8")
        cases = find_scenarios([str(path)], vocabulary(choice))[0].cases
    attempts = []
    for case in (case for case in cases if case.tier != "nightly"):
        attempts.append(attempt := _attempt(Job(case=case, choice=choice, seed=0), draft.lines))
        on_attempt(attempt)
        if not any(shortfalls(attempt, draft)):
            break
    return attempts


def _attempt(job: Job, lines: Sequence[ReportedLine]) -> Attempt:
    printed: list[str] = []
    endings: list[tuple[str, int | None, str]] = []

    def listen(history: History) -> None:
        printed.extend(each.text for each in history.of(Printed))
        statuses = {each.command: each.status for each in history.of(Finished)}
        for started in history.of(Started):
            said = (each.text.strip() for each in history.of(Printed) if each.command == started.command)
            endings.append((started.line, statuses.get(started.command), next(said, "")))

    result = run_job(job, inspect=listen)
    untrue = [violation.line for violation in result.violations if violation.line]
    return Attempt(
        result,
        endings=endings,
        appeared=[line for line in lines if any(map(line.is_like, printed))],
        at_fault=[line for line in lines if any(map(line.is_like, untrue))],
    )


def closest(attempts: Sequence[Attempt], draft: Draft) -> Attempt:
    def distance(attempt: Attempt) -> tuple[int, ...]:
        return bool(any(shortfalls(attempt, draft))), -len(attempt.appeared), -len(attempt.at_fault)

    return min(attempts, key=lambda attempt: (*distance(attempt), attempt.result.verdict != "fail"))


def shortfalls(attempt: Attempt, draft: Draft) -> Iterator[str]:
    """Yields reasons why this case may not be what the report describes.

    A failing case alone does not show that it is.
    """
    if attempt.result.verdict in ("unknown", "not-applicable"):
        yield f"the case is {attempt.result.verdict}"
    if not draft.lines:
        yield "the report quotes no line of output to compare with"
    elif missing := len(draft.lines) - len(attempt.appeared):
        yield f"{missing} of the report's {len(draft.lines)} line(s) did not appear"
    elif not attempt.at_fault:
        yield "the report's lines appeared, but no check found one untrue"
    elif not any(line.is_telling for line in attempt.at_fault):
        yield "the untrue line is one that any run prints, so the cause in the report may be another"
    if draft.commands_left_out:
        yield f"the draft leaves out {len(draft.commands_left_out)} of the report's commands"
