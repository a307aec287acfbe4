"""One bounded cache of folders that are slow to build: databases, checkouts and Python environments.

An entry is `<kind>-<digest of its key>/`. Whoever uses or builds it holds a shared lock on that folder, so eviction,
which needs the exclusive lock, passes it by. It counts only once its `complete` file is there, so a builder may be
killed at any moment. Entries are built in place, because a virtual environment cannot be moved.
"""

import errno
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge, UsageError
from harness.model import parse_size

DEFAULT_LIMIT = "8GB"  # Room for a few databases of the incidents' size, and a few releases of Hermes.

Build = Callable[[Path], object]
"""Fills the empty folder that it is given."""

_kept = ExitStack()
_kept_folders: dict[Path, Path] = {}


def cache_root() -> Path:
    return Path(os.environ.get("HERMES_HARNESS_CACHE") or user_cache_path("hermes-harness")).resolve()


@contextmanager
def cached(kind: str, key: object, build: Build) -> Iterator[Path]:
    """Gives the folder for this JSON key, and builds it if need be. It may only be read, and only inside the block."""
    entry = _entry_path(kind, key)
    limit = _size_limit()
    with ExitStack() as stack:
        try:
            stack.enter_context(_in_use(entry))
        except OSError as error:
            raise CannotJudge(
                f"cannot use the cache in {entry.parent}: {error.strerror}; set HERMES_HARNESS_CACHE to another folder"
            ) from error
        if (entry / "complete").exists():
            os.utime(entry / "complete")
        else:
            with needing_space(entry.parent):
                _build_once(entry, build)
            _evict(entry.parent, limit)
        yield entry / "files"


def kept(kind: str, key: object, build: Build) -> Path:
    """Works like `cached`, but the folder is safe from eviction until this process ends."""
    entry = _entry_path(kind, key)
    if entry not in _kept_folders:
        _kept_folders[entry] = _kept.enter_context(cached(kind, key, build))
    return _kept_folders[entry]


@contextmanager
def growing(kind: str, key: object) -> Iterator[Path]:
    """Gives the folder for this key, which the caller may change. Others who want it wait until the block ends."""
    entry = _entry_path(kind, key)
    with cached(kind, key, lambda folder: None) as folder, backend().locked(entry / "builder"):
        try:
            yield folder
        finally:
            _mark_complete(entry)


@contextmanager
def last_used(kind: str) -> Iterator[Path | None]:
    """Gives the last used folder of that kind, if there is one. It may only be read, and only inside the block."""
    with ExitStack() as stack:
        found = None
        with suppress(OSError, ValueError):
            latest = max((cache_root() / "entries").glob(f"{kind}-*/complete"), key=os.path.getmtime)
            stack.enter_context(backend().locked(latest.parent, shared=True))
            found = latest.with_name("files") if latest.exists() else None
        yield found


@cache
def recipe_digest(*sources: Path) -> str:
    """Returns a digest of the code that builds an entry. As part of a key, it retires what older code built."""
    return hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()


def copy_file(source: str | Path, destination: str | Path, *, mode: int = 0o644) -> None:
    """Makes a new, independent file: a reflink where the file system has them, as Btrfs and XFS do."""
    with open(source, "rb", buffering=0) as reader:
        writer = os.open(destination, os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0), mode)
        try:
            backend().copy(reader.fileno(), writer)
        finally:
            os.close(writer)


def copy_tree(source: str | Path, destination: str | Path) -> None:
    """Copies files with their modes and times, and links as links, into a folder that may exist."""
    with suppress(FileExistsError):
        os.mkdir(destination)
    for item in list(os.scandir(source)):
        copy = f"{destination}/{item.name}"
        if item.is_symlink():
            os.symlink(os.readlink(item), copy)
        elif item.is_dir():
            copy_tree(item.path, copy)
        else:
            status = item.stat()
            copy_file(item.path, copy, mode=status.st_mode & 0o777)
            # Python trusts bytecode by its source's time.
            os.utime(copy, ns=(status.st_atime_ns, status.st_mtime_ns))


@contextmanager
def needing_space(folder: Path) -> Iterator[None]:
    """Turns a full disk, as the system or SQLite reports it, into `CannotJudge`."""
    try:
        yield
    except Exception as error:
        # Worlds are written with the `sqlite3` module, which a sweep must not have to import.
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if full or getattr(error, "sqlite_errorname", None) == "SQLITE_FULL":
            raise CannotJudge(f"the disk that holds {folder} is full; free some space and run again") from error
        raise


def require_space(folder: Path, size: int) -> None:
    free = shutil.disk_usage(folder).free
    if free < size:
        raise CannotJudge(
            f"the disk that holds {folder} is too full: {size / 2**20:,.0f} MB are needed "
            f"and {free / 2**20:,.0f} MB are free"
        )


def _entry_path(kind: str, key: object) -> Path:
    digest = hashlib.sha256(json.dumps(key, sort_keys=True, default=os.fspath).encode()).hexdigest()
    return cache_root() / "entries" / f"{kind}-{digest[:20]}"


def _size_limit() -> int:
    try:
        return parse_size(os.environ.get("HERMES_HARNESS_CACHE_SIZE") or DEFAULT_LIMIT)
    except ValueError as error:
        raise UsageError(f"HERMES_HARNESS_CACHE_SIZE: {error}") from error


@contextmanager
def _in_use(entry: Path) -> Iterator[None]:
    entry.parent.mkdir(parents=True, exist_ok=True)
    with ExitStack() as stack:
        while True:
            with suppress(FileExistsError):  # `exist_ok` looks a second time, and raises if it was evicted in between.
                entry.mkdir()
            with suppress(FileNotFoundError):  # It was evicted while we waited.
                stack.enter_context(backend().locked(entry, shared=True))
                break
        yield


def _build_once(entry: Path, build: Build) -> None:
    files = entry / "files"
    (entry / "builder").touch()
    with backend().locked(entry / "builder"):
        if (entry / "complete").exists():
            return
        remove_tree(files)
        files.mkdir()
        try:
            build(files)
            _mark_complete(entry)
        except BaseException:
            remove_tree(files)
            raise


def _mark_complete(entry: Path) -> None:
    size = sum(-(-path.lstat().st_size // 4096) * 4096 for path in (entry / "files").rglob("*"))
    (entry / "size").write_text(str(size))
    (entry / "size").replace(entry / "complete")


def _evict(entries: Path, limit: int) -> None:
    """Removes what killed builders left, and the least recently used entries until the rest fit."""
    complete = []
    for entry in entries.iterdir():
        try:
            complete.append(((entry / "complete").stat().st_mtime_ns, int((entry / "complete").read_text()), entry))
        except FileNotFoundError:
            _remove_if_idle(entry, even_if_complete=False)
    excess = sum(size for _, size, _ in complete) - limit
    for _, size, entry in sorted(complete):
        if excess > 0 and _remove_if_idle(entry, even_if_complete=True):
            excess -= size


def _remove_if_idle(entry: Path, *, even_if_complete: bool) -> bool:
    with suppress(BlockingIOError, FileNotFoundError), backend().locked(entry, wait=False):
        if even_if_complete or not (entry / "complete").exists():
            (entry / "complete").unlink(missing_ok=True)
            remove_tree(entry)
            return True
    return False
