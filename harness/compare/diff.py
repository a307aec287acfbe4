"""The statements and files that differ between two trees, and how a run shows that it has reached each."""

import ast
import filecmp
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.compare.coverage import FILE, LAMBDA, MODULE, Function, LineCoverage
from harness.compare.keys import Keys, keys_read_in
from harness.compare.slicing import BackwardSlice
from harness.compare.source import CodeSummary, Definition, SourceIndex, definitions, is_sql, outline, parse
from harness.compare.statements import (
    Statement,
    form_of,
    lines_of,
    names_around,
    names_in,
    own_parts,
    statements_of,
    way_to_the_difference,
)
from harness.compare.users import ModuleUsers
from harness.state.content import content_of

_WORD = re.compile(r"[^\W_]+")
_ONLY_TELLS = re.compile(r"(?i).*(print\w*|echo|debug|info|warn(ing)?|error|exception|log)")
_LINES_BEFORE, _LINES_AFTER = 25, 5
_ALIGNED_MAX = 4_000
_SENTENCE_WORDS = 4

_Modules = tuple[ast.Module | None, ast.Module | None]
"""A file in the base and in the new tree."""


class CodeChange(NamedTuple):
    path: str
    line: int
    """In the new tree. It is 0 for a file that is not Python."""
    text: str
    function: str
    lines: int
    """A run must reach one of these bits, if there are any, and one of `users`."""
    users: tuple[Function, ...]
    """Its own function or, for a value outside any, those that mention its name."""
    may_write: bool = False
    handles_an_error: bool = False
    mentions: frozenset[str] = frozenset()
    """The names and short texts in it, and in what it has replaced."""
    differing: frozenset[str] = frozenset()
    """Those that only one version has here. Mostly, the versions differ only on data that bears on them."""
    sources: frozenset[str] = frozenset()
    """Those that flow into what differs, or that decide whether it runs."""
    surroundings: CodeSummary | None = None
    """Of the statements that lead up to it. In a long function, the rest say little about how to reach it."""
    backward_slice: BackwardSlice | None = None
    old_keys: Sequence[Keys] = ()
    """What its function reads in the base."""
    is_rerouted: bool = False
    """Statements were removed here, or moved to another block. A run may then differ because it does not reach it."""

    def may_matter(self, coverage: LineCoverage) -> bool:
        return self.is_reached(coverage) or (self.is_rerouted and self.users[0] in coverage.functions)

    def is_reached(self, coverage: LineCoverage) -> bool:
        has_run_a_line = not self.lines or bool(coverage.files.get(self.path, 0) & self.lines)
        return has_run_a_line and any(function in coverage.functions for function in self.users)


class KeptLines(NamedTuple):
    """A stretch that both versions of a changed file have."""

    path: str
    old_first: int
    first: int
    length: int

    def differs(self, base: LineCoverage, new: LineCoverage) -> bool:
        old, now = base.files.get(self.path, 0) >> self.old_first, new.files.get(self.path, 0) >> self.first
        return bool((old ^ now) % (1 << self.length))


class Diff(NamedTuple):
    changes: list[CodeChange]
    kept: list[KeptLines]
    reworded: frozenset[str]
    """The words of the texts that the new tree has changed, dropped or given an alternative."""
    own_files: frozenset[int]
    """The hashes of both contents of each changed file that is not Python."""
    new_names: frozenset[str]
    """What the changes mention and the base does not, such as a new setting or a new value of an option."""


