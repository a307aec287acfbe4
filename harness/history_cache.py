"""Keeps histories in a folder of the cache until someone wants them. Those older than a week are removed."""

import base64
import os
import shutil
import tempfile
import time
import zlib
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

from harness.cache import cache_root
from harness.verdicts import CaseResult

_KEPT_SECONDS = 7 * 86400


@cache
def _cleared(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for entry in os.scandir(folder):
        with suppress(OSError):
            if entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                os.unlink(entry)
    return folder


def store_history(history: BinaryIO) -> str | None:
    """Stores a history and returns its path, or None if there is no room, which must not cost a case its verdict."""
    with suppress(OSError):
        descriptor, path = tempfile.mkstemp(".jsonl", "", _cleared(cache_root() / "histories"))
        with open(descriptor, "wb") as copy:
            shutil.copyfileobj(history, copy)
        return path
    return None


def pack_result(result: CaseResult) -> dict[str, Any]:
    """Returns the result as JSON for another machine, with its history inside."""
    packed = asdict(result)
    if result.history:
        packed["history"] = base64.b64encode(zlib.compress(Path(result.history).read_bytes(), 1)).decode()
        os.unlink(result.history)
    return packed


def unpack_result(packed: dict[str, Any]) -> CaseResult:
    result = CaseResult.from_json(packed)
    result.history = result.history and store_history(BytesIO(zlib.decompress(base64.b64decode(result.history))))
    return result
