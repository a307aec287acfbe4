"""Private copies of databases. Opening a live one would merge its WAL, and so change what is being judged."""

import glob
import itertools
import os
import re
import struct
import time
import weakref
from collections.abc import Collection, Iterable, Mapping
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import apsw

from harness.cache import copy_file
from harness.errors import CannotJudge
from harness.rows import Health, TableLoss, examine
from harness.rows.comparison import find_losses
from harness.rows.foreign_keys import dangling_references
from harness.rows.health import agrees_with_its_content
from harness.rows.sql import MAGIC, Connection, immutable_uri, quote
from harness.state.schemas import Schema, is_exempt, read_schema
from harness.state.sidecars import DATA_PARTS, SIDECARS, sidecar

# Checking a search index means building it again, which takes minutes on a large database.
_DEEP_CHECK_BYTES_MAX = 200 * 2**20
# A file's timestamp moves in ticks, so a file that changed this recently can change again with the same timestamp.
TICK_NANOSECONDS = 20_000_000

# This is the database header without the journal mode, the change counters and SQLite's version.
_LASTING_HEADER = struct.Struct("18s2x4s4x12s4x48s8x")

Signature = tuple[tuple[int, int, int, int] | None, ...]


class Image:
    """A database as a fresh process would have found it at one moment."""

    def __init__(self, copy: Path, *, pristine: bool = False) -> None:
        self._copy, self._pristine = copy, pristine
        self._compared = weakref.WeakKeyDictionary[Image, dict[tuple[str, ...], list[TableLoss]]]()

    def __deepcopy__(self, memo: object) -> "Image":
        return self  # An image never changes, and its file is deleted with the last reference.

    @cached_property
    def path(self) -> Path:
        """The path of the copy, with its WAL or journal applied. A WAL that is too damaged to apply is dropped."""
        if not self._pristine and self._copy.exists():
            try:
                with closing(Connection(self._copy.absolute().as_uri())) as connection:
                    connection.run("PRAGMA synchronous=OFF")
                    connection.run("PRAGMA journal_mode=DELETE")
            except apsw.IOError as error:
                raise CannotJudge(f"the disk that holds {self._copy.parent} is full or failing") from error
            except apsw.Error:
                pass  # `health` says what is wrong with it.
            _remove(self._copy, SIDECARS)
        return self._copy

    @cached_property
    def health(self) -> Health:
        if self._pristine:
            return Health("sound", "")
        return examine(self.path, deep=self.path.exists() and self.path.stat().st_size < _DEEP_CHECK_BYTES_MAX)

    @property
    def has_rows(self) -> bool:
        return self.health.state in ("sound", "index-damaged")

    def connect(self) -> "closing[Connection]":
        return closing(Connection(immutable_uri(self.path)))

    def value(self, query: str, parameters: Mapping[str, object] | None = None) -> Any:
        """Returns the query's single value, or None if the query fails."""
        # apsw raises KeyError for a parameter that has no value.
        with suppress(apsw.Error, KeyError), self.connect() as connection:
            return connection.value(query, parameters or {})
        return None

    def column(self, query: str) -> list[Any]:
        """Returns the query's first column, or an empty list if the query fails."""
        with suppress(apsw.Error), self.connect() as connection:
            return [row[0] for row in connection.stream(query)]
        return []

    @cached_property
    def schema(self) -> Schema:
        with suppress(apsw.Error), self.connect() as connection:
            return read_schema(connection)
        return Schema()

    @cached_property
    def dangling(self) -> frozenset[tuple[str, str]]:
        """The pairs of a child table and its parent table, where some child row has no parent row."""
        if not self.has_rows:
            return frozenset()
        with self.connect() as connection:
            return dangling_references(connection)

    @cached_property
    def stale_indexes(self) -> set[str]:
        """The external-content FTS5 indexes that disagree with their table. Some programs intend that."""
        texts = ((part.name, str(text)) for part, text in self.schema.parts.items() if part.kind == "table")
        names = [name for name, text in texts if re.search(r"using fts5 .* content = (?!'')", text)]
        if not names or self.health.state != "sound" or self.path.stat().st_size > _DEEP_CHECK_BYTES_MAX:
            return set()
        with TemporaryDirectory(dir=self.path.parent) as folder:  # The check is a write, and the image may be shared.
            copy_file(self.path, copy := Path(folder, "copy.db"))
            with closing(Connection(copy.as_uri())) as connection:
                return {name for name in names if not agrees_with_its_content(connection, name)}

    def is_same(self, other: "Image") -> bool:
        """Whether the two are equal page for page, as most copies are. This is far cheaper than comparing rows."""
        if other is self:
            return True
        if not (self.path.exists() and other.path.exists()) or self.path.stat().st_size != other.path.stat().st_size:
            return False
        with self.path.open("rb") as ours, other.path.open("rb") as theirs:
            if _LASTING_HEADER.unpack(ours.read(100).ljust(100)) != _LASTING_HEADER.unpack(theirs.read(100).ljust(100)):
                return False
            return all(block == theirs.read(len(block)) for block in iter(lambda: ours.read(2**18), b""))

    def lacks(self, earlier: "Image", volatile: Collection[str]) -> list[TableLoss]:
        """Returns the rows of `earlier` that are not here.

        A search index is reported only if no table has lost rows.
        """
        known = self._compared.setdefault(earlier, {})
        if (key := tuple(volatile)) not in known:
            known[key] = self._losses(earlier, volatile)
        losses = known[key]
        return [loss for loss in losses if loss.table not in earlier.schema.search_tables] or losses

    def _losses(self, earlier: "Image", volatile: Collection[str]) -> list[TableLoss]:
        """Compares the rows. If this copy cannot be read, all of them count as lost."""
        if not earlier.has_rows or self.is_same(earlier):
            return []
        volatile = [*volatile, *self._unreadable_beside(earlier)]
        if self.path.exists():
            with suppress(apsw.Error):
                return find_losses(earlier.path, self.path, volatile=volatile, sound=earlier.health.state == "sound")
        return find_losses(earlier.path, Path(os.devnull), volatile=volatile)

    def gains(self, earlier: "Image", volatile: Collection[str]) -> dict[str, int]:
        """Returns how many rows each table has gained since `earlier`."""
        if not earlier.has_rows or not self.has_rows:
            return {}
        exempt = [*volatile, *self._unreadable_beside(earlier)]
        tables = (table for table in self.schema.tables if not is_exempt(exempt, table))
        gains = {table: self._counts.get(table, 0) - earlier._counts.get(table, 0) for table in tables}
        return {table: count for table, count in gains.items() if count > 0}

    @cached_property
    def _counts(self) -> dict[str, int]:
        counts = {}
        with self.connect() as connection:
            for table in self.schema.tables:
                with suppress(apsw.Error):
                    counts[table] = connection.value(f"SELECT count(*) FROM {quote(table)} NOT INDEXED")
        return counts

    def _unreadable_beside(self, earlier: "Image") -> list[str]:
        """Returns patterns for damaged search indexes, which are reported as damage and not also as lost rows."""
        is_damaged = "index-damaged" in (earlier.health.state, self.health.state)
        return [f"{glob.escape(name)}*" for name in earlier.schema.search_tables] if is_damaged else []


