"""Through a YAML alias or merge, several keys share one section. A key gets a copy of its own before it is changed."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any


def unshared(settings: Any, parent: Any, step: Any) -> Any:
    """Returns the value at `parent[step]`, copied if another key shares it. `parent` must be unshared already."""
    value = parent[step]
    if not isinstance(value, dict | list):
        return value
    places = [(holder is parent and name == step) for holder, name, each in _places(settings, set()) if each is value]
    if places != [True]:
        parent[step] = _copy(value)
    return parent[step]


def _places(holder: Any, seen: set[int]) -> Iterator[tuple[Any, Any, Any]]:
    """Yields each value with its container, in the file's order."""
    if not isinstance(holder, dict | list) or id(holder) in seen:
        return
    seen.add(id(holder))
    # Older versions of ruamel.yaml list each merged section with its position.
    merged = [(None, each[1] if isinstance(each, tuple) else each) for each in getattr(holder, "merge", ())]
    for name, value in [*merged, *(holder.items() if isinstance(holder, dict) else enumerate(holder))]:
        yield holder, name, value
        yield from _places(value, seen)


def _copy(value: Any) -> Any:
    """Makes a shallow copy. What it holds is copied in turn if a change reaches it."""
    from ruamel.yaml.comments import CommentedMap, CommentedSeq, Format

    copy = CommentedMap(value.items()) if isinstance(value, dict) else CommentedSeq(list(value))
    if hasattr(value, Format.attrib):
        setattr(copy, Format.attrib, deepcopy(getattr(value, Format.attrib)))
    return copy
