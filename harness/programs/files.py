"""Writes small trees of text files."""

import os
from collections.abc import Mapping
from pathlib import Path

_LONG_AGO = 1_700_000_000

Files = dict[str, str]
"""Text by relative path."""


def write_files(folder: Path, files: Mapping[str, str], *, mode: int | None = None) -> None:
    for name, text in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)  # In a user's source tree it could be a link to somewhere else.
        path.write_bytes(text.encode())
        if mode is not None:
            path.chmod(mode)


def backdate(path: Path) -> None:
    """Python keeps stale bytecode if an update, within the same second, brings a source file of the same size."""
    os.utime(path, (_LONG_AGO, _LONG_AGO), follow_symlinks=os.utime not in os.supports_follow_symlinks)


def under(folder: str, files: Files) -> Files:
    return {f"{folder}/{name}": text for name, text in files.items()}
