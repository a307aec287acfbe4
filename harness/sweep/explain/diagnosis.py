"""Works out why a crash state is bad, from the steps that touched the file, and picks the few that show it."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property, partial

from harness.state.problems import OF_THE_NEXT_RUN, Problem
from harness.state.sidecars import SIDECARS, all_parts, database_of
from harness.state.tree import Tree
from harness.sweep.disk.commits import Commits
from harness.sweep.disk.recording import Mark, Recording, Rename, Resize, Sync, Write, nodes_of
from harness.sweep.disk.replay import tree_at
from harness.sweep.disk.states import CrashState
from harness.sweep.examiner import Examiner
from harness.sweep.explain.findings import Example, Trace
from harness.sweep.explain.listing import on_disk
from harness.sweep.explain.locating import NO_LINES
from harness.sweep.explain.story import CrashStory, Locate
from harness.sweep.explain.transactions import transactions_near
from harness.sweep.options import Options
from harness.sweep.promises import EXIT, Promise

_STEPS_SHOWN = 3
_DATABASE_CAUSES = {
    "rows-lost": "split-transaction",
    "dangling": "split-transaction",
    "unsound": "database-unprotected",
    "torn": "database-unprotected",
}
_OWN_CAUSES = {
    "not-copied": "removed-before-copied",
    "stale-index": "index-left-behind",
    **dict.fromkeys(OF_THE_NEXT_RUN, "cannot-run-again"),
    "exposed": "public-for-a-moment",
}


class Diagnosis:
    """Diagnoses the states of one sweep, which must be given to it in order."""

    def __init__(self, recording: Recording, examiner: Examiner, crash: str, options: Options) -> None:
        self._recording, self._steps, self._examiner = recording, recording.steps, examiner
        self._crash, self._recovers = crash, bool(options.recover)
        self._without_loss: dict[tuple[str, bool], str] = {}
        """The cause that was found for a path in a state with no lost steps.

        Losing steps as well is not a new cause.
        """
        self._failing_since: str | None = None
        """A failing `--check` names no file, so a run of bad states is blamed on the file whose change began it."""
        self._histories: dict[str, list[int]] = {}

    @cached_property
    def _ends(self) -> tuple[Tree, Tree]:
        return tree_at(self._recording, 0), tree_at(self._recording)

    @cached_property
    def _names(self) -> dict[int, str]:
        return {node.number: path for tree in self._ends for path, node in tree.items()}

    @cached_property
    def _touching(self) -> dict[int | str, list[int]]:
        """The indexes of the steps that touch each node, and of those that name each path."""
        found: dict[int | str, list[int]] = defaultdict(list)
        for index, step in enumerate(self._steps):
            if isinstance(step, Write | Resize | Rename | Sync):
                synced = [step.node] if isinstance(step, Sync) and step.node is not None else []
                for node in (*nodes_of(step), *synced):
                    found[node].append(index)
                found[step.path].append(index)
        return found

    def passed(self, state: CrashState) -> None:
        if not state.lost:
            self._failing_since = None

    def example(self, state: CrashState, problem: Problem, locate: Locate = lambda *_: NO_LINES) -> Example:
        path = problem.path or (self._awaited(state) if problem.rule == "promise" else self._culprit(state))
        history = self._history(path)
        cause = self._cause(state, problem, path, history, self._lost(state, history))
        if problem.rule in _OWN_CAUSES and not cause.endswith("-sync"):
            cause = _OWN_CAUSES[problem.rule]
        elif not state.lost:
            cause = self._without_loss.setdefault((path, problem.rule == "promise"), cause)
        elif cause != "renamed-before-sync" and not (state.marks and cause.endswith("-not-synced")):
            cause = self._without_loss.get((path, problem.rule == "promise"), cause)
        fault = "a kill" if self._crash == "kill" else "a power cut"
        if EXIT in state.marks:
            fault += " after the exit"
        story = self._story(state, path, cause)
        return Example(
            cause=cause,
            path=path,
            name=self._examiner.steady_name(path),
            problem=problem,
            message=problem.sentence(fault),
            calls=story.describe(),
            trace=partial(self._trace, story, problem, locate),
            position=state.position,
            on_disk=lambda: on_disk(path, state.tree, *self._ends),
            file_systems=state.file_systems,
            complexity=len(state.lost) + any(state.lost.values()),
        )

    def _culprit(self, state: CrashState) -> str:
        if self._failing_since is not None:
            return self._failing_since
        path = self._first_path(sorted(state.lost) or reversed(range(state.position)))
        if not state.lost:
            self._failing_since = path
        return path

    def _awaited(self, state: CrashState) -> str:
        """Returns the file that should have held what was promised."""
        return self._first_path(sorted(state.lost) or range(state.position, len(self._steps)))

    def _first_path(self, indexes: Iterable[int]) -> str:
        """Returns the first lasting file that these steps change or, if there is none, the first file of any kind."""
        paths = []
        for step in filter(nodes_of, map(self._steps.__getitem__, indexes)):
            path = self._names.get(nodes_of(step)[-1]) or getattr(step, "path", "")
            paths.append(database_of(path))
            if self._examiner.files.references.is_lasting(paths[-1]):
                return paths[-1]
        return paths[0] if paths else ""

    def _history(self, path: str) -> list[int]:
        """Returns the steps on every node that ever had this path, or the path of one of its journals."""
        if path not in self._histories:
            names = all_parts(path)
            nodes = {tree[name].number for tree in self._ends for name in names if name in tree}
            nodes.update(
                node for name in names for index in self._touching[name] for node in nodes_of(self._steps[index])
            )
            keys: list[int | str] = [*names, *nodes]
            self._histories[path] = sorted({index for key in keys for index in self._touching[key]})
        return self._histories[path]

    def _cause(self, state: CrashState, problem: Problem, path: str, history: list[int], lost: list[int]) -> str:
        files, steps = self._examiner.files, self._steps
        promised = any(isinstance(mark, Promise) for mark in state.marks)
        if problem.rule == "promise" and not lost:
            return "promised-too-early"
        if self._recovers and problem.path:
            unrecovered = files.harm(state.tree) + (files.unfinished_work(state.tree) if promised else [])
            if all(each.path != path for each in unrecovered):
                return "harmed-by-recovery"
        database = path in files.references.databases
        node = state.tree[path].number if path in state.tree else None
        own = [(index, steps[index]) for index in history if index < state.position]
        arrivals = [i for i, s in own if isinstance(s, Rename) and s.verb != "create" and s.path == path]
        arrivals = [index for index in arrivals if node in nodes_of(steps[index])]
        lost_data = [index for index in lost if isinstance(steps[index], Write | Resize)]
        if any(nodes_of(steps[i]) == [node] and i < arrival for i in lost_data[:1] for arrival in arrivals[-1:]):
            return "renamed-before-sync"
        if lost and (problem.rule in ("incomplete", "promise") or (EXIT in state.marks and not problem.path)):
            by_sqlite = any(getattr(steps[index], "path", "").endswith(SIDECARS) for index in lost)
            return "commit-not-synced" if by_sqlite else "data-not-synced" if lost_data else "name-not-synced"
        if problem.rule == "not-atomic":
            return "steps-reordered" if lost else "steps-not-atomic"
        if node is None and (problem.path or (path in self._ends[0] and path in self._ends[1])):
            return "names-reordered" if lost else "name-removed"
        in_place = [step for _, step in own if not isinstance(step, Rename) and nodes_of(step) == [node]]
        in_place = [step for step in in_place if getattr(step, "path", "") == path or not arrivals]
        emptied = any(isinstance(step, Resize) and not step.size for step in in_place)
        if database and not emptied:
            # A database that is synced at all loses only whole commits, so a kill could have left the same state.
            synced = problem.rule in ("rows-lost", "dangling") and any(
                isinstance(steps[index], Sync) for index in history
            )
            return (
                "database-not-synced" if lost and not synced else _DATABASE_CAUSES.get(problem.rule, "steps-not-atomic")
            )
        if lost and not emptied and self._is_appended_to(path):
            return "torn-append"
        recreated = path in self._ends[0] and node != self._ends[0][path].number and not arrivals
        if emptied or recreated or (in_place and problem.path):
            return "rewritten-in-place"
        return "steps-reordered" if lost else "saved-in-stages" if problem.path else "steps-not-atomic"

    def _is_appended_to(self, path: str) -> bool:
        old, new = (tree.get(path) for tree in self._ends)
        return bool(old and new and new.content.starts_with(old.content))

    def _story(self, state: CrashState, path: str, cause: str) -> CrashStory:
        history = self._history(path)
        made, lost = bisect_left(history, state.position), self._lost(state, history)
        first_data = [index for index in lost if isinstance(self._steps[index], Write)][:1]
        said = [index for index in range(state.position if state.marks else 0) if isinstance(self._steps[index], Mark)]
        shown = {
            *said[-1:],
            *lost[:1],
            *first_data,
            *history[max(made - _STEPS_SHOWN, 0) : made + 1],
            state.position - 1,
        }
        blamed = self._blamed(cause, path, history[:made], lost, said)
        ending = "KILLED" if self._crash == "kill" else "POWER LOST"
        return CrashStory(self._steps, state, ending, path, sorted({*shown, *blamed} - {-1}), next(iter(blamed), None))

    def _lost(self, state: CrashState, history: list[int]) -> list[int]:
        return [index for index in history if index in state.lost] or sorted(state.lost)[:1]

    def _blamed(self, cause: str, path: str, made: list[int], lost: list[int], said: list[int]) -> list[int]:
        """Returns the step whose source line must change, in a list of one or none.

        `made` has the path's steps so far.
        """
        changes = [(index, self._steps[index]) for index in made if nodes_of(self._steps[index])]
        renames = [(index, step) for index, step in changes if isinstance(step, Rename)]
        match cause:
            case "harmed-by-recovery":
                return []
            case "promised-too-early":
                return said[-1:]
            case "renamed-before-sync":
                return [index for index, step in renames if step.verb != "create" and step.path == path][-1:]
            case "name-removed":
                return [index for index, step in renames if path == (step.source or step.path)][-1:]
            case "rewritten-in-place":
                emptied = [index for index, step in changes if isinstance(step, Resize) and not step.size]
                return emptied[-1:] or [index for index, _ in changes][-1:]
        return lost[:1] or [index for index, _ in changes][-1:]

    def _trace(self, story: CrashStory, problem: Problem, locate: Locate) -> Trace:
        references, transactions = self._examiner.files.references, []
        if story.path in references.databases:
            commits = Commits(self._recording, story.path, self._examiner.databases)
            transactions = transactions_near(self._recording, commits, references.reader, story.state.position)
        # After several crashes, the harm was done in the recovery, of which this recording knows nothing.
        story = story._replace(blamed=None) if problem.crashes > 1 else story
        return story.traced(transactions, problem.rule in ("unsound", "torn", "damaged"), locate)
