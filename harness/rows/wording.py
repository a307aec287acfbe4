"""Words a row's values for a report, which may be published, and so must not show a secret."""

import operator
import re
from collections.abc import Mapping
from itertools import takewhile

_WIDTH, _CONTEXT = 60, 15
_COLUMNS_SHOWN = 3
_SECRET_NAME = re.compile(r"(?i)secret|token|passw|pwd|credential|cookie|auth(?!or)|[a-z][_. -]?keys?\b|^keys$")
_SETTING_NAME = re.compile(r"[\w.-]{1,64}")
_LONG_WORD = re.compile(r"[\w+/=-]{16,}", re.ASCII)
_AFTER_A_SECRET_NAME = re.compile(
    r"(?i)((?:secret|token|passw\w*|key)[\"']?\s*[:=]\s*[\"']?)[^\s\"']+|(?<=:)[^\s:/@]+(?=@)"
)
HIDDEN = "<hidden>"


def describe_key(key: Mapping[str, object]) -> str:
    parts = (f"{printable(name)}={_shown(value, is_secret=names_a_secret(name))}" for name, value in key.items())
    return ", ".join(parts) or "a row"


def describe_values(table: str, old: Mapping[str, object], found: Mapping[str, object]) -> str:
    """Describes how a row has changed. `old` is the whole row, and `found` has the columns that differ.

    Text is hidden if its column, its table or another value of the row, such as a setting's name, suggests a secret.
    """
    names = (value for value in old.values() if isinstance(value, str) and _SETTING_NAME.fullmatch(value))
    is_row_secret = names_a_secret(table, *names)
    parts = []
    for column in list(found)[:_COLUMNS_SHOWN]:
        is_secret = is_row_secret or names_a_secret(column)
        was, now = (
            f"a {len(value)}-byte blob" if isinstance(value, bytes) else _shown(value, is_secret=is_secret)
            for value in _excerpts(masked(old[column]), masked(found[column]))
        )
        parts.append(f"{printable(column)} was {was} and is {now}")
    return ", ".join([*parts, *map(printable, list(found)[_COLUMNS_SHOWN:])])


def printable(name: str) -> str:
    return name if name.isprintable() else repr(name)


def names_a_secret(*names: str) -> bool:
    return any(map(_SECRET_NAME.search, names))


def _excerpts(old: object, found: object) -> tuple[object, object]:
    """Starts two long texts near their first difference."""
    if not isinstance(old, str) or not isinstance(found, str):
        return old, found
    shared = sum(1 for _ in takewhile(bool, map(operator.eq, old, found)))
    if shared < _WIDTH - _CONTEXT:
        return old, found
    return f"…{old[shared - _CONTEXT :]}", f"…{found[shared - _CONTEXT :]}"


def masked(value: object) -> object:
    """Hides whatever in a text could be a token or a password."""
    if not isinstance(value, str):
        return value
    return _LONG_WORD.sub(HIDDEN, _AFTER_A_SECRET_NAME.sub(rf"\1{HIDDEN}", value))


def _shown(value: object, *, is_secret: bool) -> str:
    if is_secret and isinstance(value, str | bytes):
        return HIDDEN
    # Reports and baselines split a message at ");", so a value may not have that.
    text = "NULL" if value is None else repr(value).replace(");", r")\x3b")
    return text if len(text) <= _WIDTH else f"{text[:_WIDTH]}…"
