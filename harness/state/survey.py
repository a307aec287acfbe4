"""Reads what is in a folder: each file, link, folder and database, with its mode and its content."""

import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from hashlib import file_digest
from io import BufferedReader
from pathlib import Path
from typing import Literal

from harness.rows.sql import MAGIC
from harness.state.images import TICK_NANOSECONDS, Image, Images, is_database
from harness.state.sidecars import SIDECARS


@dataclass(frozen=True)
class Item:
    kind: Literal["file", "database", "link", "folder", "special file"]
    mode: int | None = None
    """It is None where nothing says what it should be."""
    digest: str = ""
    """This is a hash of a file's bytes, or the text of a link."""
    image: Image | None = field(default=None, compare=False)
    """A database has this in place of a digest, unless it was read as bytes."""
    path: Path | None = field(default=None, compare=False)
    """Where it was read, unless it is the member of an archive."""
    text: bytes = field(default=b"", compare=False)
    """A document that is to be compared by key keeps its content."""


class Survey:
    """Reads items, and caches their digests. Use it only while the case is frozen or over."""

    def __init__(self, images: Images, live_databases: Collection[Path]) -> None:
        self.images = images
        self._live = live_databases
        self._read: dict[Path, tuple[tuple[int, ...], str]] = {}

    def item(self, path: Path, *, follow: bool = False, as_bytes: bool = False) -> Item | None:
        try:
            status = os.stat(path, follow_symlinks=follow)
        except OSError:
            return None
        mode = stat.S_IMODE(status.st_mode)
        if stat.S_ISLNK(status.st_mode):
            return Item("link", None, os.readlink(path))
        if not stat.S_ISREG(status.st_mode):
            return Item("folder" if stat.S_ISDIR(status.st_mode) else "special file", mode)
        try:
            if not as_bytes and (path in self._live or is_database(path)):
                return Item("database", mode, image=self.images.take(path), path=path)
            return Item("file", mode, self._digest(path, status), path=path)
        except PermissionError:
            return Item("file", mode, "unreadable")

    def item_like(self, earlier: Item, path: Path, *, follow: bool = False) -> Item | None:
        """Reads the path as `earlier` was read. A database that is damaged or missing is still read as a database."""
        if earlier.image and not os.path.lexists(path):
            return Item("database", image=self.images.take(path))
        if earlier.image and path.is_file() and os.access(path, os.R_OK) and (follow or not path.is_symlink()):
            return Item("database", stat.S_IMODE(path.stat().st_mode), image=self.images.take(path), path=path)
        return self.item(path, follow=follow, as_bytes=True)

    def member(self, content: BufferedReader, mode: int) -> Item:
        """Reads a file that is in an archive."""
        if not content.peek(len(MAGIC)).startswith(MAGIC):
            return Item("file", mode, file_digest(content, "sha256").hexdigest())
        image, copy = self.images.blank()
        with copy.open("wb") as file:
            shutil.copyfileobj(content, file)
        return Item("database", mode, image=image)

    def _digest(self, path: Path, status: os.stat_result) -> str:
        signature = status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if path in self._read and self._read[path][0] == signature:
            return self._read[path][1]
        digest = digest_of(path)
        if status.st_ctime_ns < time.time_ns() - TICK_NANOSECONDS:
            self._read[path] = signature, digest
        return digest

    def walk(self, folder: Path, is_skipped: Callable[[Path], bool]) -> Iterator[Path]:
        """Yields every path but sockets and databases' sidecars.

        It does not enter a folder for which `is_skipped` holds.
        """
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            return
        for entry in entries:
            path = folder / entry.name
            if entry.is_dir(follow_symlinks=False):
                if not is_skipped(path):
                    yield path
                    yield from self.walk(path, is_skipped)
            elif not self._is_sidecar(path) and (entry.is_file() or not path.is_socket()):
                yield path

    def _is_sidecar(self, path: Path) -> bool:
        if not path.name.endswith(SIDECARS):
            return False
        main = path.with_name(path.name.rpartition("-")[0] or "-")
        return main in self._live or (main.is_file() and os.access(main, os.R_OK) and is_database(main))


def is_empty_folder(path: Path) -> bool:
    try:
        return not path.is_symlink() and not os.listdir(path)
    except OSError:
        return False


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()
