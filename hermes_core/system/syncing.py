"""Makes data and names survive a power cut. A failed sync is never repeated: its data may already be gone."""

import os
from pathlib import Path

from hermes_core import retries
from hermes_core.system import native


def sync_open_file(descriptor: int) -> None:
    native.flush(descriptor)


def sync_file(path: Path) -> None:
    """Syncs a file. Never use it on a database that this process has open, since closing would drop all our locks."""
    descriptor = retries.retry(lambda: native.open_to_flush(path))
    if descriptor is None:
        return
    try:
        native.flush(descriptor)
    finally:
        os.close(descriptor)


def sync_folder(path: Path) -> None:
    sync_file(path)