class Images:
    """Makes and caches images.

    Take one only while the case is frozen or over, since the files are copied one by one.
    """

    def __init__(self, folder: Path, pristine: dict[Path, Path]) -> None:
        self._folder = folder
        self._numbers = itertools.count()
        self._latest = {path: (_signature(path), Image(copy, pristine=True)) for path, copy in pristine.items()}

    def take(self, database: Path) -> Image:
        signature = _signature(database)
        if database in self._latest and self._latest[database][0] == signature:
            return self._latest[database][1]
        self._latest.pop(database, None)
        image, copy = self.blank()
        for part in DATA_PARTS:
            if os.path.isfile(source := sidecar(database, part)):
                copy_file(source, f"{copy}{part}")
        if all(part is None or part[2] < time.time_ns() - TICK_NANOSECONDS for part in signature):
            self._latest[database] = signature, image
        return image

    def blank(self) -> tuple[Image, Path]:
        """Returns a new image, and the path at which the caller must put its file."""
        copy = self._folder / f"{next(self._numbers)}.db"
        image = Image(copy)
        weakref.finalize(image, _remove, copy, DATA_PARTS).atexit = False
        return image, copy

    def forget(self, database: Path) -> None:
        self._latest.pop(database, None)

    def forget_all_but(self, databases: Collection[Path]) -> None:
        self._latest = {path: latest for path, latest in self._latest.items() if path in databases}


def is_database(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(MAGIC)) == MAGIC


def describe_losses(losses: Iterable[TableLoss]) -> str:
    parts = []
    for loss in sorted(losses, key=lambda loss: loss.total):
        for count, fate, keys in (
            (loss.missing, "are missing", loss.missing_keys),
            (loss.changed, "differ", loss.changed_keys),
        ):
            shown = ", ".join(keys) + (", …" if count > len(keys) else "")
            parts += [f"{count} of {loss.total} {loss.table} rows {fate} ({shown})"] if count else []
    return "; ".join(parts)


def _signature(database: Path) -> Signature:
    def of(path: str) -> tuple[int, int, int, int] | None:
        try:
            status = os.stat(path)
        except OSError:
            return None
        return (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns) if status.st_size else None

    return tuple(of(sidecar(database, part)) for part in DATA_PARTS)


def _remove(copy: Path, parts: Iterable[str]) -> None:
    for part in parts:
        Path(f"{copy}{part}").unlink(missing_ok=True)
