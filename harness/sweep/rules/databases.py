"""Reads a SQLite database out of a tree."""

import os
import re
from collections.abc import Callable
from pathlib import Path

from harness.rows.contents import ContentsReader, RecordStore
from harness.sweep.disk.content import Content
from harness.sweep.disk.tree import Tree

SIDECARS = ("-wal", "-journal", "-shm")

Files = tuple[Content | None, Content | None, Content | None]
"""A database, its WAL and its journal."""

_MAGIC = b"SQLite format 3\0"
_WAL_HEADER, _FRAME_HEADER = 32, 24
_SUPER_JOURNAL = re.compile(r"-mj[0-9A-F]{9}$")
_KEPT = 8  # Neighbouring states often share a database.


def is_database(tree: Tree, path: str) -> bool:
    return path in tree and tree[path].kind == "file" and tree[path].content.read(0, len(_MAGIC)) == _MAGIC


def files_of(tree: Tree, path: str) -> Files:
    main, wal, journal = (tree.get(path + suffix) for suffix in ("", "-wal", "-journal"))
    return (main and main.content, wal and wal.content, journal and journal.content)


def _effective(files: Files) -> tuple[int, ...]:
    """Equal for files that SQLite must read alike: it never looks at a WAL's last frame if that is incomplete."""
    main, wal, journal = files
    if wal and wal.size > _WAL_HEADER:
        frame = _FRAME_HEADER + int.from_bytes(wal.read(8, 4))
        frames = (wal.size - _WAL_HEADER) // frame
        # Nor does it use the frames after the last one that ends a commit.
        while frames and not any(wal.read(_WAL_HEADER + (frames - 1) * frame + 4, 4)):
            frames -= 1
        if (size := _WAL_HEADER + frames * frame) != wal.size:
            wal = wal.cut(size)
    return hash(main), hash(wal), hash(journal)


class Databases:
    """`show` puts a whole tree in the home, which a commit to several databases needs."""

    def __init__(self, scratch: Path, show: Callable[[Tree], None]) -> None:
        self._copy, self._show = scratch / "database", show
        self._reader = ContentsReader()
        self._recent: dict[object, RecordStore] = {}
        self._digests: dict[object, tuple[int, dict[str, int]]] = {}

    def read(self, tree: Tree, path: str) -> RecordStore:
        key = _key(tree, path)
        self._recent[key] = contents = self._recent.pop(key, None) or self._open(tree, path)
        self._digests[key] = contents.digest, {name: table.digest for name, table in contents.tables.items()}
        if len(self._recent) > _KEPT:
            del self._recent[next(iter(self._recent))]
        return contents

    def digest(self, tree: Tree, path: str) -> int:
        return self._known(tree, path)[0]

    def outline(self, tree: Tree, path: str) -> dict[str, int]:
        """A digest of the whole, and one of each table."""
        whole, tables = self._known(tree, path)
        return {path: whole} | {f"{path}/{name}": digest for name, digest in tables.items()}

    def _known(self, tree: Tree, path: str) -> tuple[int, dict[str, int]]:
        if (key := _key(tree, path)) not in self._digests:
            self.read(tree, path)
        return self._digests[key]

    def _open(self, tree: Tree, path: str) -> RecordStore:
        files = files_of(tree, path)
        if files[2] and _SUPER_JOURNAL.search(files[2].read(max(files[2].size - 28, 0), 12).decode("latin-1")):
            self._show(tree)
        copies = [f"{self._copy}{suffix}" for suffix in ("", "-wal", "-journal")]
        try:
            for copy, content in zip(copies, files, strict=True):
                if content:
                    content.save(copy)
            return self._reader.read(self._copy)
        finally:
            for copy in filter(os.path.exists, copies):
                os.unlink(copy)


def _key(tree: Tree, path: str) -> object:
    files = files_of(tree, path)
    # A journal of a commit to several databases names a further file, which SQLite looks for in the home.
    return _effective(files), tuple(filter(_SUPER_JOURNAL.search, tree)) if files[2] else ()
