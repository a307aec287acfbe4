"""Lets a fault, an actor or a fact be added as one file, with no list to keep elsewhere."""

from importlib import import_module
from pkgutil import iter_modules
from typing import Any


def gather(package: str, table: str) -> dict[str, Any]:
    """Merges the dictionary called `table` from each module of the package that has one."""
    merged: dict[str, Any] = {}
    for found in iter_modules(import_module(package).__path__):
        if found.name != "kinds":  # The caller, which is only half imported.
            entries = getattr(import_module(f"{package}.{found.name}"), table, {})
            if repeated := merged.keys() & entries.keys():
                raise ValueError(f"{package}.{found.name}: the name {min(repeated)!r} is taken")
            merged |= entries
    return merged
