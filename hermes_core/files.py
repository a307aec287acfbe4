"""File operations that survive a crash, and that never take an error for "absent"."""

import errno
import io
import itertools
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, BinaryIO

from hermes_core import retries
from hermes_core.errors import Failure
from hermes_core.system import native, owners, processes, syncing

CHUNK_BYTES = 1 << 20
_CLOCK_SLACK_SECONDS = 2  # File systems keep time more coarsely than the clock.
_PARTIAL = re.compile(r"\..+\.hermes-core-(\d+)\.partial", re.DOTALL)
_NO_HARD_LINKS = (errno.EPERM, errno.ENOTSUP, errno.EINVAL, errno.ENOSYS)


def status(path: Path) -> os.stat_result | None:
    """Returns the status, or None only if nothing is there.

    `Path.exists` also says no when it merely could not look.
    """
    try:
        return retries.retry(path.stat)
    except OSError as error:
        if isinstance(error, FileNotFoundError | NotADirectoryError) or error.errno == errno.ELOOP:
            return None
        raise


def exists(path: Path) -> bool:
    return status(path) is not None


def is_dangling(path: Path) -> bool:
    """Whether it is a link to nothing, as when its disk is not mounted."""
    return not exists(path) and path.is_symlink()


def is_folder(path: Path) -> bool:
    found = status(path)
    return found is not None and stat.S_ISDIR(found.st_mode)


def size(path: Path) -> int:
    found = status(path)
    return found.st_size if found else 0


def names_in(folder: Path) -> list[str]:
    try:
        return sorted(retries.retry(lambda: os.listdir(folder)))
    except (FileNotFoundError, NotADirectoryError):
        return []


def walk(folder: Path, skip: Callable[[Path], bool] = lambda _: False) -> Iterator[Path]:
    """Yields every regular file below the folder, and every link to one. Links to folders are not entered."""
    for name in names_in(folder):
        path = folder / name
        found = None if skip(path) else status(path)
        if found and stat.S_ISREG(found.st_mode):
            yield path
        elif found and stat.S_ISDIR(found.st_mode) and not path.is_symlink():
            yield from walk(path, skip)


def open_to_read(path: Path) -> io.BufferedReader:
    return retries.retry(lambda: path.open("rb"))


def read(path: Path, limit: int = -1) -> bytes | None:
    """Returns the first `limit` bytes, or None if there is no such file."""
    try:
        with open_to_read(path) as file:
            return file.read(limit)
    except (FileNotFoundError, NotADirectoryError):
        return None


def create(path: Path) -> BinaryIO:
    """Opens an empty file that only its owner can read: most of a home is private."""
    flags = os.O_RDWR | os.O_CREAT | os.O_EXCL | native.binary
    try:
        file = os.fdopen(retries.retry(lambda: os.open(path, flags, 0o600)), "r+b")
    except FileExistsError:
        # After a power cut, a draft's name may be a second link to the file that it became.
        remove(path)
        return create(path)
    owners.hand_over(path)
    return file


def make_folder(path: Path, *, synced: bool = True) -> None:
    if not is_folder(path):
        make_folder(path.parent, synced=synced)
        path.mkdir(0o700, exist_ok=True)
        owners.hand_over(path)
        if synced:
            syncing.sync_folder(path.parent)


def numbered(path: Path, suffix: str = "") -> Iterator[Path]:
    """Yields the path, and then the same with -2, -3 and so on before the suffix."""
    yield path
    for number in itertools.count(2):
        yield path.with_name(f"{path.name.removesuffix(suffix)}-{number}{suffix}")


def unused(path: Path) -> Path:
    return next(each for each in numbered(path) if not os.path.lexists(each))


def rename(source: Path, target: Path) -> None:
    """Gives synced data its name, and syncs the name."""
    retries.retry(lambda: os.replace(source, target))
    try:
        syncing.sync_folder(target.parent)
    except OSError as error:
        raise OSError(error.errno, f"in place, but not synced ({error.strerror})", str(target)) from error


def rename_to_new(source: Path, target: Path) -> None:
    """Like `rename`, but raises FileExistsError in place of replacing what appeared meanwhile."""
    try:
        os.link(source, target)
    except OSError as error:
        if error.errno not in _NO_HARD_LINKS:
            raise
        # The file system has no hard links, as on a memory stick. An empty file reserves the name.
        target.touch(0o600, exist_ok=False)
        rename(source, target)
        return
    remove(source)
    syncing.sync_folder(target.parent)


