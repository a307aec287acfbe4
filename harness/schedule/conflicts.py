"""Tells which calls of two threads conflict, so that swapping them could change the result. In doubt, they conflict."""

import os
from collections.abc import Iterable, Iterator, Set

from harness.backends.events import Call
from harness.schedule.orders import Use

_LOOKS = ("read", "stat", "sync", "inquire")
_CHANGES_NAMES = ("rename", "link", "symlink", "unlink", "mkdir", "rmdir", "mknod")
_CONFLICTS = {"reads": ("writes", "adds"), "writes": ("reads", "writes", "adds"), "adds": ("reads", "writes")}


def uses_of(call: Call, paths: list[str], locked: Set[str]) -> frozenset[Use]:
    """Returns what the call reads and writes. `paths` are relative to the home, and `locked` are those ever locked."""
    return frozenset(use for path in paths for use in _uses(call, path, locked))


def _uses(call: Call, path: str, locked: Set[str]) -> Iterator[Use]:
    folder = parent = path.rpartition("/")[0]
    while folder:
        yield Use(folder, "reads")
        folder = folder.rpartition("/")[0]
    creates = call.op == "open" and call.flags & os.O_CREAT and not os.path.lexists(call.path)
    if call.op == "lock" or (call.op == "close" and path in locked):
        yield Use(f"locks/{path}\0", "writes")
    elif call.op == "list":
        yield from (Use(f"{path}/", "reads"), Use(path, "reads"))
    elif creates or call.op in _CHANGES_NAMES:
        yield from (Use(path, "writes"), Use(f"{parent}/", "adds"))
    elif call.op == "open":
        yield Use(path, "writes" if call.flags & os.O_TRUNC else "reads")
    elif call.op == "map":
        yield Use(path, "writes" if call.file().flags() & os.O_ACCMODE else "reads")
    elif call.op == "copy":
        yield Use(path, "writes" if call.path.endswith(f"/{path}") else "reads")
    elif call.op != "close":
        # Whether an access is a store shows only once it has been made.
        yield Use(path, "reads" if call.op in _LOOKS else "writes")


def conflicts_with(uses: Iterable[Use], others: Set[Use]) -> bool:
    return any(Use(use.what, how) in others for use in uses for how in _CONFLICTS[use.how])
