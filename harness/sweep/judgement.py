"""The default judgement: a state against the home before the command, and after each of some clean runs."""

import re
from collections.abc import Callable, Iterator, Sequence
from difflib import SequenceMatcher
from functools import cached_property
from typing import Literal, NamedTuple

from harness.sweep.database import NO_TABLE, SCHEMA, SIDECARS, Database, files_of, is_database
from harness.sweep.disk.content import BLOCK, Content
from harness.sweep.disk.tree import Node, Tree
from harness.sweep.expected_rows import ExpectedRows
from harness.sweep.variants import Variants
from harness.sweep.wording import counted, node_in_words, row_in_words

Rule = Literal["missing", "damaged", "unsound", "rows-lost", "incomplete", "check", "recover", "hang"]
_WHOLE_FILE_MAX = 8 << 20  # A larger file is compared block by block.
_NEITHER = "is neither as it was nor as it should become"
# Even a clean run may leave such a file behind, and it is no part of the command's work.
_TEMPORARY = re.compile(r"(^|/)\.?tmp[^/]*$|[._-](tmp|temp)([._\d-][^/]*)?$", re.IGNORECASE)
_DIGITS = re.compile(rb"\d+")


class Problem(NamedTuple):
    rule: Rule
    path: str
    message: str
    details: tuple[str, ...] = ()
    certain: bool = True
    """False where the state cannot be judged, which makes a verdict unknown."""