def remove(path: Path) -> None:
    retries.retry(lambda: path.unlink(missing_ok=True))


def sync_tree(folder: Path, since: float = 0) -> None:
    """Syncs a folder's files and folders. With `since`, it syncs only those that have changed after that time."""

    def is_new(found: os.stat_result) -> bool:
        return max(found.st_ctime, found.st_mtime) >= since - _CLOCK_SLACK_SECONDS

    for path in (folder / name for name in names_in(folder)):
        found = None if path.is_symlink() else status(path)
        if found and stat.S_ISDIR(found.st_mode):
            sync_tree(path, since)
        elif found and stat.S_ISREG(found.st_mode) and is_new(found):
            syncing.sync_file(path)
    if not since or is_new(folder.stat()):
        syncing.sync_folder(folder)


def is_partial(name: str) -> bool:
    return _PARTIAL.match(name) is not None


@contextmanager
def partial(target: Path) -> Iterator[Path]:
    """Gives a temporary name beside the target, on the same file system. It clears what killed commands left there."""
    for name in names_in(target.parent):
        if (match := _PARTIAL.match(name)) and not processes.exists(int(match[1])):
            _discard(target.parent / name)
    path = target.with_name(f".{target.name[:50]}.hermes-core-{os.getpid()}.partial")
    _discard(path)
    try:
        yield path
    finally:
        _discard(path)


@contextmanager
def removing(folder: Path) -> Iterator[Path]:
    """Removes a folder by renaming it first, so that a crash cannot leave half of it. After an error, it stays."""
    with partial(folder) as doomed:
        retries.retry(lambda: os.replace(folder, doomed))
        try:
            syncing.sync_folder(folder.parent)
        except OSError:
            retries.retry(lambda: os.replace(doomed, folder))
            raise
        yield doomed


@contextmanager
def saving(path: Path, mode: int = 0o600) -> Iterator[BinaryIO]:
    """Replaces the file with what the block writes, or leaves it as it was. Its mode, owner and links are kept."""
    path = path.resolve()
    old = status(path)
    if old and not stat.S_ISREG(old.st_mode):
        raise Failure(f"{path} is not a regular file")
    with partial(path) as draft:
        with create(draft) as file:
            yield file
            file.flush()
            inherit(draft, old, mode)
            syncing.sync_open_file(file.fileno())
        if old and old.st_nlink > 1:
            _overwrite_linked(path, draft)
        else:
            rename(draft, path)


def save(path: Path, data: bytes) -> None:
    with saving(path) as file:
        file.write(data)


def inherit(draft: Path, old: os.stat_result | None, mode: int = 0o600) -> None:
    """Gives a draft the owner and mode of the file that it will replace."""
    if old:
        native.keep_owner(draft, old)
    os.chmod(draft, stat.S_IMODE(old.st_mode) if old else mode)


def copy_verified(source: BinaryIO, target: Path) -> None:
    """Copies into a new file, and reads the copy back. The caller syncs it."""
    import zlib

    written = 0
    with create(target) as copy:
        source.seek(0)
        while chunk := source.read(CHUNK_BYTES):
            copy.write(chunk)
            written = zlib.crc32(chunk, written)
        copy.seek(0)
        found = 0
        while chunk := copy.read(CHUNK_BYTES):
            found = zlib.crc32(chunk, found)
    if found != written:
        raise Failure(f"{target} does not read back as it was written")


def same_content(first: Path, second: Path) -> bool:
    if not exists(second) or size(first) != size(second):
        return False
    with open_to_read(first) as one, open_to_read(second) as other:
        return all(chunk == other.read(len(chunk)) for chunk in chunks(one))


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: file.read(CHUNK_BYTES), b"")


def _overwrite_linked(path: Path, draft: Path) -> None:
    """Overwrites a file in place, with a spare beside it, since a rename would part it from its other hard links."""
    spare = path.with_name(f"{path.name}.saving")
    with retries.retry(lambda: path.open("r+b")) as file:
        rename(draft, spare)
        try:
            with open_to_read(spare) as source:
                shutil.copyfileobj(source, file)
            file.truncate()
            syncing.sync_open_file(file.fileno())
        except OSError as error:
            raise Failure(f"{path} is half written ({error.strerror}); its new content is in {spare}") from error
    remove(spare)


def _discard(path: Path) -> None:
    # A leftover does no harm, and the next command clears it.
    with suppress(OSError):
        if is_folder(path):
            native.remove_tree(path)
        elif exists(path):
            remove(path)
