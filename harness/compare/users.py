"""The functions in which a statement outside any function can show, such as a constant, an import or a member."""

import ast
from collections.abc import Collection

from harness.compare.coverage import LAMBDA, MODULE, Function
from harness.compare.source import SourceIndex, outline
from harness.compare.statements import Statement, bindings, names_in

_USERS_MAX = 40


class ModuleUsers:
    """Of one file, given its statements in the base and in the new tree."""

    def __init__(self, path: str, olds: list[Statement], news: list[Statement], source: SourceIndex) -> None:
        self._path, self._source, self._statements = path, source, news
        self._was_bound, self._is_bound = _globals(olds), _globals(news)

    def of_changed(self, statement: Statement, *, is_in_a_lambda: bool) -> tuple[Function, ...]:
        """An import matters only to the names that it takes from a new place."""
        if is_in_a_lambda and isinstance(statement.node, ast.Expr):  # It is a handler that is being registered.
            return ((self._path, f"{statement.class_name}.{LAMBDA}".lstrip(".")),)
        names = [
            name
            for name, origin in bindings(statement.node).items()
            if not origin or self._was_bound.get((statement.class_name, name), origin) != origin
        ]
        return self._users(statement, names, is_removed=False)

    def of_removed(self, statement: Statement, *, is_replaced: bool) -> tuple[Function, ...]:
        lost = [name for name in bindings(statement.node) if (statement.class_name, name) not in self._is_bound]
        return self._users(statement, lost, is_removed=True) if lost or not is_replaced else ()

    def uses(self, statement: Statement, users: tuple[Function, ...]) -> list[Statement]:
        """The statements of those functions that mention what it binds. There are none unless each has one here."""
        names = bindings(statement.node).keys()
        own = (each for each in self._statements if (self._path, each.function) in users)
        found = [each for each in own if not names_in([each]).isdisjoint(names)]
        return found if len({each.function for each in found}) == len(users) else []

    def _users(self, statement: Statement, names: Collection[str], *, is_removed: bool) -> tuple[Function, ...]:
        path, source, node, parent = self._path, self._source, statement.node, statement.parent
        may_override = isinstance(parent, ast.ClassDef) and bool(parent.bases)
        users = [each for name in names for each in source.mentioning(name, path)]
        if isinstance(node, ast.Expr):  # Mostly, it registers a function.
            users += [each for name in outline([node]).mentions for each in source.meant_by(name, path)]
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Expr) or (is_removed and not may_override):
            users = [each for each in users if each[0] == path]  # In another file, the name means something else.
        if isinstance(node, ast.ClassDef) and not is_removed:
            users += self._of_class(node.name)
        elif statement.class_name and not users and (may_override or any(name.startswith("__") for name in names)):
            # A class's base, or Python itself, may use a member that nothing mentions.
            users += self._of_class(statement.class_name)
        return tuple(dict.fromkeys(each for each in users if each[1] != MODULE))[:_USERS_MAX]

    def _of_class(self, name: str) -> list[Function]:
        members = [each for each in self._source.outlines if each[0] == self._path and f".{name}." in f".{each[1]}"]
        return members + self._source.mentioning(name, self._path)


def _globals(statements: list[Statement]) -> dict[tuple[str, str], str]:
    """What is bound outside any function, by class and name. An import's value is where it comes from."""
    outside = (each for each in statements if each.function == MODULE)
    return {(each.class_name, name): origin for each in outside for name, origin in bindings(each.node).items()}
