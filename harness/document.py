"""Reads a user's YAML or JSON file within limits, and reports each mistake with its file and line."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode

from harness.errors import UsageError
from harness.model import spelling, unknown

BYTES_MAX = 256 * 1024  # The parser is pure Python, and reads this much in a few seconds at worst.
DEPTH_MAX = 40
VALUES_MAX = 100_000  # Counted after aliases are expanded.

M = TypeVar("M", bound=BaseModel)
_CORE_TAG = re.compile(r"tag:yaml\.org,2002:(null|bool|int|float|str|timestamp|value|map|seq)")


class Table(dict[str, Any]):
    """A mapping that remembers the line of each key."""

    def __init__(self, entries: Iterable[tuple[str, Any, int]] = ()) -> None:
        self.lines: dict[str, int] = {}
        for key, value, line in entries:
            self[key], self.lines[key] = value, line


class Row(list[Any]):
    """A list that remembers the line of each item."""

    def __init__(self, entries: Iterable[tuple[Any, int]] = ()) -> None:
        self.lines: list[int] = []
        for value, line in entries:
            self.append(value)
            self.lines.append(line)


class Mistake(Exception):
    """A mistake at a known line of the file that is being read."""

    def __init__(self, line: int, message: str) -> None:
        self.line, self.message = line, message

    def in_file(self, path: Path | str) -> UsageError:
        return UsageError(f"{path}:{self.line}: {self.message}")


def read_document(path: Path, *, what: str, newest_format: int) -> Table:
    """Returns the file's top-level mapping, with its keys in their canonical spelling. A missing `format` means 1."""
    try:
        with path.open("rb") as file:
            data = file.read(BYTES_MAX + 1)
    except OSError as error:
        raise UsageError(f"{path}: cannot read this {what}: {error.strerror}") from error
    try:
        if len(data) > BYTES_MAX:
            raise Mistake(1, f"the file is larger than the limit of {BYTES_MAX // 1024} KB")
        return _top_level(parse(data), what, newest_format)
    except Mistake as mistake:
        raise mistake.in_file(path) from None


def _top_level(value: object, what: str, newest_format: int) -> Table:
    if not isinstance(value, Table):
        raise Mistake(1, "the file is empty" if value is None else f"a {what} is a mapping of keys to values")
    document = _table((spelling(key), item, value.lines[key]) for key, item in value.items())
    version = document.get("format", 1)
    if not re.fullmatch(r"[1-9][0-9]{0,8}", str(version)):
        raise Mistake(document.lines["format"], "format must be a whole number, such as 1")
    if int(version) > newest_format:
        message = f"format {version} is newer than this release reads ({newest_format}); upgrade hermes-harness"
        raise Mistake(document.lines["format"], message)
    return document


def parse(data: bytes) -> object:
    yaml = YAML(typ="safe", pure=True)
    try:
        node = yaml.compose(data)
    except MarkedYAMLError as error:
        context = f" ({error.context}, from line {error.context_mark.line + 1})" if error.context_mark else ""
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise Mistake(line, f"not valid YAML: {error.problem}{context}") from None
    except (YAMLError, AssertionError, ValueError) as error:
        line = data[: getattr(error, "position", 0)].count(b"\n") + 1
        raise Mistake(line, f"not YAML text in UTF-8: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise Mistake(1, f"nested deeper than the limit of {DEPTH_MAX} levels") from None
    return None if node is None else _Converter(yaml).convert(node, 0)


def _table(entries: Iterable[tuple[str, Any, int]]) -> Table:
    table = Table()
    for key, value, line in entries:
        if key in table:
            raise Mistake(line, f"the key {key!r} is repeated; it is also on line {table.lines[key]}")
        table[key], table.lines[key] = value, line
    return table


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


class _Converter:
    def __init__(self, yaml: YAML) -> None:
        self._yaml = yaml
        self._values = 0

    def convert(self, node: Node, depth: int) -> Any:
        self._values += 1
        if depth > DEPTH_MAX:
            raise Mistake(_line(node), f"nested deeper than the limit of {DEPTH_MAX} levels")
        if self._values > VALUES_MAX:
            raise Mistake(_line(node), f"more than the limit of {VALUES_MAX:,} values, once aliases are expanded")
        tag = _CORE_TAG.fullmatch(str(node.tag))
        if not tag:
            raise Mistake(_line(node), f"the tag {node.tag} is not supported")
        if isinstance(node, ScalarNode):
            return self._scalar(node, tag[1])
        if isinstance(node, MappingNode):
            return self._mapping(node, depth)
        return Row((self.convert(item, depth + 1), _line(item)) for item in node.value)

    def _scalar(self, node: ScalarNode, tag: str) -> Any:
        if "\0" in node.value:
            raise Mistake(_line(node), "text cannot hold a NUL character")
        try:
            return self._yaml.constructor.construct_object(node) if tag in "null bool int float" else node.value
        except (ValueError, KeyError, IndexError):
            raise Mistake(_line(node), f"{node.value[:40]!r} is not a valid {tag}") from None

    def _mapping(self, node: MappingNode, depth: int) -> Table:
        for key, _ in node.value:
            if not isinstance(key, ScalarNode):
                raise Mistake(_line(key), "a key must be plain text; quote a value that starts with { or [")
        table = _table((key.value, self.convert(value, depth + 1), _line(key)) for key, value in node.value)
        merged = table.pop("<<", [])
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, Table):
                raise Mistake(table.lines["<<"], "only a mapping can be merged with <<")
            for key in [key for key in source if key not in table]:
                table[key], table.lines[key] = source[key], source.lines[key]
        return table


def line_of(document: object, location: Sequence[object]) -> int:
    """Returns the line of the deepest part of `location` that the document has."""
    line = 1
    for part in location:
        if isinstance(document, Table):
            key = part if part in document else next((key for key in document if spelling(key) == part), None)
            if isinstance(key, str):
                line, document = document.lines[key], document[key]
        elif isinstance(document, Row) and isinstance(part, int) and part < len(document):
            line, document = document.lines[part], document[part]
    return line


def validated(model: type[M], document: object) -> M:
    try:
        return model.model_validate(document)
    except ValidationError as errors:
        error = errors.errors()[0]
        key = error.get("ctx", {}).get("key")
        raise Mistake(line_of(document, [*error["loc"], key]), _explain(error)) from None


def _explain(error: ErrorDetails) -> str:
    name = next((part for part in reversed(error["loc"]) if isinstance(part, str) and part.isidentifier()), "")
    if error["type"] == "missing":
        return f"the key {name!r} is missing"
    if error["input"] is None:
        return f"{name}: a value is missing" if name else "a value is missing"
    if error["type"] == "literal_error":
        return unknown(f"{name} value", error["input"], re.findall(r"'([^']*)'", error["ctx"]["expected"]))
    if error["type"] == "at_key":
        return error["msg"]
    if error["type"] == "value_error":
        message = str(error["ctx"]["error"])
    elif error["type"] in ("model_type", "dict_type"):
        message = f"expected a mapping of keys to values, not {str(error['input'])[:60]!r}"
    else:
        message = f"{error['msg'].replace('valid tuple', 'list')}, not {str(error['input'])[:60]!r}"
    return f"{name}: {message}" if name else message
