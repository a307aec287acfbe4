"""A backward slice of a changed statement: what its values are made of, and what can keep a run from reaching it."""

import ast
from collections.abc import Collection, Sequence

from harness.compare.source import Definition, outline
from harness.compare.statements import Statement, lines_of, names_in

_DEPTH = 3


class BackwardSlice:
    def __init__(self, changed: Statement, statements: Sequence[Statement]) -> None:
        """`statements` are those of its function."""
        self._statements = [each for each in statements if each.first < changed.first]
        self._way = [each for each in self._statements if set(each.branches) <= set(changed.branches)]
        self._way_lines = lines_of(self._way)

    def progress(self, lines: int) -> int:
        """Of the lines that lead to the change, the last that a run has passed. `lines` has a bit for each."""
        return max((lines & self._way_lines).bit_length() - 1, 0)

    def obstacle(self, lines: int) -> Statement | None:
        """The statement at which a run has turned away."""
        line = self.progress(lines)
        return next((each for each in reversed(self._way) if each.first <= line), None)

    def sources(self, statement: Statement, names: Collection[str]) -> frozenset[str]:
        """The names and short texts that flow into these names of a statement, or that guard it most closely."""
        wanted, earlier = set(names), [each for each in self._statements if each.first < statement.first]
        for _ in range(_DEPTH):
            feeding = [each for each in earlier if not wanted.isdisjoint(_set_by(each.node))]
            guards = [guard for each in feeding for guard in self._guards(each)[-1:]]
            bodies = [part for each in feeding if isinstance(each.node, Definition) for part in each.node.body]
            wanted |= names_in([*feeding, *guards]).union(outline(bodies).mentions)
        return names_in(self._guards(statement)[-2:]).union(wanted)

    def _guards(self, statement: Statement) -> list[Statement]:
        """The statements that it lies in, with the innermost last."""
        return [
            each for each in self._statements if each.first < statement.first <= getattr(each.node, "end_lineno", 0)
        ]


def _set_by(node: ast.AST) -> set[str]:
    """A method that is called for its effect, such as `append`, sets what it is called on."""
    if isinstance(node, Definition):
        return {node.name}
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    targets += [each.optional_vars for each in getattr(node, "items", ())]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        targets.append(getattr(node.value.func, "value", None))
    parts = (each for target in targets if target for each in ast.walk(target))
    return {each.id for each in parts if isinstance(each, ast.Name)} - {"self"}
