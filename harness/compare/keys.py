"""The keys that a function reads from nested mappings, such as settings that no table of defaults lists."""

import ast
from collections import defaultdict

Keys = tuple[str, dict[str, object]]
"""What a mapping is called, and the dotted keys that are read from it, each with the default that the code gives it."""
_Path = tuple[str, ...]
"""What the outermost mapping is called, and then the keys."""


def keys_read_in(function: ast.AST) -> list[Keys]:
    variables, defaults = dict[str, _Path](), dict[_Path, object]()
    wanted = (ast.Assign, ast.For, ast.Call, ast.Subscript, ast.Compare)
    for node in sorted((e for e in ast.walk(function) if isinstance(e, wanted)), key=lambda each: each.lineno):
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=value) | ast.For(target=ast.Name(name), iter=value):
                # A later `section = {}` mostly stands in for one that is missing.
                if len(path := _path_of(value, variables)) > 1:
                    variables[name] = path
                elif isinstance(value, ast.Call):
                    variables.setdefault(name, (f"{name} {path[0]}",))
            case ast.Subscript(ctx=ast.Store()):
                pass
            case ast.expr() if len(path := _path_of(node, variables)) > 1 and defaults.get(path) is None:
                defaults[path] = _default_in(node)
    sections, found = {path[:-1] for path in defaults}, defaultdict[str, dict[str, object]](dict)
    for path, default in defaults.items():
        if path not in sections and all(key.isidentifier() and key.islower() for key in path[1:]):
            found[path[0]][".".join(path[1:])] = default
    return list(found.items())


def _path_of(node: ast.expr, variables: dict[str, _Path]) -> _Path:
    match node:
        case ast.Name(name):
            return variables.get(name, (name,))
        case ast.BoolOp(values=[inner, *_]) | ast.IfExp(body=inner) | ast.Call(ast.Name("dict" | "list"), [inner]):
            return _path_of(inner, variables)
        case (
            ast.Subscript(inner, ast.Constant(str(key)))
            | ast.Call(ast.Attribute(inner, "get" | "pop" | "setdefault"), [ast.Constant(str(key)), *_])
            | ast.Compare(ast.Constant(str(key)), [ast.In() | ast.NotIn()], [inner])
        ):
            return *_path_of(inner, variables), key
        case ast.Call(ast.Name(name), [inner, *keys]) if "get" in name.split("_"):  # A helper that takes a whole path.
            texts = [each.value for each in keys if isinstance(each, ast.Constant) and isinstance(each.value, str)]
            return *_path_of(inner, variables), *(part for text in texts for part in text.split("."))
        case ast.Call(func=inner):
            return _path_of(inner, {})[:1]
    return (getattr(node, "attr", ""),)


def _default_in(node: ast.expr) -> object:
    match node:
        case (
            ast.Call(keywords=[*_, ast.keyword("default", default)]) | ast.Call(func=ast.Attribute(), args=[_, default])
        ):
            is_plain = isinstance(default, ast.Constant) and isinstance(default.value, str | int | float)
            return ast.literal_eval(default) if is_plain else [] if isinstance(default, ast.List) else None
    return None
