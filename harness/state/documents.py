"""Compares YAML and JSON files by key, since a program may rightly add to them or lay them out anew."""

import json
import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import Any

from harness.document import Mistake, parse


@lru_cache(maxsize=64)
def parse_document(data: bytes) -> Any:
    """Parses YAML or JSON, and returns None if it is neither."""
    try:
        return parse(data)
    except Mistake:
        return None


def setting(path: Path, key: str) -> Any:
    value = parse_document(path.read_bytes()) if path.is_file() else None
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


def lost_keys(before: Any, after: Any, volatile: Collection[str], key: str = "") -> Iterator[str]:
    if any(fnmatchcase(key, pattern) for pattern in volatile):
        return
    if isinstance(before, dict):
        for name, value in before.items():
            now = after.get(name) if isinstance(after, dict) else None
            yield from lost_keys(value, now, volatile, f"{key}.{name}" if key else name)
    elif isinstance(before, list):
        if any(item not in (after if isinstance(after, list) else []) for item in before):
            yield key
    elif before is not None and (before != after or isinstance(before, bool) != isinstance(after, bool)):
        yield key


def added_keys(before: Any, after: Any, addable: Collection[str], key: str = "") -> Iterator[str]:
    """Yields the keys that were added, and those of lists that have grown or changed their order."""
    if before == after or any(fnmatchcase(key, pattern) for pattern in addable):
        return
    if isinstance(after, dict):
        for name, value in after.items():
            old = before.get(name) if isinstance(before, dict) else None
            yield from added_keys(old, value, addable, f"{key}.{name}" if key else name)
    elif before is None or (isinstance(before, list) and not list(lost_keys(before, after, ()))):
        yield key


def lost_comments(before: bytes, after: bytes) -> list[str]:
    values = json.dumps(parse_document(before), ensure_ascii=False, default=str)
    comments = (found.strip() for found in re.findall(r"(?:^|\s)(#.*)", before.decode(errors="replace")))
    return [each for each in comments if each.encode() not in after and each.rstrip("\"',") not in values]
