"""A case's folder, which is removed afterwards, or by the next run if this one was killed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

from harness.backends import backend
from harness.backends.layout import remove_tree
from harness.errors import CannotJudge

_PREFIX = "hermes-harness-case-"


@contextmanager
def scratch_folder() -> Iterator[Path]:
    _clear_stale(tempfile.gettempdir())
    with ExitStack() as stack:
        try:
            folder = _new_locked_folder(stack)
        except OSError as error:
            raise CannotJudge(f"cannot make a scratch folder in {tempfile.gettempdir()}: {error.strerror}") from error
        stack.callback(remove_tree, folder)
        yield folder


def _new_locked_folder(stack: ExitStack) -> Path:
    # Until it is locked, another run can take the folder for a stale one.
    while True:
        folder = Path(tempfile.mkdtemp(prefix=_PREFIX)).resolve()
        with suppress(FileNotFoundError):
            stack.enter_context(backend().locked(folder))
            return folder


@cache
def _clear_stale(parent: str) -> None:
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError), backend().locked(folder, wait=False):
            if not folder.is_symlink() and folder.stat().st_uid == getattr(os, "getuid", int)():
                remove_tree(folder)
