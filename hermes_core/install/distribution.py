"""Whether an installed package has all that its `RECORD` lists."""

import base64
import csv
import hashlib
from pathlib import Path

from hermes_core import files


def is_whole(folder: Path) -> bool:
    """Whether the package with this `.dist-info` is whole. A read error is raised, since unreadable is not damaged."""
    try:
        rows = list(csv.reader((files.read(folder / "RECORD") or b"").decode().splitlines()))
        digests = {name: digest for name, digest, _ in filter(None, rows)}
        return f"{folder.name}/RECORD" in digests and all(
            _has_digest(folder.parent / name, digest) for name, digest in digests.items() if digest
        )
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, ValueError, csv.Error):
        return False


def _has_digest(path: Path, recorded: str) -> bool:
    algorithm, _, wanted = recorded.partition("=")
    with files.open_to_read(path) as file:
        found = hashlib.file_digest(file, algorithm).digest()
    return base64.urlsafe_b64encode(found).decode().rstrip("=") == wanted