def diff_of(base: Path, new: Path, source: SourceIndex) -> Diff:
    """`source` is the new tree's."""
    changes, words, contents = list[CodeChange](), set[str](), set[int]()
    old_texts, kept = dict[str, str](), list[KeptLines]()
    for path in sorted(_files(base) | _files(new)):
        sides = [tree / path for tree in (base, new)]
        if all(side.is_file() for side in sides) and filecmp.cmp(sides[0], sides[1], shallow=False):
            continue
        data = [side.read_bytes() if side.is_file() else b"" for side in sides]
        old, now = (each.decode(errors="replace").split("\n") for each in data)
        edits, old_texts[path] = list(_edits(old, now)), "\n".join(old)
        dropped = {number for first, end, _, _ in edits for number in range(first + 1, end + 1)}
        contents.update(hash(content_of(each)) for each in data if each)
        if path.endswith(".py"):
            modules = parse(sides[0]), parse(sides[1])
            added = {number for _, _, first, end in edits for number in range(first + 1, end + 1)}
            words.update(_words_of_texts(modules[0], dropped, old), _words_beside_new_texts(modules, added))
            changes += _in_python(path, modules, now, edits, source) if sides[1].is_file() else []
            kept += _kept_lines(path, edits, len(now))
        else:
            words.update(word for number in dropped for word in _WORD.findall(old[number - 1]))
        if not path.endswith(".py") or not sides[1].is_file():
            changes.append(CodeChange(path, 0, "", FILE, 0, ((path, FILE), (path, MODULE))))
    new_names = (
        name
        for name in {name for change in changes for name in change.differing if any(map(str.isalpha, name))}
        if source.files_mentioning(name) <= old_texts.keys() and not any(name in text for text in old_texts.values())
    )
    return Diff(changes, kept, frozenset(words | {""} if changes else ()), frozenset(contents), frozenset(new_names))


def _files(tree: Path) -> set[str]:
    paths = (path for path in tree.rglob("*") if "__pycache__" not in path.parts and path.is_file())
    return {path.relative_to(tree).as_posix() for path in paths}


def _edits(old: list[str], new: list[str]) -> Iterator[tuple[int, int, int, int]]:
    """Each is a range of old lines and the new lines in their place, counted from 0."""
    shortest = min(len(old), len(new))
    head = next((at for at in range(shortest) if old[at] != new[at]), shortest)
    tail = next((at for at in range(shortest - head) if old[~at] != new[~at]), shortest - head)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    for edit, *ends in SequenceMatcher(None, old, new, autojunk=len(new) > _ALIGNED_MAX).get_opcodes():
        if edit != "equal":
            yield head + ends[0], head + ends[1], head + ends[2], head + ends[3]


def _kept_lines(path: str, edits: list[tuple[int, int, int, int]], length: int) -> Iterator[KeptLines]:
    old_start = start = 0
    for _, old_end, first, end in [*edits, (0, 0, length, 0)]:
        yield KeptLines(path, old_start + 1, start + 1, first - start)
        old_start, start = old_end, end


def _words_of_texts(module: ast.Module | None, dropped: set[int], lines: list[str]) -> Iterator[str]:
    for node in ast.walk(module) if module else ():
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and " " in node.value:
            for number in dropped.intersection(range(node.lineno, (node.end_lineno or 0) + 1)):
                yield from set(_WORD.findall(lines[number - 1].replace("\\n", " "))) & set(_WORD.findall(node.value))


def _words_beside_new_texts(modules: _Modules, added: set[int]) -> Iterator[str]:
    """A function that gets a new sentence may say it in place of any text that it had, though that text stays."""
    old, new = (dict(definitions(module)) if module else {} for module in modules)
    for name in old.keys() & new.keys():
        if added.isdisjoint(range(new[name].lineno, (new[name].end_lineno or 0) + 1)):
            continue
        before, after = _texts_in(old[name]), _texts_in(new[name])
        if any(len(text.split()) >= _SENTENCE_WORDS for text in after - before):
            yield from (word for text in before for word in _WORD.findall(text))


def _texts_in(function: Definition) -> set[str]:
    texts = (each.value for each in ast.walk(function) if isinstance(each, ast.Constant))
    own = {text for text in texts if isinstance(text, str) and not is_sql(text)}
    return own - {ast.get_docstring(function, clean=False)}


