"""Lets SQLite query a database that is held as a `Content`, at the cost of only the pages that the query reads."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import Any

import apsw

from harness.rows.sql import Connection
from harness.state.content import Content

_VFS_NAME = "hermes-harness"
_open_images: dict[str, Content] = {}


class _File:
    def __init__(self, content: Content) -> None:
        self._content = content

    def xRead(self, length: int, offset: int) -> bytes:
        return self._content.read(offset, length)

    def xFileSize(self) -> int:
        return self._content.size

    def xFileControl(self, operation: int, pointer: int) -> bool:
        return False

    def xClose(self) -> None:
        pass


class _FileSystem(apsw.VFS):
    def xFullPathname(self, name: str) -> str:
        return name

    def xOpen(self, name: Any, flags: list[int]) -> Any:
        return _File(_open_images[name.filename()])


@cache
def _register_file_system() -> _FileSystem:
    """Registers the VFS once. It stays registered because the cache keeps a reference to it."""
    return _FileSystem(_VFS_NAME, base="")


@contextmanager
def connect_to(image: Content) -> Iterator[Connection]:
    """`image` is a database as one file, with no WAL or journal left to apply. The connection can only read."""
    _register_file_system()
    _open_images[name := str(id(image))] = image
    try:
        connection = Connection(f"file:{name}?vfs={_VFS_NAME}&mode=ro&immutable=1")
    finally:
        del _open_images[name]
    with closing(connection):
        connection.run("PRAGMA temp_store=memory")
        yield connection
