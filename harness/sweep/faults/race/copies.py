"""Judges what one command of a race derives from a database that the others write: a copy, a dump or an export.

It may show any commit, even one that no serial order ends with. It may not mix two.
"""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence

from harness.state.changes import RecordReader
from harness.state.databases import Databases
from harness.state.judge import Judge
from harness.state.problems import Problem
from harness.state.references import References
from harness.state.sidecars import SIDECARS
from harness.state.tree import Tree, revised
from harness.sweep.disk.recording import Recording
from harness.sweep.disk.replay import Replay

Verdict = tuple[list[Problem], set[str]]
"""The problems of what is torn, and the paths of what is whole."""


class CommittedRows:
    def __init__(self, files: RecordReader, databases: Databases) -> None:
        self._files, self._databases = files, databases

    def has_tables(self, tree: Tree, path: str) -> bool:
        return self._files.has_tables(tree, path)

    def rows(self, tree: Tree, path: str) -> Hashable:
        tables = self._files.tables(tree, path).items()
        return frozenset((name, frozenset(Counter(map(hash, table.rows)).items())) for name, table in tables)

    def of(self, source: str, recording: Recording) -> Iterator[tuple[Hashable, Tree]]:
        """Yields the database's rows at first and after each commit, each with the first state that has them."""
        replay, digests, seen = Replay(recording), set(), set()
        for position in range(len(recording.steps) + 1):
            replay.advance(position)
            if source in (state := replay.tree()) and (digest := self._databases.digest(state, source)) not in digests:
                digests.add(digest)
                if (rows := self.rows(state, source)) not in seen:
                    seen.add(rows)
                    yield rows, state


class DatabaseCopies:
    """The databases that every serial order leaves as a copy of another."""

    def __init__(self, commits: CommittedRows, orders: Sequence[References]) -> None:
        self._commits, before, databases = commits, orders[0].before, orders[0].databases
        self.sources = {
            copy: source
            for copy in databases
            for source in databases & before.keys()
            if copy != source and all(copy in order.work for order in orders)
            if all(
                commits.rows(end, copy) in [commits.rows(each, source) for each in (before, end) if source in each]
                for end in (order.after for order in orders)
                if copy in end
            )
        }

    def judge(self, tree: Tree, recording: Recording) -> Verdict:
        commits, torn, whole = self._commits, [], set()
        for copy, source in self.sources.items():
            if commits.has_tables(tree, copy):
                if commits.rows(tree, copy) in (rows for rows, _ in commits.of(source, recording)):
                    whole.add(copy)
                else:
                    torn.append(Problem("torn", copy, f"{copy} with rows that {source} never held together"))
        return torn, whole


class Export:
    """The files of a command that only reads the database, when that is all that the others change.

    Their format is unknown, so the command is run alone on each commit, to see what it makes of it.
    """

    def __init__(
        self, command: int, source: str, commits: CommittedRows, before: Tree, judge_after: Callable[[Tree], Judge]
    ) -> None:
        self.command, self._source = command, source
        self._commits, self._before, self._judge_after = commits, before, judge_after
        self.judges: dict[Hashable, Judge] = {}

    def problems(self, judge: Judge, tree: Tree) -> list[Problem]:
        return [each for each in judge.unfinished_work(tree) if each.path != self._source]

    def judge(self, tree: Tree, recording: Recording, doubted: set[str]) -> Verdict:
        """`doubted` has the paths that are as no serial order leaves them."""
        source, found = self._source, []
        for rows, state in list(self._commits.of(source, recording)):
            if rows not in self.judges:
                files = {source + suffix: state.get(source + suffix) for suffix in ("", *SIDECARS)}
                self.judges[rows] = self._judge_after(revised(self._before, files | {f"{source}-shm": None}))
            if not (problems := self.problems(self.judges[rows], tree)):
                return [], doubted
            # A file that is missing or unreadable is left to the serial orders, which say so.
            names = {*tree, *self.judges[rows].references.varying_names}
            found.append([each for each in problems if each.path in names and not each.doubt])
        return [
            Problem("torn", each.path, f"{each.path} as no single commit of {source} gives it", each.details)
            for each in min(found, key=len, default=[])
        ], set()


def exporter_among(alone: Mapping[int, References], commits: CommittedRows) -> tuple[int, str] | None:
    """Returns the command and the database of an export. `alone` has what each command does by itself."""

    def work(run: References) -> set[str]:
        kept = (path for path in run.databases if path in run.before and path in run.after)
        return {*run.work} - {path for path in kept if commits.rows(run.after, path) == commits.rows(run.before, path)}

    for number, own in alone.items():
        written = {path for other, run in alone.items() if other != number for path in work(run)}
        if len(written) == 1 and written <= own.databases & own.before.keys() and work(own) and not work(own) & written:
            return number, written.pop()
    return None
