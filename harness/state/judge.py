"""Judges a state against the reference runs. Each kind of rule is in a module of its own."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from harness.state.completion import CompletionRules
from harness.state.files import FileRules
from harness.state.moves import CopyFinder, MovedData, Record
from harness.state.permissions import ReadPermissions
from harness.state.problems import Problem, unreadable
from harness.state.promises import PromisedTexts
from harness.state.records import is_binary
from harness.state.references import References
from harness.state.rows import RowRules
from harness.state.suspects import SuspectPaths
from harness.state.totals import TotalRules
from harness.state.tree import Tree
from harness.state.wording import counted, listed


class Judge:
    """`seconds` has the state after a second run, for the first few clean runs. It is needed to judge the next run."""

    def __init__(self, references: References, seconds: Sequence[Tree] = ()) -> None:
        self.references, self._seconds = references, seconds
        self._suspects = SuspectPaths(references)
        self._row_rules: dict[str, RowRules | None] = {}

    @cached_property
    def _moves(self) -> MovedData:
        return MovedData(self.references)

    @cached_property
    def _files(self) -> FileRules:
        return FileRules(self.references, self._moves)

    @cached_property
    def _access(self) -> ReadPermissions:
        return ReadPermissions(self.references)

    @cached_property
    def _one_run(self) -> CompletionRules:
        return CompletionRules(self.references, self._files, self._moves)

    @cached_property
    def _one_run_or_two(self) -> CompletionRules:
        return CompletionRules(self.references, self._files, self._moves, self._seconds)

    @cached_property
    def _totals(self) -> TotalRules:
        return TotalRules(self.references, self._seconds)

    @cached_property
    def _promised(self) -> PromisedTexts:
        return PromisedTexts(self.references)

    def _rows(self, path: str) -> RowRules | None:
        """Returns the rules for a database's rows.

        A new copy of a database has none, since it is whole only at the end.
        """
        if path not in self._row_rules:
            references = self.references
            has_tables = any(references.reader.has_tables(end, path) for end in (references.before, references.after))
            is_live = path in references.before or path in references.usage.paged
            is_judged = has_tables and is_live and all(path in after for after in references.afters)
            self._row_rules[path] = RowRules(references, path) if is_judged else None
        return self._row_rules[path]

    def has_rows(self, path: str) -> bool:
        return bool(self._rows(path))

    def _visit(self, tree: Tree) -> tuple[list[str], set[Record]]:
        touched, suspects = self._suspects.move_to(tree)
        return suspects, self._moves.lost(tree, touched)

    def harm(self, tree: Tree, *, another_run: bool = False) -> list[Problem]:
        """Returns the harm that is wrong at any moment. With `another_run`, the state is not from the recorded run."""
        suspects, lost = self._visit(tree)
        copies = CopyFinder(self.references, tree, suspects)
        found = [self._harm_at(tree, path, copies, another_run) for path in suspects]
        harmed = {problem.path for problem in found if problem and problem.rule != "step" and not problem.doubt}
        found += [problem for problem in self._moves.problems(tree, lost) if problem.path not in harmed]
        return [*filter(None, found), *self._removed_unsaved(tree), *self._access.problems(tree)]

    def _harm_at(self, tree: Tree, path: str, copies: CopyFinder, another_run: bool) -> Problem | None:
        references, node = self.references, tree.get(path)
        if path in references.dataless or not all(path in after for after in references.afters):
            return None
        if node and node.kind == "file" and (rows := self._rows(path)):
            is_emptied = path in references.before and not node.content.size and references.before[path].content.size
            return self._files.differs("damaged", tree, path) if is_emptied else rows.harm(tree, copies)
        if path in references.before:
            return self._files.harm(tree, path, copies, another_run=another_run)
        return None  # A new file may be unfinished. Until the work is promised, only the next run can judge it.

    def _removed_unsaved(self, tree: Tree) -> Iterator[Problem]:
        """Doubts a state in which an input file is gone, while a binary file that may have its data is unfinished."""
        references = self.references
        gone = [path for path in self._untraced if path not in tree]
        if gone and not all(references.is_same(tree, references.after, path) for path in self._binary_work):
            message = f"{gone[0]} removed, and {self._binary_work[0]} unfinished"
            yield Problem("not-copied", gone[0], message, doubt=unreadable(self._binary_work[0]), is_recoverable=True)

    @cached_property
    def _binary_work(self) -> list[str]:
        references = self.references
        written = [path for path in references.work if path in references.after and path not in references.databases]
        return [path for path in written if is_binary(references.after[path].content)]

    @property
    def writes_binary_files(self) -> bool:
        return bool(self._binary_work)

    @cached_property
    def _untraced(self) -> list[str]:
        references = self.references
        removed = [path for path in references.work if path not in references.after] if self._binary_work else []
        read = [path for path in removed if path in references.usage.read and references.before[path].content.size]
        return [path for path in read if not self._moves.is_source(path)]

    def unfinished_work(self, tree: Tree) -> list[Problem]:
        """Returns the ways in which the state falls short of what one clean run leaves."""
        return [*self._broken_invariants(tree), *self._one_run.problems(tree)]

    def _broken_invariants(self, tree: Tree) -> Iterator[Problem]:
        for path in self.references.changed(tree):
            if path in tree and (rows := self._rows(path)):
                yield from filter(None, [rows.broken_invariant(tree, is_finished=True)])

    def after_next_run(self, tree: Tree) -> tuple[list[Problem], set[str]]:
        """Judges what the next run has left, against what one clean run and two agree on.

        Also returns the paths whose moved data is still nowhere.
        """
        lost = self._visit(tree)[1]
        found = [*self._broken_invariants(tree), *self._moves.problems(tree, lost - self._lost_by_a_second_run)]
        found = [problem._replace(is_recoverable=False) for problem in found]
        found += self._one_run_or_two.problems(tree)
        return found or list(self._totals.problems(tree)), {path for path, _, _ in lost}

    @cached_property
    def _lost_by_a_second_run(self) -> set[Record]:
        return self._visit(self._seconds[0])[1]

    def half_done_work(self, tree: Tree) -> list[Problem]:
        """Returns a problem if the state as a whole is neither as it was before nor as a clean run leaves it."""
        references = self.references
        done = [path for path in references.changed(tree) if self._is_work_done(tree, path)]
        undone = self.unfinished_work(tree) if done else []
        if not undone:
            return []
        worst = next((each for each in undone if not each.doubt), undone[0])
        doubts = [
            self._files.doubt(tree, path) for path in done if not references.is_same(tree, references.after, path)
        ]
        doubt = worst.doubt or (doubts[0] if len(doubts) == len(done) and all(doubts) else "")
        details = (f"changed:  {listed(done)}", f"not done: {worst.message}", *worst.details)
        return [Problem("not-atomic", done[0], "the work half done", details, doubt)]

    def _is_work_done(self, tree: Tree, path: str) -> bool:
        references = self.references
        if not references.is_file(path) or path in references.logs or path in references.dataless:
            return False
        if not references.is_known(path):
            return references.has_a_varying_name(path) and references.holds_data(path)
        if path in references.before and references.reader.has_tables(tree, path):
            return any(side.rows for each in references.reader.differences(tree, path).values() for side in each)
        return True

    def broken_promises(self, tree: Tree, promised: Mapping[bytes, str]) -> list[Problem]:
        """Returns a problem for the first promised text that the state lacks. `promised` maps each text to its line."""
        if (text := self._promised.first_missing(tree, list(promised))) is None:
            return []
        message = f"{text.decode(errors='replace')!r} unsaved, though the command printed “{promised[text]}”"
        details = () if self._promised.way(text) else ("not even a clean run leaves it",)
        binaries = [*self._files.unknown_binaries(tree), *(self._binary_work if details else ())]
        return [Problem("promise", "", message, details, unreadable(binaries[0]) if binaries else "")]

    def outermost(self, problems: Iterable[Problem]) -> list[Problem]:
        """Drops the problems of files in a folder that has a problem itself, so that it is reported once."""
        found = list(dict.fromkeys(problems))
        folders = tuple(f"{each.path}/" for each in found if each.path and not self.references.is_file(each.path))
        harmed = [each.path for each in found if each.is_final]
        return [
            each.as_final() if any(path.startswith(f"{each.path}/") for path in harmed if not each.is_final) else each
            for each in found
            if not each.path.startswith(folders)
        ]

    def coverage(self) -> tuple[list[str], list[str]]:
        """Returns phrases for what is judged, and for what is left out."""
        references = self.references
        files = [path for path in references.after if references.is_file(path) and references.is_lasting(path)]
        opened = [path for path in references.work if references.reader.has_tables(references.after, path)]
        counts = {"file": len(files) - len(opened), "database": len(opened)}
        shapes = [references.reader.stores.version(references.after, path).shape for path in opened]
        left_out: dict[str, Collection[str]] = {
            "locks, process ids and scratch": references.dataless,
            "new lines of logs": references.logs,
            "indexes that need the program's own": {each for shape in shapes for each in shape.health.lacked},
        }
        return (
            [counted(count, noun) for noun, count in counts.items() if count],
            [f"{words} ({listed(sorted(names))})" for words, names in left_out.items() if names],
        )
