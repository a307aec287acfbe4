"""Judges the run with no fault, against the home as it was before."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from harness.state.changes import RecordReader
from harness.state.databases import Databases
from harness.state.losses import Losses, ignore_hint, names_of
from harness.state.lost_records import Loss
from harness.state.problems import Problem
from harness.state.records import WHOLE
from harness.state.references import CleanRun, References
from harness.state.timestamps import is_a_timestamp
from harness.state.tree import Tree
from harness.state.wording import listed
from harness.sweep.examiner import Examiner
from harness.sweep.harms import harms_in, worst
from harness.sweep.session import Outcome
from harness.sweep.workspace import Workspace
from harness.verdicts import Violation

_MARKERS_MAX = 3  # If more records of one table are overwritten, they are data and not progress markers.
_MARKER_NAME = re.compile(r"version|schema|revision|migrat", re.IGNORECASE)
_FILES_APART_MAX = 3
_PID = re.compile(rb"\s*\d{1,7}\s*")


class CleanJudgement(NamedTuple):
    note: str
    violations: Sequence[Violation] = ()
    doubts: Sequence[str] = ()


def judge_success(workspace: Workspace, examiner: Examiner) -> CleanJudgement:
    references, keeps_data = examiner.judge.references, workspace.options.keeps_data
    losses = Losses(references, references.after, is_thorough=keeps_data)
    note = f"the clean run {losses.summary()}"
    if not keeps_data:
        return CleanJudgement(note)
    found = _unexcused(workspace, references, losses.found)
    sizes = Counter((loss.path, loss.table) for loss in found if loss.successor)
    few = [loss for loss in found if loss.successor and sizes[loss.path, loss.table] <= _MARKERS_MAX]
    markers = [loss for loss in few if not workspace.options.view and _is_a_marker(workspace, references, loss)]
    guesses = [loss for loss in few if loss not in markers and _MARKER_NAME.search(f"{names_of(loss)} {loss.row[0]!r}")]
    doubts = [
        f"the clean run overwrites {names_of(each)[-1]}, which may be a version; {ignore_hint(each)}"
        for each in guesses
    ]
    problems = losses.problems(loss for loss in found if loss not in markers and loss not in guesses)
    violations = _violations("clean-run-loses-data", "with no fault, the command {}", problems)
    return CleanJudgement(note, violations, [*doubts, *(each.doubt for each in problems if each.doubt)])


def judge_failure(workspace: Workspace, run: CleanRun, outcome: Outcome) -> CleanJudgement:
    """Judges a run that failed. Only removals count, since a failing command may rightly overwrite a status."""
    reader = RecordReader(workspace.before, Databases(workspace.scratch, workspace.materialize, workspace.before))
    references = References(reader, [run], workspace.is_unjudged)
    losses = Losses(references, run.tree, is_thorough=True)
    found = [
        loss
        for loss in _unexcused(workspace, references, losses.found)
        if workspace.options.keeps_data or not loss.successor
    ]
    found = [loss for loss in found if not _may_be_a_pid(workspace.before, loss.path)]
    sentence = f"the command {{}}, and has {outcome.ending()}"
    violations = _violations("fails-and-loses-data", sentence, losses.problems(found), outcome.quoted_output())
    return CleanJudgement(f"it {losses.summary()}", violations)


def _may_be_a_pid(before: Tree, path: str) -> bool:
    return bool(_PID.fullmatch(before[path].content.read(0, 16)))


def _unexcused(workspace: Workspace, references: References, losses: Sequence[Loss]) -> list[Loss]:
    ignores: Callable[[str], bool] = workspace.options.ignoring()

    def is_ignored(loss: Loss) -> bool:
        widest, *values = names_of(loss)
        return ignores(widest) or bool(values and all(map(ignores, values)))

    return [loss for loss in losses if not is_ignored(loss) and not is_a_timestamp(loss, losses, references.usage)]


def _is_a_marker(workspace: Workspace, references: References, loss: Loss) -> bool:
    """Whether the value is a progress marker, such as a schema version.

    If only it is set, the program skips its work.
    """
    # Only a sweep with `--keeps-data` should pay for these imports.
    import apsw

    from harness.state.editing import with_successor

    with suppress(ValueError, apsw.Error):
        marked = with_successor(workspace.before, loss, workspace.scratch)
        workspace.materialize(marked)
        workspace.run_once()
        reader = RecordReader(marked, Databases(workspace.scratch, workspace.materialize, marked))
        without = References(reader, [CleanRun(workspace.read(), references.usage)], workspace.is_unjudged)
        return _work_done(without) < _work_done(references) - 2  # The marker's old and new records are no work.
    return False


def _work_done(references: References) -> int:
    tables = (
        difference
        for path in references.changed(references.after)
        for name, difference in references.reader.differences(references.after, path).items()
        if name != WHOLE
    )
    return sum(len(side.rows) for difference in tables for side in difference)


def _violations(cause: str, sentence: str, problems: Sequence[Problem], said: Sequence[str] = ()) -> list[Violation]:
    """Makes one violation for each of the first few files. `sentence` has a `{}` for what the command does."""
    by_path = defaultdict[str, list[Problem]](list)
    for problem in problems:
        if not problem.doubt:
            by_path[problem.path if len(by_path) < _FILES_APART_MAX or problem.path in by_path else ""].append(problem)
    return [
        Violation(
            kind="data-loss",
            cause=f"{cause}:{path}" if path else cause,
            message=sentence.format(listed([each.message for each in found])),
            details=(*(line for each in found[:3] for line in each.details), *said),
            harms=worst(harm for each in found for harm in harms_in(each)),
        )
        for path, found in by_path.items()
    ]
