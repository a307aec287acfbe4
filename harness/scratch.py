"""A case's folder, which is removed afterwards, or by the next run if this one was killed."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.backends import backend
from harness.errors import CannotJudge

_PREFIX = "hermes-harness-case-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _clear_stale(tempfile.gettempdir())
    try:
        folder, lock = _new_locked_folder()
    except OSError as error:
        raise CannotJudge(f"cannot make a scratch folder in {tempfile.gettempdir()}: {error.strerror}") from error
    try:
        yield folder
    finally:
        _remove(folder)
        os.close(lock)


def _new_locked_folder() -> tuple[Path, int]:
    # Until it is locked, another run can take the folder for a stale one.
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with suppress(FileNotFoundError):
            lock = os.open(folder, os.O_RDONLY)
            backend().lock(lock)
            if folder.exists():
                return folder, lock
            os.close(lock)


@cache
def _clear_stale(parent: str) -> None:
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError):
            lock = os.open(folder, os.O_RDONLY | os.O_NOFOLLOW)
            try:
                backend().lock(lock, wait=False)
                if os.fstat(lock).st_uid == os.getuid():
                    _remove(folder)
            finally:
                os.close(lock)


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # A target can leave folders that their owner may not enter.
        for parent, names, _ in os.walk(folder):
            for path in (Path(parent, name) for name in names):
                if not path.is_symlink():
                    path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)
