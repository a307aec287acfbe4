"""Short descriptions of what is on disk. Reports are often public, so what could be a secret is hidden."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import TypeGuard

from harness.rows.contents import SCHEMA
from harness.rows.records import Columns, Records, Row
from harness.rows.wording import HIDDEN, masked, names_a_secret
from harness.state.tree import Node

_SHOWN, _COLUMNS_SHOWN = 40, 6
_READ = 200  # Secrets are masked before the text is cut, since a part of one would not be recognised.
_COMPARED = 10_000
_NAME = re.compile(rb"[\w.-]{1,64}")
_NOUNS = {SCHEMA: "definition", "the view": "record"}


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}" if number == 1 else f"{number:,} {noun}s"


def listed(names: Sequence[str], limit: int = 3) -> str:
    return ", ".join(names[:limit]) + (f" and {len(names) - limit:,} more" if len(names) > limit else "")


def _quoted(data: bytes) -> str:
    whole = str(masked(data[:_READ].decode(errors="replace")))
    text = whole[:_SHOWN]
    # Escapes take room, so data that needs many shows fewer bytes.
    fitting = max(length for length in range(len(text) + 1) if len(repr(text[:length])) <= _SHOWN * 3 // 2)
    is_cut = len(data) > _READ or fitting < len(whole)
    return repr(text[:fitting]) + ("..." if is_cut else "")


def describe_node(node: Node | None, start: int = 0) -> str:
    if node is None:
        return "missing"
    if node.kind == "link":
        return f"a link to {_quoted(bytes(node.content))}"
    if node.kind != "file":
        return f"a {node.kind}"
    if not node.content.size:
        return "empty"
    if node.content.is_blank:
        return f"{counted(node.content.size, 'byte')}, all zeros"
    start = max(min(start, node.content.size) - _SHOWN // 4, 0)
    excerpt = ("..." if start else "") + _quoted(node.content.read(start, _READ + 1))
    return f"{counted(node.content.size, 'byte')}, {excerpt}"


def describe_rows(count: int, table: str, is_a_table: bool = True) -> str:
    """Returns a phrase such as "3 rows of table notes". For a plain file, `table` is a plural such as `lines`."""
    if table in _NOUNS or not is_a_table:
        return counted(count, _NOUNS.get(table, table.removesuffix("s")))
    return f"{counted(count, 'row')} of table {table}"


def describe_record(table: Records, row: Row) -> str:
    return _fields(dict(zip(table.columns, row, strict=True)))


def describe_versions(key: Columns, *versions: Mapping[str, object] | None) -> tuple[str, ...]:
    """Describes one row as it was, as a clean run leaves it, and as it was found. Only differing columns are shown."""
    present = [version for version in versions if version]
    columns = [column for column in dict.fromkeys(c for version in present for c in version) if column not in key]
    differing = [column for column in columns if len({version.get(column, ()) for version in present}) > 1]
    label = _fields({column: present[0][column] for column in key if column in present[0]})
    lines, is_secret = [f"{label}:"], any(map(_is_secret_row, present))
    starts = {column: _shared_start([version.get(column) for version in present]) for column in differing}
    for side, version in zip(("before", "after", "found"), versions, strict=True):
        shown = (column for column in differing or columns if version and column in version)
        fields = {column: _from(starts.get(column, 0), version[column]) for column in shown} if version else None
        lines.append(f"  {side + ':':8}{'no such row' if fields is None else _fields(fields, is_secret) or 'there'}")
    return tuple(lines)


def _masked_text(value: bytes) -> str:
    return str(masked(value[:_COMPARED].decode(errors="replace")))


def _shared_start(values: Sequence[object]) -> int:
    """Returns how much to skip of texts that would otherwise look the same, since only their start is shown."""
    texts = {_masked_text(value) for value in values if isinstance(value, bytes)}
    columns = zip(*texts, strict=False) if len(texts) > 1 else ()
    shared = len(list(takewhile(lambda letters: len(set(letters)) == 1, columns)))
    return shared - _SHOWN // 4 if shared >= _SHOWN * 3 // 4 else 0


def _from(start: int, value: object) -> object:
    return f"...{_masked_text(value)[start:]}".encode() if start and isinstance(value, bytes) else value


def _fields(row: Mapping[str, object], is_secret_row: bool = False) -> str:
    def value_in_words(column: str, value: object) -> str:
        if not isinstance(value, bytes):
            return "NULL" if value is None else repr(value)
        is_secret = names_a_secret(column) or (is_secret_row and not names_a_secret(value.decode(errors="replace")))
        return HIDDEN if is_secret else _quoted(value)

    is_secret_row = is_secret_row or _is_secret_row(row)
    return listed([f"{column}={value_in_words(column, value)}" for column, value in row.items()], _COLUMNS_SHOWN)


def _is_secret_row(row: Mapping[str, object]) -> bool:
    """Whether one of its values, such as a setting's name, says that the others are secret."""
    return names_a_secret(*(each.decode(errors="replace") for each in row.values() if _is_a_name(each)))


def _is_a_name(value: object) -> TypeGuard[bytes]:
    return isinstance(value, bytes) and bool(_NAME.fullmatch(value))
