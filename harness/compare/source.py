"""What can be told of a Python tree without running it: who mentions whom, and what may write.

Calls are matched to functions by name and by what each file imports.
That is good enough to steer a search, and errs towards "may write".
"""

import ast
import hashlib
import json
import re
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

from harness.cache import recipe_digest
from harness.compare.coverage import MODULE, NAMELESS, Function
from harness.compare.imports import imported_files, imports_in, tests_among
from harness.compare.keys import Keys, keys_read_in
from harness.compare.tables import settings_in, tables_in

Definition = ast.FunctionDef | ast.AsyncFunctionDef
_WRITING_CALLS = re.compile(
    r"(.*\.)?(write_text|write_bytes|unlink|rmtree|rmdir|rename|chmod|copy2|copyfile|copytree|symlink_to|truncate"
    r"|dump|safe_dump|commit|extractall|writestr|fdopen)|(os|shutil)\.(remove|replace|move|copy|link|symlink|write)"
)
_WRITING_SQL = re.compile(r"\s*(INSERT|UPDATE|DELETE|REPLACE|DROP|ALTER|VACUUM)\b")
_SQL = re.compile(r"\b(SELECT|FROM|WHERE|SET|INTO|ORDER BY|AND|OR|NULL)\b|[=<>] \?")
_LOWER_CASE_WORD = re.compile(r"\b[a-z_]\w+")
_WRITING_MODE = re.compile(r"[rbt]*[wax+][\w:+]*")
_LITERAL = re.compile(r"[\w./:@-]{1,48}|[^\w\0]{1,3}")
_BUILT_IN_METHODS = {name for kind in (dict, list, set, str, Path) for name in dir(kind)} | {"run", "main", "close"}
_SPECIAL_METHOD = re.compile(r"\.__\w+__$")
_NAMESAKES_MAX = 3
# A summary is kept only while the code that made it is the same.
_FORMAT = recipe_digest(*map(Path(__file__).with_name, ("source.py", "imports.py", "keys.py", "tables.py"))).encode()


class CodeSummary(NamedTuple):
    """Of one function, or of the rest of its module."""

    start: int
    mentions: list[str]
    """Its names, its attributes and its short strings."""
    literals: list[str]
    calls: list[str]
    writes: bool
    """Itself, and not through another."""
    sql_names: list[str]
    """The tables and columns in its SQL."""
    keys: Sequence[Keys] = ()
    """Only a whole function has them."""


def parse(path: Path) -> ast.Module | None:
    with suppress(SyntaxError, ValueError, RecursionError, OSError), warnings.catch_warnings(action="ignore"):
        return ast.parse(path.read_bytes())
    return None


