"""Reads and edits `.env`, and knows which values in a home are secret."""

import re
from collections.abc import Iterator
from pathlib import Path

from hermes_core import documents, edits, files
from hermes_core.errors import Failure
from hermes_core.home import Home

# A quoted value may run over several lines.
_ASSIGNMENT = re.compile(
    r"""(?m)^(?P<lead>\ufeff?[ \t]*(?:export[ \t]+)?(?P<name>\w+)[ \t]*=)[ \t]*"""
    r"""(?P<value>"(?:\\.|[^"\\])*"|'[^']*'|[^\r\n]*?(?=[ \t]+#|[ \t]*\r?$))"""
)
_SECRET_LETTERS_MIN = 16  # A shorter value, such as `true`, would be found in ordinary text.


def path(home: Home) -> Path:
    return home.path / ".env"


def is_variable(key: str) -> bool:
    return re.fullmatch(r"[A-Z][A-Z0-9_]*|[A-Za-z][A-Za-z0-9_]*_(?i:api_key)", key) is not None


def get(home: Home, name: str) -> str | None:
    return _values(home).get(name)


def put(home: Home, name: str, value: str) -> None:
    if "\n" in value or "\r" in value:
        raise Failure(f"Cannot set {name}: its value has a line break")
    spelt = value if re.fullmatch(r"[\w./:@+-]*", value) else '"' + re.sub(r'(["\\])', r"\\\1", value) + '"'
    with edits.locked(home):
        text = _text(home)
        if any(defines(found["name"], name) for found in _ASSIGNMENT.finditer(text)):
            text = _ASSIGNMENT.sub(lambda each: each["lead"] + spelt if defines(each["name"], name) else each[0], text)
        else:
            ending = "\r\n" if "\r\n" in text else "\n"
            text += f"{ending if text and not text.endswith(chr(10)) else ''}{name}={spelt}{ending}"
        files.save(path(home), text.encode())


def remove(home: Home, name: str) -> bool:
    """Removes the variable, and returns False if it was not set."""
    with edits.locked(home):
        text = before = _text(home)
        for found in reversed(list(_ASSIGNMENT.finditer(text))):
            if defines(found["name"], name):
                text = text[: found.start()] + text[found.end() :].partition("\n")[2]
        if text != before:
            files.save(path(home), text.encode())
    return text != before


def defines(name_in_file: str, name: str) -> bool:
    return name_in_file == name


def secrets(home: Home) -> list[bytes]:
    """Returns the home's secrets, longest first, since one may contain another."""
    values = {*_values(home).values(), *_texts_in(documents.read_json(home.path / "auth.json"))}
    return sorted((value.encode() for value in values if len(value) >= _SECRET_LETTERS_MIN), key=len, reverse=True)


def _text(home: Home) -> str:
    return documents.read_text(path(home), documents.YAML_BYTES_MAX) or ""


def _values(home: Home) -> dict[str, str]:
    return {found["name"]: _unquoted(found["value"]) for found in _ASSIGNMENT.finditer(_text(home))}


def _unquoted(value: str) -> str:
    if len(value) < 2 or value[0] != value[-1] or value[0] not in "\"'":
        return value
    return re.sub(r'\\(["\\])', r"\1", value[1:-1]) if value[0] == '"' else value[1:-1]


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _texts_in(item)
