"""Follows the data that a clean run moves between files, tables, databases and formats, by matching its words."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from harness.rows.contents import SCHEMA
from harness.rows.records import Records, Row
from harness.state.changes import ChangeTracker, TableChange
from harness.state.problems import Problem, TableHarm
from harness.state.records import ITEMS, KEYS, WHOLE, words_in
from harness.state.references import References
from harness.state.tree import Tree
from harness.state.wording import counted, describe_record

_CARRIED_BYTES_MIN = 4  # Shorter values turn up elsewhere by chance.
_CONSTANTS = {b"true", b"false", b"null"}

Record = tuple[str, str, Row]
"""A path, a table in it, and a row."""


class MovedData:
    """A record counts as moved if a clean run removes it, and half of its text is in records that the run adds."""

    def __init__(self, references: References) -> None:
        self._references, reader = references, references.reader
        self._carried: dict[Record, set[bytes]] = {}
        self._tables: dict[tuple[str, str], Records] = {}
        paths = [path for path in references.work if references.is_file(path)]
        differences = {path: reader.differences(references.after, path) for path in paths}
        leaving = [each for path in paths for each in self._leaving(path, differences[path])]
        others = (reader.differences(references.after, path) for path in [*references.logs, *references.varying_names])
        arrived = set[bytes]().union(*map(_words_added, [*differences.values(), *others])) if leaving else set()
        for record, words in leaving:
            carried = words & arrived
            if _size(carried) >= max(_CARRIED_BYTES_MIN, _size(words) / 2):
                self._carried[record] = carried
        self.sources = {(path, table) for path, table, _ in self._carried}
        self._by_word: dict[bytes, list[Record]] = defaultdict(list)
        for record, carried in self._carried.items():
            for word in carried:
                self._by_word[word].append(record)
        self._trackers: dict[str, ChangeTracker] = {}
        self._arrived = Counter[bytes]()
        """For each word of the moved records, how many of the state's new records hold it."""
        self._under_way: set[Record] = set()

    def _leaving(self, path: str, differences: dict[str, TableChange]) -> Iterator[tuple[Record, set[bytes]]]:
        """Yields each removed record, with those of its words that do not stay in the same place."""
        references = self._references
        is_store = references.reader.has_tables(references.before, path)
        has_lost_any = any(each.removed.rows for name, each in differences.items() if name != WHOLE)
        in_place = set() if is_store or not has_lost_any else _words_added(differences)
        for name, (removed, added) in differences.items():
            if name == SCHEMA or not (has_lost_any or path not in references.after):
                continue
            self._tables[path, name] = removed
            key = removed.key or removed.columns[:1]
            successors = dict(zip(added.only(key), added.rows, strict=False)) if is_store else {}
            for row, label in dict(zip(removed.rows, removed.only(key), strict=True)).items():
                values = row[1:] if name in (KEYS, ITEMS) and not is_store else row
                if words := words_in(values) - in_place - words_in(successors.get(label, ())) - _CONSTANTS:
                    yield (path, name, row), words

    def is_source(self, path: str) -> bool:
        return path in self._source_paths

    @cached_property
    def _source_paths(self) -> set[str]:
        return {path for path, _ in self.sources}

    def lost(self, tree: Tree, touched: Iterable[str]) -> set[Record]:
        """Returns the moved records that are neither in their old place nor in a new one.

        Call it with each state in turn.
        """
        if not self._carried:
            return set()
        concerned = set[Record]()
        for path in touched:
            tracker = self._trackers.get(path) or ChangeTracker(self._references.reader, path)
            self._trackers[path] = tracker
            for (table, row), copies in tracker.move_to(tree).items():
                surplus = tracker.surplus.get((table, row), 0)
                concerned.add((path, table, row))
                for word in words_in(row) & self._by_word.keys():
                    had_arrived = bool(self._arrived[word])
                    self._arrived[word] += max(surplus, 0) - max(surplus - copies, 0)
                    concerned.update(self._by_word[word] if had_arrived != bool(self._arrived[word]) else ())
        for record in concerned & self._carried.keys():
            is_under_way = self._is_gone(record) and not all(self._arrived[word] for word in self._carried[record])
            if is_under_way:
                self._under_way.add(record)
            else:
                self._under_way.discard(record)
        return {record for record in self._under_way if all(map(self._is_gone, self._old_copies[record]))}

    def _is_gone(self, record: Record) -> bool:
        return record[0] in self._trackers and self._trackers[record[0]].surplus.get(record[1:], 0) < 0

    @cached_property
    def _old_copies(self) -> dict[Record, list[Record]]:
        """For each moved record, the records anywhere in the old home that held the same data.

        It is slow, and so is lazy.
        """
        references, found = self._references, defaultdict[Record, list[Record]](list)
        by_rarest_word = defaultdict(list)
        for record, carried in self._carried.items():
            by_rarest_word[min(carried, key=lambda word: len(self._by_word[word]))].append(record)
        for path in filter(references.is_judged, references.before):
            for name, table in references.reader.tables(references.before, path).items():
                for row in table.rows:
                    words = words_in(row)
                    for record in (each for word in words for each in by_rarest_word.get(word, ())):
                        found[record] += [(path, name, row)] if self._carried[record] <= words else []
        return found

    def problems(self, tree: Tree, lost: set[Record]) -> Iterator[Problem]:
        by_path: dict[str, list[Record]] = defaultdict(list)
        for record in filter(lost.__contains__, self._carried) if lost else ():
            by_path[record[0]].append(record)
        for path, records in by_path.items():
            parts = [(table, row) for _, table, row in records if table != WHOLE]
            examples = tuple(f"was: {describe_record(self._tables[path, table], row)}" for table, row in parts[:3])
            what = f"{counted(len(parts), 'record')} of {path}" if parts and path in tree else f"the data of {path}"
            message = f"{what} nowhere, though a clean run only moves {'them' if parts[1:] and path in tree else 'it'}"
            counts = Counter(table for table, _ in parts if path in tree)
            tables = tuple(TableHarm(table, lost=count) for table, count in counts.items())
            yield Problem("not-copied", path, message, examples, is_recoverable=True, tables=tables)


def _words_added(differences: dict[str, TableChange]) -> set[bytes]:
    return words_in(value for each in differences.values() for row in set(each.added.rows) for value in row)


def _size(words: set[bytes]) -> int:
    return sum(map(len, words))


class CopyFinder:
    """Finds the files of one state that hold a whole copy of data which is missing from its own place."""

    def __init__(self, references: References, tree: Tree, suspects: list[str]) -> None:
        self._references, self._tree, self._suspects = references, tree, suspects

    @cached_property
    def _words(self) -> dict[str, set[bytes]]:
        """The words of each path's records that are neither old nor final, as in a journal or a table being rebuilt."""
        reader, found = self._references.reader, {}
        for path in self._suspects:
            ours, finished = (reader.differences(tree, path) for tree in (self._tree, self._references.after))
            tables = (
                set(each.added.rows) - set(finished.get(name, TableChange()).added.rows) for name, each in ours.items()
            )
            found[path] = words_in(value for rows in tables for row in rows for value in row)
        return found

    def holding(self, words: set[bytes]) -> tuple[str, ...]:
        """Returns the paths that between them hold all of these words, or nothing if some word is missing."""
        holders = {path: words & held for path, held in self._words.items() if not words.isdisjoint(held)}
        return tuple(holders) if set[bytes]().union(*holders.values()) == words else ()
