"""One rerun for each file that the command reads, and each way in which that file may already be damaged."""

from collections.abc import Iterator
from functools import partial
from random import Random
from typing import NamedTuple

from harness.state.content import Content, ContentDraft, content_of
from harness.state.problems import Problem
from harness.state.records import BYTES_MAX
from harness.state.references import FileUsage
from harness.state.tree import Tree
from harness.state.view import VIEW
from harness.state.wording import counted, listed
from harness.sweep.disk.sampling import fair_sample
from harness.sweep.explain.evidence import Evidence
from harness.sweep.explain.findings import Example, Trace
from harness.sweep.faults.base import FaultedState, SweepFault, SweepSetting
from harness.sweep.faults.harmful_calls import DestructiveCallWatcher
from harness.sweep.faults.points import PointLister
from harness.sweep.session import Outcome
from harness.sweep.side_runs import find_lines_in_fork
from harness.sweep.tally import SweepTally
from harness.sweep.usage import UsageWatcher

_DATABASE_BYTES_MAX = 32 << 20  # Larger databases are skipped, since each state's rows are read whole.
_PAGES = 4
_PAGE_SIZE_OFFSET = 16


class _Damage(NamedTuple):
    variant: str
    words: str
    offset: int
    """Where it begins."""
    data: bytes = b""
    """The bytes to write there. If there are none, the file is truncated there."""
    is_inserted: bool = False

    def applied_to(self, content: Content) -> Content:
        if not self.data:
            return content.cut(self.offset)
        if self.is_inserted:
            return content_of(content.read(0, self.offset) + self.data + content.read(self.offset, content.size))
        draft = ContentDraft(content)
        draft.write(self.offset, self.data)
        return draft.freeze()


class _Trial(NamedTuple):
    number: int
    path: str
    damage: _Damage

    def __str__(self) -> str:
        return f"{self.path} {self.damage.words}"


class _Rerun(NamedTuple):
    trial: _Trial
    outcome: Outcome
    usage: FileUsage


