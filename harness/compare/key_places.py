"""In which of a home's documents, and in which section, a key that the code knows would stand."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from harness.compare.focus import Focus
from harness.compare.vocabulary import stems

_OF_SETTINGS = {"config", "configuration", "cfg", "conf", "setting", "preference", "pref"}


class KnownKey(NamedTuple):
    path: str
    key: str
    default: str
    """As JSON."""


class KeyPlaces:
    def __init__(
        self, documents: Mapping[str, float], keys_in: Callable[[str], Collection[str]], settings: Mapping[str, object]
    ) -> None:
        """`documents` has the weight of each file, and `settings` the code's table of defaults."""
        self._documents, self._keys_in, self._settings = documents, keys_in, settings

    def weights(self, focus: Focus) -> dict[KnownKey, float]:
        """Of the keys that the code has a default for, or reads, and that the home may lack."""
        return dict([*self._with_a_default(focus), *self._read(focus)]) if self._documents else {}

    def _with_a_default(self, focus: Focus) -> Iterator[tuple[KnownKey, float]]:
        for key, default in self._settings.items():
            section, _, last = key.rpartition(".")
            if focus.weight(last) > 1 and focus.mentions_section(section):
                weight = focus.weight(last) * focus.weight(section or last)
                yield KnownKey(self._settings_file, key, json.dumps(default)), weight

    def _read(self, focus: Focus) -> Iterator[tuple[KnownKey, float]]:
        for mapping, keys, call in (each for each in focus.keys if not each.call or focus.weight(each.call) > 1):
            path, section = self._holder_of(mapping, keys)
            for key in (key for key in keys if path and section + key not in self._keys_in(path)):
                weight = max(focus.weight(key.rpartition(".")[2]), focus.weight(call) if call else 1)
                yield KnownKey(path, section + key, json.dumps(self._settings.get(section + key, keys[key]))), weight**2

    def _holder_of(self, mapping: str, keys: Collection[str]) -> tuple[str, str]:
        """The file and the section that have most of these keys. Those that none has may be new settings."""
        firsts = {key.partition(".")[0] for key in keys}
        shared, _, path, section = max(
            (
                (len(firsts & own), -section.count("."), path, section)
                for (path, section), own in self._sections.items()
            ),
            default=(0, 0, "", ""),
        )
        if shared > min(len(firsts) / 2, 2):  # A key such as `name` stands in many.
            return path, section
        return self._settings_file if stems(mapping) & _OF_SETTINGS else "", ""

    @cached_property
    def _sections(self) -> dict[tuple[str, str], set[str]]:
        """By file and by the start of a dotted key, the keys in each."""
        sections = defaultdict[tuple[str, str], set[str]](set)
        for path in self._documents:
            known = self._settings if path == self._settings_file else ()
            for keys in (each.split(".") for each in (*self._keys_in(path), *known)):
                for at, key in enumerate(keys):
                    sections[path, "".join(f"{each}." for each in keys[:at])].add(key)
        return sections

    @cached_property
    def _settings_file(self) -> str:
        documents = self._documents
        return max(documents, key=lambda each: (len(self._settings.keys() & self._keys_in(each)), documents[each]))
