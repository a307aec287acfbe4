"""Finds the step, and so the line, with which a run that met no fault has destroyed data."""

from contextlib import suppress
from dataclasses import replace

from harness.sweep.disk.commits import Commits
from harness.sweep.disk.recording import Recording, Rename, Resize, Step, Write, describe
from harness.sweep.examiner import Examiner
from harness.sweep.explain.findings import Trace
from harness.sweep.explain.lines import with_line
from harness.sweep.explain.locating import lines_of_steps
from harness.sweep.explain.story import describe_commit, numbered
from harness.sweep.explain.transactions import transactions_near
from harness.sweep.workspace import Workspace
from harness.verdicts import FoundHarm, Violation

_SUSPECTS_SHOWN = 3


def with_its_line(violation: Violation, workspace: Workspace, recording: Recording, examiner: Examiner) -> Violation:
    # This reads arbitrary programs' stacks and tables, and a failure in it must not lose the verdict.
    with suppress(Exception):
        trace = _trace(violation.harms[0], workspace, recording, examiner)
        return replace(violation, details=(*trace.calls, *violation.details), location=trace.location)
    return violation


def _trace(harm: FoundHarm, workspace: Workspace, recording: Recording, examiner: Examiner) -> Trace:
    """Finds the step that did the harm. If several could have, it lists them and blames none."""
    references, steps, transactions = examiner.files.references, recording.steps, []
    if harm.path in references.databases:
        commits = Commits(recording, harm.path, examiner.databases)
        every = transactions_near(recording, commits, references.reader, len(steps))
        transactions = [each for each in every if harm.table in each.tables][:_SUSPECTS_SHOWN]
    suspects = [each.commit for each in transactions] or _destroyers(steps, harm.path)[:_SUSPECTS_SHOWN]
    if not suspects:
        return Trace([])
    lines = lines_of_steps(workspace, recording, examiner.steady_name, suspects, [each.steps for each in transactions])
    entries = {index: [with_line(describe(steps[index]), lines.by_step.get(index))] for index in suspects}
    entries |= {each.commit: describe_commit(each, harm.path, lines) for each in transactions}
    told = [line for index, entry in entries.items() for line in numbered(index, entry)]
    return Trace.at(None if suspects[1:] else lines.by_step.get(suspects[0]), told)


def _destroyers(steps: list[Step], path: str) -> list[int]:
    def takes_away(step: Step) -> bool:
        if isinstance(step, Rename):
            return step.verb != "create" and path in (step.path, step.source)
        return isinstance(step, Resize) and step.path == path

    overwrites = [index for index, step in enumerate(steps) if isinstance(step, Write) and step.path == path]
    return [index for index, step in enumerate(steps) if takes_away(step)] or overwrites