class DamagedFile(SweepFault[_Trial, _Rerun]):
    needs_next_runs = False

    def __init__(self, setting: SweepSetting, name: str) -> None:
        # This is imported here, since only this fault needs it.
        from harness.state.damage_judge import DamageJudge

        super().__init__(setting, name)
        self._workspace, self._tried = setting.workspace, list[_Trial]()
        self._judge = DamageJudge(self.examiner.files.references, self._workspace.scratch)

    def trials(self, tally: SweepTally) -> list[_Trial]:
        references, random = self.examiner.files.references, Random(self.options.seed)
        sizes = {path: references.before[path].content.size for path in self._files_read()}
        large = [p for p in sizes if sizes[p] > (_DATABASE_BYTES_MAX if p in references.databases else BYTES_MAX)]
        ways = {
            path: list(
                _of_a_database(references.before[path].content, random)
                if path in references.databases
                else _of_a_file(size)
            )
            for path, size in sizes.items()
            if path not in large
        }
        paths, total = list(ways), sum(map(len, ways.values()))
        picks = sorted(fair_sample([len(each) for each in ways.values()], self.options.limit_for("damage"), random))
        if large:
            tally.left_out[f"damage to large files ({listed(large)})"] = None
        if len(picks) < total:
            tally.sample = f"sampled {len(picks):,} of {total:,} kinds of damage, by seed {self.options.seed}"
        if not picks:
            tally.not_applicable = "the command reads no file that can be damaged"
        return [_Trial(number, paths[file], ways[paths[file]][way]) for number, (file, way) in enumerate(picks, 1)]

    def _files_read(self) -> list[str]:
        """Returns the data files that the command reads.

        It lists them as fault points, which leaves out the command's script.
        """
        workspace, references = self._workspace, self.examiner.files.references
        read = {path for path in references.usage.read if path in references.before and references.is_lasting(path)}
        read = {
            path for path in read if references.before[path].kind == "file" and references.before[path].content.size
        }
        if not read or self.setting.clean.outcome.left_running:
            return []
        workspace.materialize(workspace.before)
        workspace.run_once(lister := PointLister(workspace, lambda call, path: ("damage",)), fork="rerun")
        return sorted(read & {point.path for point in lister.points})

    def place(self, trial: _Trial) -> tuple[int, str]:
        return trial.number, trial.damage.variant

    def _start(self, trial: _Trial) -> Tree:
        before = self._workspace.before
        old = before[trial.path]
        new = old._replace(content=trial.damage.applied_to(old.content))
        return {path: new if node.number == old.number and node == old else node for path, node in before.items()}

    def inject(self, trial: _Trial) -> tuple[FaultedState, _Rerun]:
        workspace = self._workspace
        workspace.materialize(self._start(trial))
        outcome = workspace.run_once(
            watcher := UsageWatcher(workspace.home), *self.extra_watchers, fork="rerun"
        ).outcome
        state = FaultedState(workspace.read(), (), f"with {trial}", began_damaged=True)
        return state, _Rerun(trial, outcome, FileUsage(clock_texts=watcher.usage().clock_texts))

    def problems(self, state: FaultedState, story: _Rerun) -> list[Problem]:
        if story.outcome.status is None and not story.outcome.from_server:
            return [Problem("hang", story.trial.path, "did not end")]
        start = self._start(story.trial)
        found = self._judge.problems(story.trial.path, start, state.tree, story.usage)
        if not (self.options.view or self.options.check) or not any(each.doubt for each in found):
            return found
        return [each for each in found if not each.doubt] or self._lost_from_the_view(
            story.trial.path, start, state.tree
        )

    def _lost_from_the_view(self, path: str, start: Tree, end: Tree) -> list[Problem]:
        """Returns a problem if the view showed records in the damaged state that it no longer shows after the run."""
        if not self.options.view:
            return []
        references = self.examiner.judge.references
        views = (
            references.before,
            references.after,
            *(self.examiner.scripts.observe_final_state(tree)[0] for tree in (start, end)),
        )
        before, after, damaged, left = (set(references.reader.tables(view, VIEW)[VIEW].rows) for view in views)
        lost = before & after & damaged - left
        return (
            [Problem("destroyed", path, f"drops {counted(len(lost), 'record')} that the view still showed")]
            if lost
            else []
        )

    def conclude(self, tally: SweepTally, missed: list[_Trial]) -> None:
        files = sorted({trial.path for trial in self._tried})
        if self.options.view or self.options.check:
            tally.left_out["what a binary file holds beyond its bits of text and the view"] = None
        tally.left_out["whether the work is done"] = None
        tally.covers_only = [f"what a damaged file still holds ({listed(files)})"]

    def explain(self, trial: _Trial, story: _Rerun, problems: list[Problem]) -> list[Example]:
        self._tried.append(trial)
        outcome = story.outcome
        calls = [f"{'':>5}  {call}" for call in (trial, *outcome.quoted_output(2), f"the command {outcome.ending()}")]
        return [
            Example(
                cause=_cause(trial, problem),
                path=trial.path,
                name=trial.path,
                problem=problem,
                message=f"when {trial}, the command {problem.message}",
                calls=calls,
                trace=partial(find_lines_in_fork, self._workspace, partial(self._trace, trial, problem, calls)),
                position=trial.number,
                cure=partial(self._cure, trial, problem),
            )
            for problem in problems
        ]

    def evidence(self, state: FaultedState, story: _Rerun) -> Evidence:
        return Evidence({"home": state.tree, "damaged": self._start(story.trial)}, {"the command": story.outcome})

    def _trace(self, trial: _Trial, problem: Problem, calls: list[str]) -> Trace | None:
        destruction = DestructiveCallWatcher(self._workspace, problem.path)
        is_shown = problem.rule != "hang" and self.reproduce(trial, problem, destruction)
        return destruction.trace(calls) if is_shown else None

    def _cure(self, trial: _Trial, problem: Problem) -> str:
        start, (state, story) = self._start(trial), self.inject(trial)
        aside = {
            f"{trial.path}.damaged{path.removeprefix(trial.path)}": start[path]
            for path in start
            if path.startswith(trial.path)
        }
        if not self.problems(state._replace(tree={**state.tree, **aside}), story):
            return f"when {trial.path} cannot be read whole, stop, or rename it aside before starting afresh"
        return f"when {trial.path} cannot be read whole, stop, and change nothing" if problem.rule != "hang" else ""


def _cause(trial: _Trial, problem: Problem) -> str:
    if problem.rule == "hang":
        return "hangs-on-damage"
    return "damaged-file-discarded" if problem.path == trial.path else "damage-spreads"


def _of_a_file(size: int) -> Iterator[_Damage]:
    if size > 1:
        yield _Damage("cut", f"is cut short at {size // 2:,} of its {size:,} bytes", size // 2)
        yield _Damage("stray", f"has a stray byte 0xFF at {size // 2:,}", size // 2, b"\xff", is_inserted=True)
    yield _Damage("stray", "has a stray NUL at its end", size, b"\0")


def _of_a_database(content: Content, random: Random) -> Iterator[_Damage]:
    page_size = int.from_bytes(content.read(_PAGE_SIZE_OFFSET, 2))
    page_size = page_size if page_size > 1 else 1 << 16
    pages = content.size // page_size
    yield _Damage("stray", "has a stray byte in its header", 0, b"\xff")
    if pages > 1:
        kept = pages - max(pages // 4, 1)
        yield _Damage("cut", f"is cut short after {kept:,} of its {pages:,} pages", kept * page_size)
    for page in sorted({*random.sample(range(1, pages), min(_PAGES - 1, pages - 1)), pages - 1} - {0}) if pages else ():
        yield _Damage("page", f"has a bad page, number {page + 1:,}", page * page_size, bytes(page_size))


FAULT = DamagedFile
