"""Config keys: `memory.provider`, `providers[0].url` or, as Hermes writes it, `providers.0.url`."""

import re
from typing import Any

from hermes_core import documents
from hermes_core.errors import Failure

_NAME, _INDEX = r"[^.\[\]\s](?:[^.\[\]]*[^.\[\]\s])?", r"\[[0-9]{1,9}\]"
_KEY = re.compile(rf"{_NAME}(?:\.{_NAME}|{_INDEX})*")


class Index(int):
    """A step into a list."""


def steps(settings: object, key: str) -> list[Any]:
    """Splits a key into steps. A name that the file already has is preferred, even one with dots in it."""
    words = re.findall(rf"{_INDEX}|[^.\[]+", key)
    if len(words) > documents.DEPTH_MAX or not _KEY.fullmatch(key):
        raise Failure(f"{key!r} is not a config key; write it like memory.provider or providers[0].url")
    found, value = [], settings
    while words:
        if words[0].startswith("[") or _is_an_index(words[0], value):
            step, used = Index(words[0].strip("[]")), 1
        else:
            names = {str(name): name for name in value} if isinstance(value, dict) else {}
            used = next((count for count in range(len(words), 1, -1) if ".".join(words[:count]) in names), 1)
            step = names.get(".".join(words[:used]), words[0])
        found.append(step)
        value, words = child(value, step), words[used:]
    return found


def _is_an_index(word: str, parent: object) -> bool:
    """Whether the word is a list index. Below a new key, a small number is one, and a long one is somebody's id."""
    digits = 9 if isinstance(parent, list) else 2 if parent is None else 0
    return word.isascii() and word.isdigit() and len(word) <= digits


def child(parent: Any, step: Any) -> Any:
    if obstacle(parent, step):
        return None
    return parent[step] if isinstance(parent, list) else parent.get(step)


def obstacle(parent: object, step: object) -> str | None:
    if not isinstance(step, Index):
        kind = "a list" if isinstance(parent, list) else "a value"
        return None if isinstance(parent, dict) else f"holds {kind}, not a section"
    if not isinstance(parent, list):
        return "is not a list"
    return None if step < len(parent) else f"has only {len(parent)} item(s), counted from 0"
