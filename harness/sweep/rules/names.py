"""Pairs the files whose names differ between clean runs, such as dated backups."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from functools import partial

from harness.state.tree import Tree

_DIGITS = re.compile(r"\d+")


def families(afters: Sequence[Tree], fresh_files: Callable[[Tree], list[str]]) -> list[list[str]]:
    """Each such file, by its name in each run."""
    others = [(after, fresh_files(after)) for after in afters[1:]]
    found = []
    for path in fresh_files(afters[0]):
        if all(names for _, names in others):
            family = [path, *(max(names, key=partial(_likeness, afters[0], path, after)) for after, names in others)]
            for name, (_, names) in zip(family[1:], others, strict=True):
                names.remove(name)
            found.append(family)
    return found


def _likeness(first: Tree, path: str, other: Tree, name: str) -> tuple[bool, float, int]:
    same_shape = _DIGITS.sub("0", name) == _DIGITS.sub("0", path)
    ratio = 1 if same_shape else round(SequenceMatcher(None, path, name).quick_ratio() * 2)
    return first[path].same(other[name]), same_shape + ratio, -abs(first[path].content.size - other[name].content.size)
