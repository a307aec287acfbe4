"""Keeps each state of a database as its difference from another, so that no state needs all of its rows read."""

import marshal
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import apsw

from harness.rows.contents import RecordStore
from harness.rows.foreign_keys import ForeignKeys
from harness.rows.health import Health
from harness.rows.pages.cursor import Cursor
from harness.rows.pages.format import Unproven
from harness.rows.records import RowChange, text_as_bytes
from harness.state.connections import connect_to
from harness.state.content import BLOCK, Content
from harness.state.recovery import Files, Recovery, pages_in
from harness.state.streaming import row_changes, with_rows

# If more blocks than both of these limits have changed, it is quicker to have SQLite read the whole database.
_FEW_BLOCKS, _SHARE_MAX = 64, 1 / 8

LARGE_BYTES = 16 << 20
"""A larger database's rows are never held all at once, and its search indexes are not checked in every state."""

Survey = Callable[[Content | None], tuple[RecordStore, Content]]
"""Has SQLite check a state. Returns its shape, and the database as one file, which the caller may pass in."""


@dataclass(frozen=True, eq=False)
class DatabaseVersion:
    shape: RecordStore
    """Its health, its schema and its tables, without their rows."""
    digests: Mapping[str, int]
    """A digest of each table that differs from the first state's. The order of the rows does not affect it."""
    parent: "DatabaseVersion | None" = None
    changes: Sequence[RowChange] = ()
    depth: int | None = None
    """How many parents lead back to the first state. None if its rows were not compared with any."""

    @cached_property
    def digest(self) -> int:
        return hash(
            repr((self.shape.sound, self.shape.readable, sorted(self.shape.stale), sorted(self.digests.items())))
        )

    def changes_since(self, other: "DatabaseVersion") -> Iterator[RowChange]:
        """Yields the row changes that lead from `other` to this version. Both must have a depth."""
        ours, theirs = self, other
        # A path that was forgotten and read again has a second first version, which is equal to the other.
        while ours is not theirs and (ours.depth or theirs.depth):
            if (ours.depth or 0) >= (theirs.depth or 0):
                assert ours.parent
                yield from ours.changes
                ours = ours.parent
            else:
                assert theirs.parent
                yield from ((table, row, -count) for table, row, count in theirs.changes)
                theirs = theirs.parent


class _Base(NamedTuple):
    """The state from which the next one is derived."""

    image: Content
    version: DatabaseVersion
    cursor: Cursor | None = None
    keys: ForeignKeys | None = None


class Versions:
    """The versions of one database that have been seen so far."""

    _base: _Base

    def __init__(self, files: Files, survey: Survey) -> None:
        self._recovery, self._misses = Recovery(), 0
        shape, image = survey(self._recovery.image(files))
        self.first = DatabaseVersion(shape, {}, depth=0)
        self.may_trust_searches = image.size > LARGE_BYTES and bool(shape.searches)
        self._known: dict[object, DatabaseVersion] = {hash(image): self.first} if image.size else {}
        self._derive_next_from(image, self.first)

    def image(self, files: Files, survey: Survey) -> Content:
        return self._recovery.image(files) or survey(None)[1]

    def of(self, files: Files, survey: Survey, beyond: object = None) -> DatabaseVersion:
        """Returns the version that these files hold. `beyond` is a key for other files that it depends on."""
        if (key := (_key(files), beyond)) in self._known:
            return self._known[key]
        if (image := self._recovery.image(files)) is None:
            shape, image = survey(None)
            if not shape.readable or hash(image) not in self._known:
                return self._known.setdefault(key, self._compared(shape, image))
        if hash(image) not in self._known:
            self._known[hash(image)] = self._derived(image) or self._compared(*survey(image))
        return self._known.setdefault(key, self._known[hash(image)])

    def _derived(self, image: Content) -> DatabaseVersion | None:
        """Derives a version from the pages that differ from the base.

        Returns None if that is not possible or not worth it.
        """
        old, parent, cursor, keys = self._base
        blocks = old.differing_blocks(image) if cursor else []
        if not cursor or not keys or len(blocks) > max(_FEW_BLOCKS, image.size // BLOCK * _SHARE_MAX):
            return None
        # The first version to be derived is the clean run's, whose search indexes SQLite must check.
        trusts_searches = self.may_trust_searches and parent is not self.first
        try:
            changes = cursor.move_to(image, pages_in(blocks, cursor.page_size), trusts_searches=trusts_searches)
        except Unproven:
            return None
        dangling = keys.dangling_after(changes, parent.shape.dangling, partial(connect_to, image))
        shape = parent.shape if dangling == parent.shape.dangling else replace(parent.shape, dangling=dangling)
        version = _child(parent, shape, [(table, text_as_bytes(row), count) for table, row, count in changes])
        self._base, self._misses = _Base(image, version, cursor, keys), 0
        return version

    def _compared(self, shape: RecordStore, image: Content) -> DatabaseVersion:
        """Makes a version by comparing every row with the base's."""
        old, parent, *_ = self._base
        try:
            changes = row_changes(with_rows(parent.shape, old), with_rows(shape, image)) if shape.readable else []
        except apsw.Error as error:
            shape = RecordStore(health=Health("table-damaged", str(error)))
        if not shape.readable:
            return DatabaseVersion(shape, {})
        version = _child(parent, shape, changes)
        if shape.sound:
            self._misses += 1
            self._derive_next_from(image, version)
        return version

    def _derive_next_from(self, image: Content, version: DatabaseVersion) -> None:
        self._base = _Base(image, version)
        # If deriving keeps failing, as when each state changes the schema, it is tried ever more rarely.
        if version.shape.health.state == "sound" and (self._misses.bit_count() <= 1 or image.size > LARGE_BYTES):
            with suppress(Unproven, apsw.Error), connect_to(image) as connection:
                self._base = _Base(image, version, Cursor(image), ForeignKeys(connection))


def _key(files: Files) -> tuple[int, ...]:
    return tuple(map(hash, files))


def _child(parent: DatabaseVersion, shape: RecordStore, changes: Sequence[RowChange]) -> DatabaseVersion:
    digests = Counter(parent.digests)
    for table, row, count in changes:
        # The row is hashed as bytes, since Python hashes -1 like -2. Later marshal formats depend on object identity.
        digests[table] += count * hash(marshal.dumps(row, 2))  # type: ignore[arg-type]
    for side, sign in ((parent.shape, -1), (shape, 1)) if shape.tables is not parent.shape.tables else ():
        for name, records in side.tables.items():
            digests[name] += sign * hash(repr(records.columns))
    changed = {name: digest for name, digest in digests.items() if digest}
    return DatabaseVersion(shape, changed, parent, changes, (parent.depth or 0) + 1)
