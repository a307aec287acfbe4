"""A Python file as a flat list of statements, each with the function and the blocks that it lies in."""

import ast
from functools import reduce
from itertools import pairwise
from operator import or_
from typing import NamedTuple

from harness.compare.coverage import MODULE
from harness.compare.source import Definition, definitions, first_line, outline

_BODIES = ("body", "orelse", "finalbody", "handlers", "cases")


class Statement(NamedTuple):
    node: ast.AST
    function: str
    first: int
    last: int
    """Of its own part, which for a compound statement ends before its body."""
    handles_an_error: bool
    blocks: tuple[str, ...]
    """The kind of each block that it lies in, which is all that tells `elif` from `if`."""
    branches: tuple[int, ...]
    """The lines of each block of its function that it lies in."""
    parent: ast.AST

    @property
    def lines(self) -> int:
        """A bit for each."""
        return (2 << self.last) - (1 << self.first)

    @property
    def class_name(self) -> str:
        return self.parent.name if isinstance(self.parent, ast.ClassDef) else ""


def own_parts(node: ast.AST) -> list[ast.AST]:
    """Of a statement, all but the statements inside it."""
    values = (value for name, value in ast.iter_fields(node) if name not in _BODIES or isinstance(node, ast.expr))
    return [
        each
        for value in values
        for each in (value if isinstance(value, list) else [value])
        if isinstance(each, ast.AST)
    ]


def statements_of(module: ast.Module) -> list[Statement]:
    names, found = {node: name for name, node in definitions(module)}, []

    def visit(
        parent: ast.AST, function: str, in_handler: bool, blocks: tuple[str, ...], outer: tuple[int, ...]
    ) -> None:
        for block, node in ((name, each) for name in _BODIES for each in getattr(parent, name, ())):
            branches = () if parent in names else (*outer, *_branch(parent, block))
            is_handler = in_handler or isinstance(node, ast.ExceptHandler)
            is_a_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
            is_idle = isinstance(node, ast.Global | ast.Nonlocal) or (
                isinstance(node, ast.AnnAssign) and not node.value
            )
            if not is_a_docstring and not is_idle and not isinstance(node, ast.match_case):
                body = getattr(node, "body", None)
                last = max(first_line(body[0]) - 1, node.lineno) if body else node.end_lineno or 0
                place = is_handler, (*blocks, block), branches, parent
                found.append(Statement(node, function, first_line(node), last, *place))
            visit(node, names.get(node, function), is_handler and node not in names, (*blocks, block), branches)

    visit(module, MODULE, False, (), ())
    return found


def _branch(parent: ast.AST, block: str) -> list[int]:
    """The lines of the block, unless it is only an `elif`, which a run enters on its way to any later branch."""
    nodes = getattr(parent, block)
    if block == "cases" or (block == "orelse" and len(nodes) == 1 and isinstance(nodes[0], ast.If)):
        return []
    return [(2 << nodes[-1].end_lineno) - (1 << nodes[0].lineno)]


def lines_of(statements: list[Statement]) -> int:
    return reduce(or_, (each.lines for each in statements), 0)


def names_in(statements: list[Statement]) -> frozenset[str]:
    parts = [part for each in statements for part in own_parts(each.node)]
    keywords = (each.arg for part in parts for each in ast.walk(part) if isinstance(each, ast.keyword) and each.arg)
    summary = outline(parts)
    return frozenset([*summary.mentions, *summary.sql_names, *keywords])


def way_to_the_difference(old: ast.AST, new: ast.AST) -> list[ast.AST]:
    """The parts of the new statement that each hold all in which it differs, with the smallest last."""
    olds, news = own_parts(old), own_parts(new)
    if type(old) is not type(new) or len(olds) != len(news):
        return [new]
    unlike = [pair for pair in zip(olds, news, strict=True) if ast.dump(pair[0]) != ast.dump(pair[1])]
    return [new, *way_to_the_difference(*unlike[0])] if len(unlike) == 1 else [new]


def names_around(way: list[ast.AST]) -> frozenset[str]:
    """Those of the smallest part that has any, and the keyword or key under which that stands."""
    summaries = (outline(own_parts(each) or [each]) for each in reversed(way))
    found = next((own for each in summaries if any(map(str.isidentifier, own := each.mentions + each.sql_names))), [])
    keys = [each.arg for each in way if isinstance(each, ast.keyword) and each.arg]
    for outer, inner in pairwise(way):
        pairs = zip(outer.keys, outer.values, strict=True) if isinstance(outer, ast.Dict) else ()
        keys += [str(key.value) for key, value in pairs if value is inner and isinstance(key, ast.Constant)]
    return frozenset([*found, *keys[-1:]])


def form_of(statement: Statement) -> object:
    fields = ((name, value) for name, value in ast.iter_fields(statement.node) if name not in _BODIES)
    return statement.blocks, ast.dump(type(statement.node)(**dict(fields)))


def bindings(node: ast.AST) -> dict[str, str]:
    """The names that a statement gives a value. For an import, each has where it comes from."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        module = "." * getattr(node, "level", 0) + (getattr(node, "module", "") or "")
        return {each.asname or each.name.partition(".")[0]: f"{module}:{each.name}" for each in node.names}
    if isinstance(node, Definition | ast.ClassDef):
        return {node.name: ""}
    if isinstance(node, ast.Assign | ast.AnnAssign | ast.AugAssign):
        return dict.fromkeys(outline(node.targets if isinstance(node, ast.Assign) else [node.target]).mentions, "")
    return {}
