"""A database's states, each known by how its rows differ from another's, so that none needs all of its rows read."""

import marshal
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from typing import NamedTuple

import apsw

from harness.rows.contents import RecordStore
from harness.rows.foreign_keys import ForeignKeys
from harness.rows.pages.cursor import Cursor
from harness.rows.pages.format import Unproven
from harness.rows.records import NO_RECORDS, Records, Row, RowChange, text_as_bytes
from harness.state.connections import connect_to
from harness.state.content import BLOCK, Content
from harness.state.recovery import Files, Recovery, pages_in

# Where more of a database has changed than both of these, SQLite reads it whole sooner.
_FEW_BLOCKS, _SHARE_MAX = 64, 1 / 8

Read = Callable[[], RecordStore]


@dataclass(frozen=True, eq=False)
class DatabaseVersion:
    shape: RecordStore
    """Its health and its tables, without their rows."""
    digests: Mapping[str, int]
    """Of each table that differs from the first state's. The order of the rows means nothing."""
    parent: "DatabaseVersion | None" = None
    changes: Sequence[RowChange] = ()
    depth: int | None = None
    """How many parents lead back to the first state. None if its rows were not compared with any."""

    @cached_property
    def digest(self) -> int:
        return hash(repr((self.shape.sound, sorted(self.shape.stale), sorted(self.digests.items()))))

    def changes_since(self, other: "DatabaseVersion") -> Iterator[RowChange]:
        """Both must have a depth."""
        ours, theirs = self, other
        while ours is not theirs:
            if (ours.depth or 0) >= (theirs.depth or 0):
                assert ours.parent
                yield from ours.changes
                ours = ours.parent
            else:
                assert theirs.parent
                yield from ((table, row, -count) for table, row, count in theirs.changes)
                theirs = theirs.parent


class _Base(NamedTuple):
    """The sound state from which the next one is derived."""

    cursor: Cursor
    keys: ForeignKeys
    image: Content
    version: DatabaseVersion


class Versions:
    """Of one database. `survey` checks its first state, and `read_first` reads that whole, if it must."""

    def __init__(self, files: Files, survey: Read, read_first: Read) -> None:
        self._read_first, self._recovery = read_first, Recovery()
        self.first = DatabaseVersion(_shape(survey()), {}, depth=0)
        image = self._recovery.image(files)
        self._known: dict[object, DatabaseVersion] = {hash(image): self.first} if image and image.size else {}
        self._misses = 0
        self._base: _Base | None = None
        self._derive_next_from(image, self.first)

    def of(self, files: Files, read: Read, beyond: object = None) -> DatabaseVersion:
        """`beyond` stands for any further files on which it depends."""
        if (key := (_key(files), beyond)) in self._known:
            return self._known[key]
        if (image := self._recovery.image(files)) is None:
            return self._known.setdefault(key, self._whole(read()))
        if hash(image) not in self._known:
            self._known[hash(image)] = self._derived(image) or self._begun_anew(image, read())
        return self._known.setdefault(key, self._known[hash(image)])

    def _derived(self, image: Content) -> DatabaseVersion | None:
        if not self._base:
            return None
        cursor, keys, old, parent = self._base
        blocks = old.differing_blocks(image)
        if len(blocks) > max(_FEW_BLOCKS, image.size // BLOCK * _SHARE_MAX):
            return None
        try:
            changes = cursor.move_to(image, pages_in(blocks, cursor.page_size))
        except Unproven:
            return None
        dangling = keys.dangling_after(changes, parent.shape.dangling, partial(connect_to, image))
        shape = parent.shape if dangling == parent.shape.dangling else replace(parent.shape, dangling=dangling)
        changes = [(table, text_as_bytes(row), count) for table, row, count in changes]
        digests = Counter(parent.digests)
        for table, row, count in changes:
            digests[table] += count * _summed([row])
        version = DatabaseVersion(shape, _nonzero(digests), parent, changes, (parent.depth or 0) + 1)
        self._base, self._misses = _Base(cursor, keys, image, version), 0
        return version

    def _begun_anew(self, image: Content, contents: RecordStore) -> DatabaseVersion:
        version = self._whole(contents)
        if not contents.sound:
            return version
        # Where hardly a state can be derived, as when each changes a search index, ever fewer are tried.
        self._misses, self._base = self._misses + 1, None
        if self._misses.bit_count() > 1:
            return version
        changes = [
            (name, row, count)
            for name in version.digests
            for row, count in _difference(contents, self._first_rows, name).items()
        ]
        version = replace(version, parent=self.first, changes=changes, depth=1)
        self._derive_next_from(image, version)
        return version

    def _derive_next_from(self, image: Content | None, version: DatabaseVersion) -> None:
        if image and version.shape.health.state == "sound":
            with suppress(Unproven, apsw.Error), connect_to(image) as connection:
                self._base = _Base(Cursor(image), ForeignKeys(connection), image, version)

    def _whole(self, contents: RecordStore) -> DatabaseVersion:
        digests = Counter(_digests(contents))
        digests.subtract(self._first_digests)
        return DatabaseVersion(_shape(contents), _nonzero(digests))

    @cached_property
    def _first_rows(self) -> RecordStore:
        return self._read_first()

    @cached_property
    def _first_digests(self) -> dict[str, int]:
        return _digests(self._first_rows)


def _key(files: Files) -> tuple[int, ...]:
    return tuple(map(hash, files))


def _shape(contents: RecordStore) -> RecordStore:
    return replace(contents, tables={name: Records(each.columns, each.key) for name, each in contents.tables.items()})


def _summed(rows: Iterable[Row]) -> int:
    return sum(map(hash, map(marshal.dumps, rows, repeat(2))))  # type: ignore[arg-type]


def _digests(contents: RecordStore) -> dict[str, int]:
    return {name: hash(repr(table.columns)) + _summed(table.rows) for name, table in contents.tables.items()}


def _nonzero(counts: Mapping[str, int]) -> dict[str, int]:
    return {name: count for name, count in counts.items() if count}


def _difference(ours: RecordStore, theirs: RecordStore, table: str) -> dict[Row, int]:
    counts = Counter(ours.tables.get(table, NO_RECORDS).rows)
    counts.subtract(theirs.tables.get(table, NO_RECORDS).rows)
    return {row: count for row, count in counts.items() if count}
