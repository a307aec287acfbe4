"""Looks up what the installed packs provide, by name.

Packs are loaded at the first look-up, so no module may look anything up while it is being imported.
"""

from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pkgutil import resolve_name
from typing import Any, TypeVar

from harness.errors import CannotJudge

T = TypeVar("T")
GROUP = "hermes_harness.packs"


@cache
def _packs() -> dict[str, Any]:
    from importlib.metadata import entry_points  # Slow to import, and a sweep needs no pack.

    packs = {}
    for entry in entry_points(group=GROUP):
        try:
            packs[entry.name] = entry.load()
        except Exception as error:
            raise CannotJudge(f"the pack {entry.name} ({entry.value}) does not load: {error!r}") from error
    if not packs:
        raise CannotJudge("no pack is installed, not even the built-in ones; install hermes-harness again")
    return packs


class Registry(Mapping[str, T]):
    """One field of every installed `Pack`, merged. A value given as `module:name` is imported when it is used."""

    def __init__(self, field: str) -> None:
        self._field = field

    @cached_property
    def _entries(self) -> dict[str, Any]:
        entries: dict[str, Any] = {}
        for pack_name, pack in _packs().items():
            if taken := entries.keys() & getattr(pack, self._field).keys():
                raise CannotJudge(f"the pack {pack_name}: among {self._field}, the name {min(taken)!r} is taken")
            entries |= getattr(pack, self._field)
        return entries

    def __getitem__(self, name: str) -> T:
        entry = self._entries[name]
        found: T = resolve_name(entry) if isinstance(entry, str) else entry
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)
