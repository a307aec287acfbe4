"""The default judgement: a state's files and databases."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from harness.rows.contents import RecordStore
from harness.sweep.disk.tree import Node, Tree
from harness.sweep.problems import Problem, doubt, unreadable
from harness.sweep.rules.base import Rules, Sight
from harness.sweep.rules.databases import SIDECARS, Databases, files_of, is_database
from harness.sweep.rules.files import FileRules
from harness.sweep.rules.habits import Habits, is_log, is_opaque, is_temporary
from harness.sweep.rules.names import families
from harness.sweep.rules.records import RecordRules, lines_of
from harness.sweep.wording import counted, listed

_CONTAINED_MAX = 8 << 20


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
        self._records: dict[str, RecordRules | None] = {}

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

    def records(self, path: str) -> RecordRules | None:
        """None for a file that is no database, or one that we can never read, as without its key."""
        if path in self.databases and path not in self._records:
            rules = self._record_rules(path, [path] * len(self._afters))
            was_readable = path in self._before and rules.before.readable
            self._records[path] = rules if was_readable or rules.afters[0].readable else None
        return self._records.get(path)

    def _record_rules(self, path: str, names: Sequence[str]) -> RecordRules:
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
        return any(each and each.suspects_the_clock for each in (*self._files.values(), *self._records.values()))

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
        # A database can change through its journal alone.
        touched = [p for p in self._in_both if tree.get(p) is not self._before[p] or p in self.databases]
        found = [self._kept(sight, path) for path in touched]
        found += [self._begun(sight, path) for path in self._live_new_files if path in tree]
        found += self._not_copied(sight)
        if len(self._store) > 1 and any(not self._is_old(tree, path) for path in self._store):
            found += [unreadable(self._store[0])] * any(self._undone(sight, path) for path in self._store)
        return self._outermost(found)

    def _outermost(self, found: Iterable[Problem | None]) -> list[Problem]:
        """A folder that is missing, or still there, speaks for all that is in it."""
        problems = list(filter(None, found))
        folders = tuple(f"{each.path}/" for each in problems if not self._is_file(each.path))
        return [problem for problem in problems if not problem.path.startswith(folders)]

    def _kept(self, sight: Sight, path: str) -> Problem | None:
        node, old = sight.tree.get(path), self._before[path]
        if node is None:
            return self._if_readable(sight, Problem("missing", path, f"{path or 'the home'} is missing"))
        if path in self.databases and files_of(sight.tree, path) == files_of(self._before, path):
            return None
        if node.kind == "file" and (records := self.records(path)):
            return records.harm(self._reader.read(sight.tree, path))
        if (
            node.same(old)
            or self._is_new(sight, path)
            or (path in self._logs and node.content.starts_with(old.content))
        ):
            return None
        file = self.file(path)
        if not file.opaque and file.is_between(node):
            return None
        return self._if_readable(sight, file.differs("damaged", node, "is neither as it was nor as it should become"))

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
            return records.harm(self._reader.read(sight.tree, path))
        return unreadable(path) if sight.tree[path].content.size and not self._is_new(sight, path) else None

    @cached_property
    def _heirs(self) -> dict[str, list[str]]:
        """For each removed file that was moved or read, the files that certainly take over its data, if any do."""
        written = [path for path in self._work if path in self.after and self.after[path].kind == "file"]
        copies = {self.after[path].content: path for path in written}
        found = {}
        for path in self._removed:
            old = self._before[path]
            if old.kind == "file" and old.content.size and old.content in copies:
                found[path] = [copies[old.content]]
            elif old.kind == "file" and old.content.size and written and path in self._habits.read:
                found[path] = [each for each in written if self._derives(each, path)][:1]
        return found

    def _derives(self, new: str, old: str) -> bool:
        ours, theirs = self.after[new].content, self._before[old].content
        if (
            new not in self._before
            and len({os.path.basename(each).lstrip(".").partition(".")[0] for each in (new, old)}) == 1
        ):
            return not self._store
        return theirs.size <= ours.size <= _CONTAINED_MAX and bytes(theirs) in bytes(ours)

    def _not_copied(self, sight: Sight) -> Iterator[Problem]:
        if gone := [path for path in self._heirs if path not in sight.tree]:
            present = {node.content for node in sight.tree.values()}
            for path in (path for path in gone if self._before[path].content not in present):
                if heirs := self._heirs[path]:
                    if self._undone(sight, heirs[0]):
                        yield Problem("not-copied", path, f"{path} is gone, and {heirs[0]} does not hold its data")
                elif all(
                    self._undone(sight, each) for each in self._work if each in self.after and self._is_file(each)
                ):
                    words = "is read and then removed before anything is saved"
                    yield doubt(path, f"{path} {words}; say with --check whether its data must survive, or --ignore it")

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
            return records.undone(self._reader.read(sight.tree, path))
        elif node.same(self._before.get(path)) and not self.file(path).is_new(node, exactly=True):
            problem = self.file(path).differs("incomplete", node, "is still as it was")
        elif not self._is_new(sight, path):
            problem = self.file(path).differs("incomplete", node, "is not as a clean run leaves it")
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
                if not records.is_as_before(self._reader.read(tree, path)):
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
        lacked = sorted({each for rules in opened for each in rules.afters[0].health.lacked})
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
