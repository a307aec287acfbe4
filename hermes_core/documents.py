"""Reads YAML and JSON that people edit, within limits, with errors that name the file and the cause."""

import json
from pathlib import Path
from typing import Any

from hermes_core import files
from hermes_core.errors import Failure, cause

YAML_BYTES_MAX = 256 << 10
JSON_BYTES_MAX = 16 << 20
DEPTH_MAX = 64
VALUES_MAX = 200_000


def read_text(path: Path, bytes_max: int) -> str | None:
    data = files.read(path, bytes_max + 1)
    if data is None:
        return None
    if len(data) > bytes_max:
        raise Failure(f"{path} is larger than the limit of {bytes_max >> 10} KiB")
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise Failure(f"{path}, line {line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> dict[str, Any] | None:
    text = read_text(path, JSON_BYTES_MAX)
    if text is None:
        return None
    try:
        return _mapping(json.loads(text.removeprefix("\ufeff")), path)
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not valid JSON: {cause(error)}") from None


def save_json(path: Path, value: object) -> None:
    files.save(path, json.dumps(value, indent=2).encode() + b"\n")


def read_toml(path: Path) -> dict[str, Any] | None:
    import tomllib

    text = read_text(path, YAML_BYTES_MAX)
    try:
        return None if text is None else tomllib.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError) as error:
        raise Failure(f"{path} is not valid: {error}") from None


def read_yaml(path: Path) -> dict[str, Any] | None:
    """Reads YAML with every scalar as text, so that a commit made only of digits is not taken for a number."""
    text = read_text(path, YAML_BYTES_MAX)
    return None if text is None else parse_yaml(text, path, yaml_codec("base"))


def yaml_codec(kind: str) -> Any:
    from ruamel.yaml import YAML

    codec = YAML(typ=kind, pure=True)
    codec.preserve_quotes = True
    codec.width = 1 << 20
    return codec


def parse_yaml(text: str, path: Path, codec: Any) -> dict[str, Any]:
    import warnings

    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            tree = codec.compose(text := text.removeprefix("\ufeff").replace("\r\n", "\n"))
            # Aliases are measured before they are built: a few lines can stand for billions of values.
            _check_limits(tree, path)
            value = None if tree is None else codec.constructor.construct_document(tree)
    except RecursionError:
        raise Failure(f"{path} is nested deeper than the limit of {DEPTH_MAX} levels") from None
    except (YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f"{path}, line {mark.line + 1}" if mark else str(path)
        # The parser goes on to quote the values, and those may be secrets.
        problem = (getattr(error, "problem", None) or cause(error)).partition(" with value")[0]
        raise Failure(f"{where}: not valid YAML: {problem}") from None
    return {} if value is None or value == "" else _mapping(value, path)


def _check_limits(tree: Any, path: Path) -> None:
    pending, seen = [(tree, 0)], 0
    while pending:
        node, depth = pending.pop()
        seen += 1
        if depth > DEPTH_MAX:
            raise RecursionError
        if seen > VALUES_MAX:
            raise Failure(f"{path} expands to more than the limit of {VALUES_MAX} values")
        if isinstance(children := getattr(node, "value", None), list):
            for child in children:
                pending.extend((part, depth + 1) for part in (child if isinstance(child, tuple) else [child]))


def _mapping(value: object, path: Path) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise Failure(f"{path} must hold keys with values")
    return value
