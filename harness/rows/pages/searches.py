"""Works out which changes to a database concern its virtual tables, and what they mean for an FTS5 index."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence

from harness.rows.health import FULL_TEXT
from harness.rows.pages.format import require
from harness.rows.records import RowChange
from harness.rows.sql import fold

_OUTSIDE_CONTENT = re.compile(r"""\bcontent\s*=(?!\s*(''|"")\s*[,)])""", re.IGNORECASE)
_UNUSUAL = re.compile(r"\b(columnsize|contentless_\w+|locale)\s*=", re.IGNORECASE)


class VirtualTables:
    """A database's virtual tables.

    Only a table's own module can tell whether it is sound and agrees with its content.
    """

    def __init__(self, definitions: Mapping[str, str], views: Sequence[str]) -> None:
        self._definitions, self._views = definitions, views

    def served_by(self, table: str) -> list[str]:
        return [name for name in self._definitions if self._part(name, table) or self._indexes(name, table)]

    def _part(self, name: str, table: str) -> str:
        owner, _, part = table.rpartition("_")
        return part if fold(owner) == fold(name) else ""

    def _indexes(self, name: str, table: str) -> bool:
        definition = self._definitions[name]
        texts = (definition, *self._views) if _OUTSIDE_CONTENT.search(definition) else ()
        return any(fold(table) in fold(text) or re.search(r"\W", table) for text in texts)

    def as_rows(self, changes: Sequence[RowChange]) -> list[RowChange]:
        """Turns changes to FTS5's shadow tables into rows. It trusts an index that changed by just those rows."""
        served = {table: self.served_by(table) for table, _, _ in changes}
        rows = [each for each in changes if not any(self._part(name, each[0]) for name in served[each[0]])]
        for name in sorted({name for names in served.values() for name in names}):
            definition, own = self._definitions[name], [each for each in changes if name in served[each[0]]]
            require((kind := FULL_TEXT.search(definition)) and kind[1] == "5" and not _UNUSUAL.search(definition))
            parts = {self._part(name, table) for table, _, _ in own} - {"idx", "docsize"}
            sizes = [each for each in own if self._part(name, each[0]) == "docsize"]
            texts = [each for each in own if self._part(name, each[0]) in ("content", "")]
            if _OUTSIDE_CONTENT.search(definition):
                signs = Counter(count for _, _, count in texts)
                require(parts == {"data", ""} and len(signs) == 1 and signs == Counter(count for _, _, count in sizes))
            else:
                require(parts == {"data", "content"} and _net_ids(texts) == _net_ids(sizes))
                rows += [(name, row, count) for _, row, count in texts]
        return rows


def _net_ids(changes: Sequence[RowChange]) -> Counter[object]:
    counts = Counter[object]()
    for _, row, count in changes:
        counts[row[0]] += count
    return counts
