"""Reads a SQLite database out of a tree."""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path

from harness.rows.contents import ContentsReader, RecordStore
from harness.rows.sql import MAGIC
from harness.state.content import EMPTY, Content, load
from harness.state.recovery import Files
from harness.state.sidecars import DATA_PARTS, all_parts
from harness.state.streaming import with_rows
from harness.state.tree import Node, Tree
from harness.state.versions import LARGE_BYTES, DatabaseVersion, Versions
from harness.state.wal import Wal

_SUPER_JOURNAL = re.compile(r"-mj[0-9A-F]{9}$")
_KEPT = 8  # Neighbouring states often share a database.


def is_database(tree: Tree, path: str) -> bool:
    return path in tree and starts_as_a_database(tree[path])


def starts_as_a_database(node: Node) -> bool:
    return node.kind == "file" and node.content.block(0).startswith(MAGIC)


def files_of(tree: Tree, path: str) -> Files:
    main, wal, journal = (tree.get(path + suffix) for suffix in DATA_PARTS)
    return (main and main.content, wal and wal.content, journal and journal.content)


def _fingerprint(files: Files) -> tuple[int, ...]:
    """Returns a key that is equal for files that SQLite reads alike. It ignores what follows a WAL's last commit."""
    main, log, journal = files
    if log:
        wal = Wal(log)
        if (length := wal.offset(wal.end_of_last_commit(wal.frame_count))) < log.size:
            log = log.cut(length)
    return hash(main), hash(log), hash(journal)


class Databases:
    """Reads the databases of any tree. `materialize` writes a tree to the home, where a super-journal must be found."""

    def __init__(self, scratch: Path, materialize: Callable[[Tree], None], before: Tree) -> None:
        self._copy, self._materialize, self._before = scratch / "database", materialize, before
        self._reader = ContentsReader()
        self._recent: dict[object, RecordStore] = {}
        self._versions: dict[str, Versions] = {}

    def read(self, tree: Tree, path: str) -> RecordStore:
        """Returns the database with all of its rows."""
        files = files_of(tree, path)
        if sum(each.size for each in files if each) > LARGE_BYTES:
            image = self._versions_of(tree, path).image(files, partial(self._survey, tree, path))
            return with_rows(self.version(tree, path).shape, image)
        if not (contents := self._recent.pop(key := _key(tree, path), None)):
            with self._private_copy(tree, path):
                contents = self._reader.read(self._copy)
        self._recent[key] = contents
        if len(self._recent) > _KEPT:
            del self._recent[next(iter(self._recent))]
        return contents

    def _versions_of(self, tree: Tree, path: str) -> Versions:
        before = self._before
        if path in self._versions:
            versions = self._versions.pop(path)
        elif path in before:
            versions = Versions(files_of(before, path), partial(self._survey, before, path))
        else:
            # A dated copy has a new name in each rerun, so the names that are gone must not pile up.
            for gone in [each for each in self._versions if each not in before and each not in tree][:-_KEPT]:
                del self._versions[gone]
            versions = Versions((None, None, None), lambda image: (RecordStore(), EMPTY))
        self._versions[path] = versions  # The one that was used last comes last.
        return versions

    def first(self, path: str) -> DatabaseVersion:
        return self._versions_of(self._before, path).first

    def version(self, tree: Tree, path: str) -> DatabaseVersion:
        files = files_of(tree, path)
        beyond = _key(tree, path) if _names_a_super_journal(files[2]) else None
        return self._versions_of(tree, path).of(files, partial(self._survey, tree, path), beyond)

    def digest(self, tree: Tree, path: str) -> int:
        return self.version(tree, path).digest

    def outline(self, tree: Tree, path: str) -> dict[str, int]:
        """Returns a digest of the whole database, and one of each table."""
        version = self.version(tree, path)
        return {path: version.digest} | {f"{path}/{name}": digest for name, digest in version.digests.items()}

    def large_with_searches(self) -> list[str]:
        return sorted(path for path, versions in self._versions.items() if versions.may_trust_searches)

    def _survey(self, tree: Tree, path: str, image: Content | None) -> tuple[RecordStore, Content]:
        with self._private_copy(tree, path):
            shape = self._reader.read(self._copy, rows=False)
            if image is None and shape.readable:
                image = load(str(self._copy), like=files_of(tree, path)[0] or EMPTY)
        return shape, image or EMPTY

    def _private_copy(self, tree: Tree, path: str) -> AbstractContextManager[None]:
        files = files_of(tree, path)
        if _names_a_super_journal(files[2]):
            self._materialize(tree)
        return temporary_copy(files, self._copy)


@contextmanager
def temporary_copy(files: Files, copy: Path) -> Iterator[None]:
    """Writes a database with its WAL and journal at `copy`, for SQLite to open, and removes them afterwards."""
    try:
        for suffix, content in zip(DATA_PARTS, files, strict=True):
            if content:
                content.save(f"{copy}{suffix}")
        yield
    finally:
        for part in filter(os.path.exists, all_parts(str(copy))):
            os.unlink(part)


def _key(tree: Tree, path: str) -> object:
    files = files_of(tree, path)
    return _fingerprint(files), tuple(filter(_SUPER_JOURNAL.search, tree)) if _names_a_super_journal(files[2]) else ()


def _names_a_super_journal(journal: Content | None) -> bool:
    """Whether the journal belongs to a commit across several databases, and so names a super-journal in the home."""
    return bool(journal and _SUPER_JOURNAL.search(journal.read(max(journal.size - 28, 0), 12).decode("latin-1")))