class Judgement:
    """A path that the command creates or removes may be in any state until the command claims to be done.

    `made_by_sqlite` names the new databases that SQLite itself wrote, which must be sound from the first.
    """

    def __init__(
        self,
        before: Tree,
        afters: Sequence[Tree],
        *,
        ignore: Callable[[str], bool],
        read: Callable[[Tree, str], Database],
        made_by_sqlite: frozenset[str],
    ) -> None:
        self._before, self._afters, self._after, self._read = before, afters, afters[0], read
        self.suspects_the_clock = False
        """Set when a verdict might change if a clean run were made in a later second."""
        databases = {path for tree in (before, *afters) for path in tree if is_database(tree, path)}
        self._sidecars = {path + suffix for path in databases for suffix in SIDECARS}
        self._ignore = ignore
        always = {path: None for path in self._after if all(path in after for after in afters)}
        judged = [path for path in always if not self._skips(path)]
        self.databases = {path for path in judged if is_database(self._after, path)}
        self._in_both = [path for path in judged if path in before]
        self._created = [path for path in judged if path not in before and not _TEMPORARY.search(path)]
        self._new_databases = sorted(self.databases.intersection(self._created, made_by_sqlite))
        self._removed = [path for path in before if not self._skips(path) and all(path not in a for a in afters)]
        self._known = before.keys() | always.keys()
        self._variants: dict[tuple[Content, ...], Variants] = {}
        self._healthy_databases: dict[tuple[int, str], Database] = {}
        self._changed_files: dict[tuple[str, str, int], Problem | None] = {}
        self._rows: dict[tuple[str, str], ExpectedRows] = {}

    def _healthy(self, tree: Tree, path: str) -> Database:
        """A database from before or after, which every state is held against."""
        if (id(tree), path) not in self._healthy_databases:
            self._healthy_databases[id(tree), path] = self._read(tree, path)
        return self._healthy_databases[id(tree), path]

    def _skips(self, path: str) -> bool:
        return path in self._sidecars or self._ignore(path)

    @cached_property
    def varies(self) -> bool:
        return any(
            after.keys() != self._after.keys() or not all(node.same(after[path]) for path, node in self._after.items())
            for after in self._afters
        )

    def problems(self, tree: Tree, *, complete: bool) -> list[Problem]:
        # A database can change through its journal alone.
        touched = [p for p in self._in_both if tree.get(p) is not self._before[p] or p in self.databases]
        found = [self._kept(tree, path) for path in touched]
        found += [self._unsound(tree, path) for path in self._new_databases if path in tree]
        harmed = {problem.path: problem for problem in found if problem}
        undone = [problem for problem in self._undone(tree) if problem.path not in harmed] if complete else []
        problems = [*harmed.values(), *undone]
        # A folder that is missing, or still there, speaks for all that is in it.
        folders = tuple(f"{each.path}/" for each in problems if self._is_folder(each.path))
        return [problem for problem in problems if not problem.path.startswith(folders)]

    def _is_folder(self, path: str) -> bool:
        node = self._after.get(path) or self._before[path]
        return node.kind == "folder"

    def _kept(self, tree: Tree, path: str) -> Problem | None:
        node, old = tree.get(path), self._before[path]
        if node is None:
            return Problem("missing", path, f"{path or 'the home'} is missing")
        if path in self.databases and node.kind == "file":
            return self._database_kept(tree, path)
        if node.same(old) or node.same(self._after[path]):
            return None
        key = path, node.kind, hash(node.content)
        if key not in self._changed_files:
            good = self._as_after(node, path) or self._between(node, path)
            self._changed_files[key] = None if good else self._differs("damaged", path, node, _NEITHER)
        return self._changed_files[key]

    def _differs(self, rule: Rule, path: str, node: Node | None, words: str) -> Problem:
        old, new, start = self._before.get(path), self._after.get(path), 0
        if node and new and (blocks := node.content.differing_blocks(new.content)):
            ours, theirs = (each.content.read(blocks[0] * BLOCK, BLOCK).ljust(BLOCK, b"\0") for each in (node, new))
            start = blocks[0] * BLOCK + next(index for index in range(BLOCK) if ours[index] != theirs[index])
            self.suspects_the_clock |= _DIGITS.sub(b"0", ours) == _DIGITS.sub(b"0", theirs)
        sides = {"on disk": node, "before": old, "after": new}
        details = tuple(f"{side + ':':8} {node_in_words(each, start)}" for side, each in sides.items())
        return Problem(rule, path, f"{path} {words}", details)

    def _as_after(self, node: Node, path: str) -> bool:
        return self._like(node, [after[path] for after in self._afters])

    def _like(self, node: Node, versions: Sequence[Node]) -> bool:
        if any(map(node.same, versions)):
            return True
        contents = tuple(dict.fromkeys(version.content for version in versions))
        if len(contents) == 1 or node.kind != versions[0].kind:
            return False
        if max(content.size for content in (node.content, *contents)) <= _WHOLE_FILE_MAX:
            return self._variants_of(contents).matches(bytes(node.content))
        return node.content.size == contents[0].size and all(
            Variants([content.read(block * BLOCK, BLOCK) for content in contents]).matches(
                node.content.read(block * BLOCK, BLOCK)
            )
            for block in node.content.differing_blocks(contents[0])
        )

    def _variants_of(self, contents: tuple[Content, ...]) -> Variants:
        if contents not in self._variants:
            self._variants[contents] = Variants([bytes(content) for content in contents])
        return self._variants[contents]

    def only_appended_to(self, path: str) -> bool:
        old = self._before.get(path)
        return bool(old and old.kind == "file") and all(
            old and path in after and after[path].kind == "file" and after[path].content.starts_with(old.content)
            for after in self._afters
        )

    def _between(self, node: Node, path: str) -> bool:
        """Part of the way through an append, or as before but for a value that varies."""
        old, content = self._before[path].content, node.content
        if node.kind != "file":
            return False
        contents = tuple(dict.fromkeys(after[path].content for after in self._afters))
        appended = self.only_appended_to(path) and content.starts_with(old)
        if appended and any(each.starts_with(content) for each in contents):
            return True
        skipped = old.size if appended else 0
        if len(contents) == 1 or max(each.size for each in (content, old, *contents)) - skipped > _WHOLE_FILE_MAX:
            return False
        if appended:
            *tails, tail = (each.read(skipped, each.size) for each in (*contents, content))
            return Variants(tails).matches(tail, in_part=True)
        return self._variants_of(contents).same_but_for_values(bytes(old), bytes(content))

    def _unsound(self, tree: Tree, path: str) -> Problem | None:
        damage = self._read(tree, path).damage
        return Problem("unsound", path, f"{path} is not a sound database: {damage}") if damage else None

    def _database_kept(self, tree: Tree, path: str) -> Problem | None:
        files = files_of(tree, path)
        if files == files_of(self._before, path):
            return None
        if self._healthy(self._before, path).damage and self._healthy(self._after, path).damage:
            # What is never sound can only be judged as a plain file.
            if tree[path].same(self._before[path]) or self._as_after(tree[path], path):
                return None
            return self._differs("damaged", path, tree[path], _NEITHER)
        if problem := self._unsound(tree, path):
            return problem
        tables = self._read(tree, path).tables
        for name in sorted(self._healthy(self._before, path).tables.keys() - {SCHEMA}):
            expected, table = self._expected(path, name), tables.get(name, NO_TABLE)
            if lost := expected.lost(table):
                message = f"{path} has lost {counted(len(lost), 'row')} of table {name}"
                return Problem("rows-lost", path, message, (f"such as: {row_in_words(lost[0])}",))
            self.suspects_the_clock |= expected.may_hide_a_loss(table)
        return None

    def _expected(self, path: str, name: str) -> ExpectedRows:
        if (path, name) not in self._rows:
            before = self._healthy(self._before, path).tables.get(name, NO_TABLE) if path in self._before else NO_TABLE
            afters = [self._healthy(after, path).tables.get(name, NO_TABLE) for after in self._afters]
            self._rows[path, name] = ExpectedRows(before, afters)
        return self._rows[path, name]

    def _undone(self, tree: Tree) -> Iterator[Problem]:
        for path in (*self._in_both, *self._created):
            node = tree.get(path)
            if node is None:
                yield Problem("incomplete", path, f"{path} is missing")
            elif path in self.databases and node.kind == "file" and not self._healthy(self._after, path).damage:
                yield from self._database_undone(tree, path)
            elif node.same(self._before.get(path)) and not any(node.same(after[path]) for after in self._afters):
                yield self._differs("incomplete", path, node, "is still as it was")
            elif not self._as_after(node, path):
                yield self._differs("incomplete", path, node, "is not as a clean run leaves it")
        for path in self._removed:
            if path in tree:
                yield Problem("incomplete", path, f"{path} is still there, though a clean run removes it")
        yield from self._undone_under_varying_names(tree)

    def _database_undone(self, tree: Tree, path: str, versions: Sequence[str] = ()) -> Iterator[Problem]:
        if not versions and files_of(tree, path) == files_of(self._after, path):
            return
        if problem := self._unsound(tree, path):
            yield problem._replace(rule="incomplete")
            return
        tables = self._read(tree, path).tables
        for name in self._healthy(self._after, versions[0] if versions else path).tables:
            if versions:
                runs = [self._healthy(after, each).tables for after, each in zip(self._afters, versions, strict=True)]
                expected = ExpectedRows(NO_TABLE, [run.get(name, NO_TABLE) for run in runs])
            else:
                expected = self._expected(path, name)
            absent, present = expected.undone(tables.get(name, NO_TABLE))
            if rows := absent or present:
                verb, done = ("lacks", "adds") if absent else ("still has", "removes")
                message = f"{path} {verb} {counted(len(rows), 'row')} of table {name} that a clean run {done}"
                yield Problem("incomplete", path, message, (f"such as: {row_in_words(rows[0])}",))
                return

    def _fresh_files(self, tree: Tree) -> list[str]:
        paths = [path for path, node in tree.items() if path not in self._known and node.kind != "folder"]
        return sorted(path for path in paths if not self._skips(path) and not _TEMPORARY.search(path))

    @cached_property
    def _varying_names(self) -> list[list[str]]:
        """Each file whose name differs between clean runs, such as a dated backup, by its name in each."""
        others = [(after, self._fresh_files(after)) for after in self._afters[1:]]
        families = []
        for path in self._fresh_files(self._after):
            if all(names for _, names in others):
                family = [path, *(self._closest(path, after, names) for after, names in others)]
                for name, (_, names) in zip(family[1:], others, strict=True):
                    names.remove(name)
                families.append(family)
        return families

    def _closest(self, path: str, tree: Tree, names: list[str]) -> str:
        node = self._after[path]

        def likeness(name: str) -> tuple[bool, float, int]:
            same_shape = _DIGITS.sub(b"0", name.encode(errors="replace")) == _DIGITS.sub(
                b"0", path.encode(errors="replace")
            )
            ratio = 1 if same_shape else round(SequenceMatcher(None, path, name).quick_ratio() * 2)
            return node.same(tree[name]), same_shape + ratio, -abs(node.content.size - tree[name].content.size)

        return max(names, key=likeness)

    def _undone_under_varying_names(self, tree: Tree) -> Iterator[Problem]:
        unclaimed = self._fresh_files(tree)
        for family in self._varying_names:
            versions = [after[name] for after, name in zip(self._afters, family, strict=True)]
            for name in unclaimed:
                if is_database(self._after, family[0]) and is_database(tree, name):
                    found = not any(self._database_undone(tree, name, family))
                else:
                    found = self._like(tree[name], versions)
                if found:
                    unclaimed.remove(name)
                    break
            else:
                yield Problem("incomplete", family[0], f"there is no whole file like {family[0]}, whose name varies")

    def steady_name(self, path: str) -> str:
        """The path, or a star for one that differs from run to run."""
        return path if path in self._known else "*"
