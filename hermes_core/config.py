"""Reads and edits `config.yaml`, keeping its comments, order and line endings."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermes_core import aliases, comments, documents, edits, files, keys
from hermes_core.errors import Failure
from hermes_core.home import Home

Settings = dict[str, Any]

# Hermes reads YAML 1.1, in which all of these are booleans.
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def path(home: Home) -> Path:
    return home.path / "config.yaml"


def load(home: Home) -> Settings:
    text = documents.read_text(path(home), documents.YAML_BYTES_MAX)
    return documents.parse_yaml(text, path(home), documents.yaml_codec("rt")) if text else {}


def get(settings: Settings, key: str) -> Any:
    """Returns the value at a key such as `memory.provider` or `providers[0].url`, or None."""
    value: Any = settings
    for step in keys.steps(settings, key):
        value = keys.child(value, step)
    return value


def get_switch(settings: Settings, key: str, *, default: bool) -> bool:
    value = get(settings, key)
    word = {"0": "off", "1": "on"}.get(str(value), str(value).strip().lower())
    if value is not None and word not in _BOOLEANS:
        raise Failure(f"{key} in config.yaml must be true or false, not {value!r}")
    return _BOOLEANS.get(word, default)


def get_list(settings: Settings, key: str) -> list[Any]:
    value = get(settings, key)
    if value is not None and not isinstance(value, list):
        raise Failure(f"{key} in config.yaml must be a list")
    return [] if value is None else value


def list_to_edit(settings: Settings, key: str) -> list[Any]:
    """Returns the list itself, to be changed in place. It is created if need be, and no other key shares it."""
    if not get_list(settings, key):
        put(settings, key, [])
    parent, last = _parent_to_edit(settings, key)
    unshared: list[Any] = aliases.unshared(settings, parent, last)
    return unshared


def put(settings: Settings, key: str, value: object) -> None:
    parent, last = _parent_to_edit(settings, key)
    if isinstance(old := keys.child(parent, last), dict | list) and old:
        raise Failure(f"Cannot set {key}: it holds other settings, which would be lost")
    parent[last] = value


def remove(settings: Settings, key: str) -> bool:
    """Removes the key, and returns False if it was not set."""
    if get(settings, key) is None:
        return False
    parent, last = _parent_to_edit(settings, key)
    del parent[last]
    if not isinstance(last, keys.Index) and keys.child(parent, last) is not None:
        raise Failure(f"Cannot unset {key}: it comes from a section that is merged in with `<<`")
    return True


def _parent_to_edit(settings: Settings, key: str) -> tuple[Any, Any]:
    steps = keys.steps(settings, key)
    parent: Any = settings
    for depth, step in enumerate(steps):
        if obstacle := keys.obstacle(parent, step):
            raise Failure(f"Cannot set {key}: {steps[depth - 1] if depth else 'the file'} {obstacle}")
        if depth < len(steps) - 1:
            if keys.child(parent, step) is None:
                parent[step] = {}
            parent = aliases.unshared(settings, parent, step)
    return parent, steps[-1]


def from_argument(text: str) -> object:
    """Returns a boolean or a number if it is spelt as one, or else a string that every YAML reader takes for one."""
    from ruamel.yaml.scalarstring import DoubleQuotedScalarString

    if text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    if re.fullmatch(r"-?[0-9]+\.[0-9]+", text) and str(float(text)) == text:
        return float(text)
    return text if re.fullmatch(r"[A-Za-z/][\w./-]+", text) else DoubleQuotedScalarString(text)


@contextmanager
def editing(home: Home) -> Iterator[Settings]:
    """Gives the settings, and saves what the block changes in them."""
    with edits.locked(home):
        original = documents.read_text(path(home), documents.YAML_BYTES_MAX) or ""
        codec = documents.yaml_codec("rt")
        documents.parse_yaml(original, path(home), documents.yaml_codec("rt"))  # An error must give the true line.
        settings = documents.parse_yaml(comments.without(original), path(home), codec)
        _indent_like(comments.without(original), codec)
        before = render(settings, codec)
        yield settings
        if (after := render(settings, codec)) != before:
            text = comments.carry_over(original, after).replace("\n", "\r\n" if "\r\n" in original else "\n")
            if len(text.encode()) > documents.YAML_BYTES_MAX:
                raise Failure(f"{path(home)} would grow past the limit of {documents.YAML_BYTES_MAX >> 10} KiB")
            files.save(path(home), (("\ufeff" if original.startswith("\ufeff") else "") + text).encode())


def render(value: object, codec: Any) -> str:
    stream = io.StringIO()
    codec.dump(value, stream)
    return stream.getvalue()


def _indent_like(text: str, codec: Any) -> None:
    section = re.search(r"(?m)^\w.*:\s*\n( +)\w", text)
    item = re.search(r"(?m)^( *)\w.*:\s*\n\1( *)- ", text)
    offset = len(item[2]) if item else 2
    codec.indent(mapping=len(section[1]) if section else 2, sequence=offset + 2, offset=offset)
