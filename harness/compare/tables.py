"""The tables at the top of a Python file: its defaults for settings, and the sets in which it looks values up."""

import ast
from collections.abc import Iterator

_SETTINGS_MIN, _ENTRIES_MAX = 50, 12


def settings_in(module: ast.Module) -> dict[str, object]:
    """The dotted keys of its large tables of defaults, with their values."""
    tables = (value for name, value in _constants(module) if "default" in name.lower() and isinstance(value, ast.Dict))
    found = (dict(_settings(table)) for table in tables)
    return {key: value for own in found if len(own) >= _SETTINGS_MIN for key, value in own.items()}


def tables_in(module: ast.Module) -> dict[str, list[str]]:
    """By name, the first texts that `in` would find in each."""
    return {name: entries[:_ENTRIES_MAX] for name, value in _constants(module) if (entries := _entries(value))}


def _constants(module: ast.Module) -> Iterator[tuple[str, ast.expr]]:
    for statement in module.body:
        match statement:
            case ast.Assign([ast.Name(name), *_], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                yield name, value


def _entries(table: ast.expr) -> list[str]:
    match table:
        case ast.Call(ast.Name("frozenset" | "set" | "tuple"), [inner]):
            return _entries(inner)
        case ast.Dict(items) | ast.Set(items) | ast.List(items) | ast.Tuple(items):
            return [each.value for each in items if isinstance(each, ast.Constant) and isinstance(each.value, str)]
    return []


def _settings(table: ast.Dict, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in zip(table.keys, table.values, strict=True):
        if isinstance(key, ast.Constant) and isinstance(key.value, str) and key.value.isidentifier():
            if isinstance(value, ast.Dict):
                yield from _settings(value, f"{prefix}{key.value}.")
            elif isinstance(value, ast.Constant) and isinstance(value.value, str | int | float | None):
                yield prefix + key.value, value.value
            elif isinstance(value, ast.List):
                yield prefix + key.value, []
