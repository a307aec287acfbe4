"""Whether an installed package has all that its `RECORD` lists."""

import base64
import csv
import hashlib
from pathlib import Path


def is_whole(folder: Path) -> bool:
    """`folder` is its `.dist-info`. One that cannot be read counts as damaged, which costs only an install."""
    try:
        rows = list(csv.reader((folder / "RECORD").read_text(encoding="utf-8").splitlines()))
        digests = {name: digest for name, digest, _ in filter(None, rows)}
        return f"{folder.name}/RECORD" in digests and all(
            _has_digest(folder.parent / name, digest) for name, digest in digests.items() if digest
        )
    except (OSError, ValueError, csv.Error):
        return False


def _has_digest(path: Path, recorded: str) -> bool:
    algorithm, _, wanted = recorded.partition("=")
    with path.open("rb") as file:
        found = hashlib.file_digest(file, algorithm).digest()
    return base64.urlsafe_b64encode(found).decode().rstrip("=") == wanted