def definitions(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Definition]]:
    """Each with the name that its code has, unless that is `NAMELESS`."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition):
            yield prefix + (_after_its_decorator(child) if child.name == NAMELESS else child.name), child
            yield from definitions(child, f"{prefix}{child.name}.<locals>.")
        elif not isinstance(child, ast.expr):
            yield from definitions(child, f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix)


def _after_its_decorator(node: Definition) -> str:
    """A file may have many handlers that only the decorator which registers each tells apart."""
    return "_".join(["", *re.findall(r"\w+", " ".join(map(ast.unparse, node.decorator_list[:1])))]) or NAMELESS


@cache
def names_by_first_line(path: Path) -> dict[int, str]:
    module = parse(path)
    return {first_line(each): name for name, each in definitions(module)} if module else {}


def is_sql(text: str) -> bool:
    return bool(_SQL.search(text))


def first_line(node: ast.stmt) -> int:
    return min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))


def outline(nodes: Iterable[ast.AST], start: int = 0) -> CodeSummary:
    """Functions that are defined inside are left out."""
    names, literals, calls, writes, waiting = set[str](), set[str](), set[str](), False, list(nodes)
    sql_names = set[str]()
    while waiting:
        node = waiting.pop()
        if isinstance(node, ast.Name | ast.Attribute | ast.alias):
            names.add(getattr(node, "id", None) or getattr(node, "attr", None) or getattr(node, "name", ""))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str | int) and not isinstance(node.value, bool):
            writes |= bool(_WRITING_SQL.match(str(node.value)))
            literals.update(filter(_LITERAL.fullmatch, [str(node.value)]))
            if is_sql(str(node.value)):
                sql_names.update(_LOWER_CASE_WORD.findall(str(node.value)))
        elif isinstance(node, ast.Call):
            owner = getattr(getattr(node.func, "value", None), "id", "")
            calls.add(name := getattr(node.func, "attr", None) or getattr(node.func, "id", ""))
            writes |= bool(_WRITING_CALLS.fullmatch(f"{owner}.{name}")) or _opens_to_write(name, node)
        if not isinstance(node, Definition):
            waiting += ast.iter_child_nodes(node)
    return CodeSummary(start, sorted(names | literals), sorted(literals), sorted(calls), writes, sorted(sql_names))


def _opens_to_write(name: str, call: ast.Call) -> bool:
    values = (getattr(each, "value", None) for each in (*call.args[:2], *(each.value for each in call.keywords)))
    modes = (value for value in values if isinstance(value, str) and len(value) < 5)
    return name in ("open", "ZipFile") and any(map(_WRITING_MODE.fullmatch, modes))


def _of_functions(namesakes: list[Definition]) -> CodeSummary:
    summary = outline([part for each in namesakes for part in (each.args, *each.body)], first_line(namesakes[-1]))
    return summary._replace(keys=[keys for each in namesakes for keys in keys_read_in(each)])


def _summary(path: Path) -> dict[str, Any]:
    if not (module := parse(path)):
        return {"functions": {}, "settings": {}, "tables": {}, "imports": []}
    namesakes = defaultdict[str, list[Definition]](list)  # Such as a property and its setter.
    for name, each in definitions(module):
        for key in {name, ".".join([*name.split(".")[:-1], each.name])}:
            namesakes[key].append(each)
    functions = {name: _of_functions(own) for name, own in namesakes.items()}
    functions[MODULE] = outline(module.body)
    imports, tables = sorted(set(imports_in(module))), tables_in(module)
    return {"functions": functions, "settings": settings_in(module), "tables": tables, "imports": imports}


class SourceIndex:
    def __init__(self, tree: Path, cache: Path) -> None:
        """`cache` is a file that spares the next commit from parsing the files that it has not changed."""
        known = json.loads(cache.read_bytes()) if cache.exists() else {}
        self.tree = tree
        summaries, self.outlines = {}, dict[Function, CodeSummary]()
        self.settings: dict[str, object] = {}
        """The dotted keys of large tables of defaults, with their values."""
        imports, self._tables = dict[str, list[str]](), dict[str, dict[str, list[str]]]()
        for path in sorted(path for path in tree.rglob("*.py") if path.is_file()):
            digest, name = (
                hashlib.sha256(_FORMAT + path.read_bytes()).hexdigest()[:24],
                path.relative_to(tree).as_posix(),
            )
            summary = summaries[digest] = known.get(digest) or _summary(path)
            self.outlines |= {(name, function): CodeSummary(*each) for function, each in summary["functions"].items()}
            self.settings |= summary["settings"]
            imports[name], self._tables[name] = summary["imports"], summary["tables"]
        self.imported = imported_files(imports)
        """By file, those that it imports."""
        tests = tests_among(self.imported)
        self._own = {function: each for function, each in self.outlines.items() if function[0] not in tests}
        if len(summaries.keys() - known.keys()) > len(summaries) // 50:
            (draft := cache.with_suffix(".new")).write_text(json.dumps(summaries))
            draft.replace(cache)

    @cached_property
    def common_words(self) -> frozenset[str]:
        """Those in the paths of many files, such as the program's name."""
        paths = {path for path, _ in self._own}
        counts = Counter(word for path in paths for word in set(re.findall(r"[a-z]+", path.lower())))
        return frozenset(word for word, count in counts.items() if count > max(len(paths) / 8, 20))

    @cached_property
    def _named(self) -> dict[str, list[Function]]:
        named = defaultdict(list)
        for function in self._own:
            named[short_name(function)].append(function)
        return named

    @cached_property
    def _names_by_file(self) -> defaultdict[str, set[str]]:
        names = defaultdict(set)
        for function in self._own:
            names[function[0]].add(short_name(function))
        return names

    @cached_property
    def _mentioning(self) -> dict[str, list[Function]]:
        found = defaultdict(list)
        for function, each in self._own.items():
            for name in each.mentions:
                found[name].append(function)
        return found

    def meant_by(self, name: str, path: str) -> list[Function]:
        """The functions that a name may mean in that file."""
        namesakes = self._named.get(name, [])
        if own := [function for function in namesakes if function[0] == path]:
            return own
        if name in _BUILT_IN_METHODS:
            return []
        return [each for each in namesakes if len(namesakes) <= _NAMESAKES_MAX or each[0] in self.imported[path]]

    def mentioning(self, name: str, path: str) -> list[Function]:
        """The functions that may mean what that file calls so. A common name counts only where the file is imported."""
        found = self._mentioning.get(name, [])
        is_distinct = len(self._named.get(name, ())) <= _NAMESAKES_MAX and name not in _BUILT_IN_METHODS
        if is_distinct and len(found) < 200:
            return found
        importers = [each for each in found if path in self.imported[each[0]]]
        if name in _BUILT_IN_METHODS:
            # Most of these mean a dict's or a list's. Those that also name something of the file's come first.
            own = self._names_by_file[path] - _BUILT_IN_METHODS
            importers.sort(key=lambda each: own.isdisjoint(self.outlines[each].mentions))
        return list(dict.fromkeys([*(each for each in found if each[0] == path), *importers]))

    def files_mentioning(self, name: str) -> set[str]:
        return {path for path, _ in self._mentioning.get(name, ())}

    def callers(self, function: Function) -> list[Function]:
        path, name = function
        outer = [(path, name.rpartition(".<locals>.")[0])] if ".<locals>." in name else []
        return outer or [each for each in self.mentioning(short_name(function), path) if each != function]

    @cached_property
    def writers(self) -> set[Function]:
        """Those that write, or call one that does."""
        found = {function for function, each in self._own.items() if each.writes and function[1] != MODULE}
        waiting = list(found)
        while waiting:
            function = waiting.pop()
            name = short_name(function)
            for caller in self._mentioning.get(name, ()):
                is_new = caller not in found and caller[1] != MODULE and name in self.outlines[caller].calls
                if is_new and (function[0] in self.imported[caller[0]] or function in self.meant_by(name, caller[0])):
                    found.add(caller)
                    waiting.append(caller)
        return found

    def bears_on_writes(self, function: Function) -> bool:
        """It writes, or it may decide what a caller writes, through any number of others."""
        seen, waiting = {function}, [function]
        while waiting:
            if (current := waiting.pop()) in self.writers:
                return True
            callers = {each for each in self.callers(current) if each[1] != MODULE} - seen
            seen |= callers
            waiting += callers
        return False

    def with_callees(self, function: Function, depth: int) -> set[Function]:
        found = layer = {function} & self.outlines.keys()
        for _ in range(depth):
            layer = {each for own in layer for name in self.outlines[own].calls for each in self.meant_by(name, own[0])}
            found = found | layer
        return found

    def entries_used_by(self, function: Function) -> list[str]:
        """The texts in those of its file's tables that it mentions."""
        return [each for name in self.outlines[function].mentions for each in self._tables[function[0]].get(name, ())]

    def may_write(self, part: CodeSummary, path: str) -> bool:
        return part.writes or any(each in self.writers for name in part.calls for each in self.meant_by(name, path))


def short_name(function: Function) -> str:
    """What a caller writes: for a method that Python itself calls, such as a constructor, its class."""
    return _SPECIAL_METHOD.sub("", function[1]).rpartition(".")[2]
