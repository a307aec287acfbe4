"""Finds the other processes that have a file open."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import NamedTuple

_DELETED = " (deleted)"
_OUT_OF_SIGHT = (FileNotFoundError, ProcessLookupError, PermissionError)


class Holder(NamedTuple):
    pid: int
    deleted: bool
    """It holds a file that has since lost this name."""


def scan(paths: Collection[Path]) -> list[Holder]:
    """Takes resolved paths. Other users and containers are out of sight, so finding nobody proves nothing."""
    watched = {str(path) for path in paths}
    device = next(iter(paths)).parent.stat().st_dev
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit() and int(name) != os.getpid()]
    return sorted({holder for pid in pids for holder in _holdings(pid, watched, device)})


def _entries(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except _OUT_OF_SIGHT:
        return []


def _holdings(pid: int, watched: set[str], device: int) -> Iterator[Holder]:
    # Once a process's first thread has left, only the others show its files.
    threads = (_entries(f"{thread}/fd") for thread in _entries(f"/proc/{pid}/task"))
    links = next(filter(None, threads), [])
    for link in links:
        try:
            target = os.readlink(link)
            # A container may have a different file at the same path.
            if target.removesuffix(_DELETED) in watched and os.stat(link).st_dev == device:
                yield Holder(pid, target.endswith(_DELETED))
        except _OUT_OF_SIGHT:
            continue