def _in_python(
    path: str, modules: _Modules, text: list[str], edits: list[tuple[int, int, int, int]], source: SourceIndex
) -> Iterator[CodeChange]:
    old, new = modules
    if not new:  # It may be written for a later Python than ours.
        for number in (at + 1 for _, _, first, end in edits for at in range(first, max(end, first + 1))):
            yield CodeChange(path, number, text[number - 1].strip(), MODULE, 1 << number, ((path, MODULE),), True)
        return
    olds, statements = statements_of(old) if old else [], statements_of(new)
    changed = defaultdict[Statement, list[Statement]](list)  # Each with those that stood in its place.
    rerouted, module_users = set[Statement](), ModuleUsers(path, olds, statements, source)
    for old_first, old_end, first, end in edits:
        before = [each for each in olds if each.first <= old_end and each.last > old_first]
        after = [each for each in statements if each.first <= end and each.last > first]
        if list(map(form_of, before)) == list(map(form_of, after)):
            continue
        for statement in after:
            changed[statement] += before
        if before and [each.blocks for each in before] != [each.blocks for each in after]:
            rerouted.update(after)
        if before and not after and (neighbour := _neighbour(before[0], first, statements)):
            changed[neighbour] += [neighbour, *before]
            rerouted.add(neighbour)
        for removed in (each for each in before if each.function == MODULE):
            if users := module_users.of_removed(removed, is_replaced=bool(after)):
                gap = CodeChange(path, first + 1, "", MODULE, 0, users, mentions=names_in([removed]))
                yield _through_users(gap, users, source)
    old_functions = dict(definitions(old)) if old else {}
    old_keys = cache(lambda name: keys_read_in(old_functions[name]) if name in old_functions else [])
    for statement, replaced in changed.items():
        change = _change(path, statement, replaced, text[statement.first - 1].strip(), source, new)
        way = way_to_the_difference(replaced[0].node, statement.node) if len(replaced) == 1 else []
        uses, is_in_a_lambda = list[Statement](), ast.Lambda in map(type, way)
        if change.function == MODULE and (users := module_users.of_changed(statement, is_in_a_lambda=is_in_a_lambda)):
            uses = module_users.uses(statement, users)
            change = _through_users(change, users, source)._replace(lines=lines_of(uses))
        # A value outside any function takes effect where it is used.
        site = next((each for each in uses if each.function == change.users[0][1]), statement)
        own = [each for each in statements if each.function == site.function != MODULE]
        close = [each.node for each in own if -_LINES_AFTER <= site.first - each.first <= _LINES_BEFORE]
        was, now = names_in(replaced), names_in([statement])
        # Another operator, number or order shows in no name.
        differing = was ^ now if any(map(str.isidentifier, was ^ now)) else was ^ now | names_around(way)
        is_rerouted = statement in rerouted and statement.function != MODULE
        backward_slice = BackwardSlice(site, own)
        yield change._replace(
            mentions=was | now,
            differing=differing,
            sources=backward_slice.sources(site, names_in(uses) or differing or now),
            surroundings=outline(part for node in close for part in own_parts(node)),
            backward_slice=backward_slice if own and change.lines and len(change.users) == 1 else None,
            old_keys=old_keys(statement.function),
            is_rerouted=is_rerouted,
        )


def _neighbour(removed: Statement, line: int, statements: list[Statement]) -> Statement | None:
    """What is removed from a function is missed at the statement before its place, or else at the one after."""
    own = [each for each in statements if each.function == removed.function != MODULE]
    level = [each for each in own if each.blocks == removed.blocks] or own
    return min(level, key=lambda each: min(abs(each.last - line), abs(each.first - line - 1) + 0.5), default=None)


def _through_users(change: CodeChange, users: tuple[Function, ...], source: SourceIndex) -> CodeChange:
    """What a lambda calls, and who calls it, cannot be told."""
    may_write = any(each[1].endswith(LAMBDA) or source.bears_on_writes(each) for each in users)
    return change._replace(lines=0, users=users, may_write=may_write)


def _change(
    path: str, statement: Statement, replaced: list[Statement], text: str, source: SourceIndex, module: ast.Module
) -> CodeChange:
    node, function, own = statement.node, (path, statement.function), outline(own_parts(statement.node))
    change = CodeChange(path, statement.first, text, statement.function, 0, (function,))
    if isinstance(node, Definition):
        name = next(name for name, each in definitions(module) if each is node)
        return _through_users(change._replace(function=name), ((path, name),), source)
    only_tells = all(map(_only_tells, (statement, *replaced)))
    may_write = source.may_write(own, path) if only_tells else source.bears_on_writes(function)
    return change._replace(lines=statement.lines, may_write=may_write, handles_an_error=statement.handles_an_error)


def _only_tells(statement: Statement) -> bool:
    node = statement.node
    called = node.value.func if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) else None
    return bool(_ONLY_TELLS.fullmatch(getattr(called, "attr", None) or getattr(called, "id", "")))
