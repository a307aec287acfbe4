"""The default judgement: a state's files and databases."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, partial

from harness.rows.contents import RecordStore
from harness.state.databases import SIDECARS, Databases, files_of, is_database
from harness.state.tree import Node, Tree
from harness.state.wording import counted, listed
from harness.sweep.problems import Problem, Rule, doubt, unreadable
from harness.sweep.rules.base import Rules, Sight
from harness.sweep.rules.files import FileRules
from harness.sweep.rules.habits import Habits, is_log, is_opaque, is_temporary
from harness.sweep.rules.heirs import heirs, is_being_rotated, share_held
from harness.sweep.rules.names import families
from harness.sweep.rules.records import RecordRules, lines_of
from harness.sweep.rules.shortcuts import DatabaseRules
from harness.sweep.rules.suspects import Suspects


class HomeRules(Rules):
    """A path that the command creates may be in any state until the work is said to be done."""

    def __init__(
        self, first: Sight, lasts: Sequence[Sight], ignore: Callable[[str], bool], reader: Databases, habits: Habits
    ) -> None:
        super().__init__(first, lasts)
        before, afters = first.tree, [last.tree for last in lasts]
        self._before, self._afters, self.after = before, afters, afters[0]
        self._ignore, self._reader, self._habits = ignore, reader, habits
        databases = {path for tree in (before, *afters) for path in tree if is_database(tree, path)}
        self._sidecars = {path + suffix for path in databases for suffix in SIDECARS}
        always = [path for path in self.after if all(path in after for after in afters)]
        never = [path for path in before if all(path not in after for after in afters)]
        self._known = {*before, *always}
        self._work = [path for path in (*always, *never) if self._is_changed(path) and not self._skips(path)]
        self._scratch, self._logs = self._incidental()
        self._work = [path for path in self._work if path not in self._scratch and path not in self._logs]
        judged = [path for path in always if not self._skips(path) and path not in self._scratch]
        self._in_both = [path for path in judged if path in before]
        self._created = [path for path in judged if path not in before and path not in self._logs]
        self._removed = [path for path in self._work if path not in self.after]
        self.databases = databases.intersection(judged)
        self._files: dict[str, FileRules] = {}
        self._a_file_suspects_the_clock = False
        self._records: dict[str, DatabaseRules | None] = {}

    def _is_changed(self, path: str) -> bool:
        if is_database(self.after, path):
            return files_of(self._before, path) != files_of(self.after, path)
        return path not in self._before or not self._before[path].same(self.after.get(path))

    def _skips(self, path: str) -> bool:
        return path in self._sidecars or self._ignore(path)

    def _incidental(self) -> tuple[set[str], set[str]]:
        """Scratch files, and logs that are kept. Where the command changes nothing else, they are its work."""
        scratch, logs = set[str](), set[str]()
        for path in self._work:
            versions = [tree[path] for tree in (self._before, self.after) if path in tree]
            if is_temporary(path) or self._habits.is_lock(path, versions):
                scratch.add(path)
            elif path in self.after and is_log(path, versions[-1]):
                (logs if versions[-1].content.starts_with(versions[0].content) else scratch).add(path)
        has_other_work = any(path not in scratch and path not in logs and self._is_file(path) for path in self._work)
        return (scratch, logs) if has_other_work else (set(), set())

    def _is_file(self, path: str) -> bool:
        node = self.after.get(path) or self._before.get(path)
        return not node or node.kind != "folder"

    def file(self, path: str) -> FileRules:
        if path not in self._files:
            versions = [after[path] for after in self._afters if path in after]
            self._files[path] = FileRules(path, self._before.get(path), versions)
        return self._files[path]

    def records(self, path: str) -> DatabaseRules | None:
        """None for a file that is no database, or one that we can never read, as without its key."""
        if path in self.databases and path not in self._records:
            rules = DatabaseRules(path, self._reader, self._afters, partial(self._record_rules, path))
            was_readable = path in self._before and rules.first.shape.readable
            self._records[path] = rules if was_readable or rules.last.shape.readable else None
        return self._records.get(path)

    def _record_rules(self, path: str, names: Sequence[str] = ()) -> RecordRules:
        names = names or [path] * len(self._afters)
        before = self._reader.read(self._before, path) if path in self._before else RecordStore()
        return RecordRules(path, before, list(map(self._reader.read, self._afters, names)), self._habits.runs_again)

    @cached_property
    def varies(self) -> bool:
        return any(
            after.keys() != self.after.keys() or not all(node.same(after[path]) for path, node in self.after.items())
            for after in self._afters
        )

    @property
    def suspects_the_clock(self) -> bool:
        return self._a_file_suspects_the_clock or any(r and r.suspects_the_clock for r in self._records.values())

    def steady_name(self, path: str) -> str:
        """The path, or a star for one that differs from run to run."""
        return path if path in self._known else "*"

    def is_lasting(self, path: str) -> bool:
        return path in self._known and path not in self._scratch and not self._skips(path)

    def is_sidecar(self, path: str) -> bool:
        return path in self._sidecars

    def database_bytes(self) -> int:
        """About how much must be read to recover one state."""
        paths = self.databases | self._sidecars
        return max(
            sum(tree[path].content.size for path in paths if path in tree) for tree in (self._before, self.after)
        )

    def is_live(self, path: str) -> bool:
        """Whether it must be fit to open at every moment."""
        return path in self._before or path in self._live_new_files

    def harm(self, sight: Sight) -> list[Problem]:
        tree = sight.tree
        found = [self._kept(sight, path) for path in self._unkept.of(tree)]
        found += [self._begun(sight, path) for path in self._unfinished.of(tree)]
        found += self._not_copied(sight)
        if len(self._store) > 1 and any(not self._is_old(tree, path) for path in self._store):
            found += [unreadable(self._store[0])] * any(self._undone(sight, path) for path in self._store)
        return self._outermost(found)

    def _is_plainly(self, tree: Tree, path: str, model: Tree) -> bool:
        """Whether it has the very bytes that it has there. A database can change through its journal alone."""
        node = tree.get(path)
        is_same = node is not None and node.same(model.get(path))
        return is_same and (path not in self.databases or files_of(tree, path) == files_of(model, path))

    def _is_plainly_new(self, tree: Tree, path: str) -> bool:
        return path not in self.databases and self._is_plainly(tree, path, self.after)

    def _with_journals(self, path: str) -> list[str]:
        return [path, *(path + suffix for suffix in SIDECARS if path in self.databases)]

    @cached_property
    def _unkept(self) -> Suspects:
        return Suspects(
            {path: self._with_journals(path) for path in self._in_both},
            lambda tree, path: self._is_plainly(tree, path, self._before) or self._is_plainly_new(tree, path),
        )

    @cached_property
    def _unfinished(self) -> Suspects:
        return Suspects(
            {path: [path] for path in self._live_new_files},
            lambda tree, path: path not in tree or self._is_plainly_new(tree, path),
        )

    @cached_property
    def _gone(self) -> Suspects:
        return Suspects(
            {path: [path, *own] for path, own in self._heirs.items()},
            lambda tree, path: path in tree or any(self._is_plainly_new(tree, heir) for heir in self._heirs[path]),
        )

    def _outermost(self, found: Iterable[Problem | None]) -> list[Problem]:
        """A folder that is missing, or still there, speaks for all that is in it."""
        problems = list(filter(None, found))
        folders = tuple(f"{each.path}/" for each in problems if not self._is_file(each.path))
        return [problem for problem in problems if not problem.path.startswith(folders)]

    def _kept(self, sight: Sight, path: str) -> Problem | None:
        node, old = sight.tree.get(path), self._before[path]
        is_unwritten = node is None or (path not in self.databases and self.file(path).is_cut(node, by_size=False))
        if is_unwritten and is_being_rotated(path, self._before, self.after, self._work, sight.tree):
            return None
        if node is None:
            return self._if_readable(sight, Problem("missing", path, f"{path or 'the home'} is missing"))
        if path in self.databases and files_of(sight.tree, path) == files_of(self._before, path):
            return None
        if node.kind == "file" and (records := self.records(path)):
            return records.harm(sight.tree)
        if (
            node.same(old)
            or self._is_new(sight, path)
            or (path in self._logs and node.content.starts_with(old.content))
        ):
            return None
        file = self.file(path)
        if not file.opaque and file.is_between(node):
            return None
        return self._if_readable(
            sight, self._differs(path, "damaged", node, "is neither as it was nor as it should become")
        )

    def _differs(self, path: str, rule: Rule, node: Node, words: str) -> Problem:
        problem = self.file(path).differs(rule, node, words)
        self._a_file_suspects_the_clock |= self.file(path).suspects_the_clock
        return problem

    def _is_new(self, sight: Sight, path: str) -> bool:
        """In a format that we cannot read, values that vary could hide anything, so they count only where they must."""
        file, node = self.file(path), sight.tree[path]
        if node.same(self.after[path]):
            return True
        return file.is_new(node, exactly=file.opaque and (self._is_overwritten(path) or not sight.another_run))

    def _is_overwritten(self, path: str) -> bool:
        return path in self.after and self.after[path].number in self._habits.overwritten

    def _if_readable(self, sight: Sight, problem: Problem) -> Problem:
        """Turns a problem into a doubt where the file's own program may well see none."""
        path, node = problem.path, sight.tree.get(problem.path)
        file = self.file(path)
        if path in self._habits.passed_through and node:
            words = "is rewritten in place and read back, as a scratch file is"
            return doubt(path, f"{path} {words}; --ignore it if it is one, or judge the state with --view or --check")
        if self.records(path):
            return problem
        others = set(self._written_opaquely(sight.tree)) - {path} if file.opaque or self._store else set()
        is_whole = sight.another_run and not self._is_overwritten(path)
        is_cut = file.is_cut(node, by_size=is_whole)
        if not file.opaque:
            # After an error, a store may number its files anew, and its table of contents with them.
            beside = [other for other in others if os.path.dirname(other) == os.path.dirname(path)]
            is_contents = sight.another_run and beside and path in self._habits.read and not is_cut
            return unreadable(min(beside)) if is_contents else problem
        # It has certainly lost data only if no other could have taken the data over.
        is_short = is_whole and problem.rule == "incomplete" and node and node.content.size < file.steady_size
        return problem if not others and (is_cut or is_short or self._is_old(sight.tree, path)) else unreadable(path)

    def _written_opaquely(self, tree: Tree) -> Iterator[str]:
        for path, node in tree.items():
            is_written = node.kind == "file" and node.content not in self._old_contents and not self._is_passing(path)
            if is_written and is_opaque(node.content) and not self.records(path):
                yield path

    def _is_passing(self, path: str) -> bool:
        if path in self._known:
            return not self.is_lasting(path)
        return self._skips(path) or path in self._habits.staged or is_temporary(path, name_varies=True)

    def _is_old(self, tree: Tree, path: str) -> bool:
        return tree[path].same(self._before.get(path)) if path in tree else path not in self._before

    @cached_property
    def _old_contents(self) -> set[object]:
        return {node.content for node in self._before.values()}

    @cached_property
    def _store(self) -> list[str]:
        """The opaque files that the command changes together, like LevelDB's, where one of them held state before."""
        paths = [path for path in self._work if self.file(path).opaque and not self.records(path)]
        written = [path for path in paths if path in self.after and self.after[path].content not in self._old_contents]
        used = [path for path in paths if path in self._before and (path in written or path in self._habits.read)]
        return list(dict.fromkeys(used + written)) if used and written else []

    @cached_property
    def _live_new_files(self) -> list[str]:
        """Those that are not simply written from start to end, and so will be opened again as they are."""
        by_sqlite = self.databases & self._habits.paged
        in_place = filter(self._is_overwritten, self._created)
        return sorted({*by_sqlite.intersection(self._created), *(p for p in in_place if self.file(p).opaque)})

    def _begun(self, sight: Sight, path: str) -> Problem | None:
        if records := self.records(path):
            return records.harm(sight.tree)
        return unreadable(path) if sight.tree[path].content.size and not self._is_new(sight, path) else None

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        return heirs(self._before, self.after, self._work, self._habits.read, by_name=not self._store)

    def _not_copied(self, sight: Sight) -> Iterator[Problem]:
        if gone := self._gone.of(sight.tree):
            present = {node.content for node in sight.tree.values()}
            for path in (path for path in gone if self._before[path].content not in present):
                if own := self._heirs[path]:
                    yield from filter(None, [self._not_inherited(sight, path, own[0])])
                elif all(
                    self._undone(sight, each) for each in self._work if each in self.after and self._is_file(each)
                ):
                    words = "is read and then removed before anything is saved"
                    yield doubt(path, f"{path} {words}; say with --check whether its data must survive, or --ignore it")

    def _not_inherited(self, sight: Sight, path: str, heir: str) -> Problem | None:
        if not (undone := self._undone(sight, heir)):
            return None
        share = 0 if heir in self.databases else share_held(self._before[path], sight.tree.get(heir), self.after[heir])
        if share:
            return None if share >= 1 else unreadable(heir)
        if sight.another_run and not undone.certain:
            return undone  # Another run may rightly pack the same data into other bytes.
        return Problem("not-copied", path, f"{path} is gone, and {heir} does not hold its data")

    def undone(self, sight: Sight) -> list[Problem]:
        paths = (*self._in_both, *self._created, *self._removed)
        found = [self._undone(sight, path) for path in paths if path not in self._logs]
        return self._outermost([*found, *self._undone_under_varying_names(sight.tree)])

    def _undone(self, sight: Sight, path: str) -> Problem | None:
        node = sight.tree.get(path)
        if path not in self.after:
            problem = node and Problem("incomplete", path, f"{path} is still there, though a clean run removes it")
        elif node is None:
            problem = Problem("incomplete", path, f"{path} is missing")
        elif path in self.databases and files_of(sight.tree, path) == files_of(self.after, path):
            return None
        elif node.kind == "file" and (records := self.records(path)):
            return records.undone(sight.tree)
        elif node.same(self._before.get(path)) and not self.file(path).is_new(node, exactly=True):
            problem = self._differs(path, "incomplete", node, "is still as it was")
        elif not self._is_new(sight, path):
            problem = self._differs(path, "incomplete", node, "is not as a clean run leaves it")
        else:
            return None
        return problem and self._if_readable(sight, problem)

    def done(self, sight: Sight) -> list[Problem]:
        tree, found = sight.tree, []
        for path in filter(self._is_file, dict.fromkeys((*self._work, *self._in_both))):
            if path in self._logs or (
                self._is_old(tree, path) and files_of(tree, path) == files_of(self._before, path)
            ):
                continue
            if path in tree and (records := self.records(path)):
                if not records.is_as_before(tree):
                    found.append(Problem("damaged", path, f"{path} has changed"))
            elif path in self._before and path in tree and self.file(path).opaque and not self._is_new(sight, path):
                found.append(unreadable(path))
            else:
                verb = "is gone" if path not in tree else "has changed" if path in self._before else "is there"
                found.append(Problem("damaged", path, f"{path} {verb}"))
        fresh = self._fresh_files(tree) if self._families else []
        return found + [Problem("damaged", "", f"{name} is there") for name in fresh]

    def _fresh_files(self, tree: Tree) -> list[str]:
        paths = [path for path, node in tree.items() if path not in self._known and node.kind != "folder"]
        return sorted(path for path in paths if not self._is_passing(path))

    @cached_property
    def _families(self) -> list[tuple[str, FileRules, RecordRules | None]]:
        return [
            (
                names[0],
                FileRules(names[0], None, [after[name] for after, name in zip(self._afters, names, strict=True)]),
                self._record_rules(names[0], names) if is_database(self.after, names[0]) else None,
            )
            for names in families(self._afters, self._fresh_files)
        ]

    def _undone_under_varying_names(self, tree: Tree) -> Iterator[Problem]:
        unclaimed = self._fresh_files(tree)
        for first, file, records in self._families:
            for name in unclaimed:
                as_database = records and is_database(tree, name)
                if (
                    not records.undone(self._reader.read(tree, name))
                    if records and as_database
                    else file.is_new(tree[name])
                ):
                    unclaimed.remove(name)
                    break
            else:
                yield Problem("incomplete", first, f"there is no whole file like {first}, whose name varies")

    def _lines(self, sight: Sight, *, logs: bool) -> Iterator[bytes]:
        for path, node in self._holders(sight.tree):
            if logs or not is_log(path, node):
                yield os.fsencode(path)
                if path in self.databases and (contents := self._reader.read(sight.tree, path)).readable:
                    yield from lines_of(contents)
                else:
                    yield from bytes(node.content).split(b"\n")

    def _holders(self, tree: Tree) -> Iterator[tuple[str, Node]]:
        return ((path, node) for path, node in tree.items() if not self._is_passing(path))

    def _may_hide(self, sight: Sight, text: bytes) -> Problem | None:
        return next(map(unreadable, self._written_opaquely(sight.tree)), None)

    def coverage(self) -> tuple[list[str], list[str]]:
        files = [path for path in (*self._in_both, *self._created) if self._is_file(path)]
        opened = [rules for path in self._work if (rules := self.records(path))]
        covered = [counted(len(files) - len(opened), "file")] * (len(files) > len(opened))
        covered += [f"the rows of {counted(len(opened), 'database')}"] * bool(opened)
        lacked = sorted({each for rules in opened for each in rules.last.shape.health.lacked})
        unfinished = [path for path in self._created if self._is_file(path) and path not in self._live_new_files]
        left_out = {
            "scratch files": sorted(self._scratch),
            "new lines of logs": sorted(self._logs),
            "new files while unfinished": unfinished,
            "indexes that need the program's own": lacked,
        }
        return covered, [f"{words} ({listed(names)})" for words, names in left_out.items() if names] + [
            "modes and times"
        ]
