"""Hermes's pid, lock and state files. The lock says whether a gateway runs; the pid only says which process it is."""

import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.system import locks, processes

PROGRAM = "hermes-core"
# Hermes deletes its pid and lock files when their owner's command is not `hermes`, so a second lock is ours alone.
_LOCKS = ("gateway/gateway.lock", "gateway.lock")
_LOCK_SECONDS = 0.5  # Long enough to outlast another command's look at the lock.


class Gateway(NamedTuple):
    pid: int | None
    """It is None if the process cannot be seen from here, as in another container."""
    ours: bool = False


def find(home: Home) -> Gateway | None:
    held = [name for name in _LOCKS if locks.is_held(home.path / name)]
    if not held:
        return None
    for name in (*held, "gateway.pid"):
        record = read(home, name)
        pid, started = record.get("pid"), record.get("start_time")
        # In another process table the same number is some other process, which the start time gives away.
        if isinstance(pid, int) and started is not None and processes.start_time(pid) == started:
            return Gateway(pid, record.get("program") == PROGRAM)
    return Gateway(None)


def read(home: Home, name: str) -> dict[str, Any]:
    try:
        return documents.read_json(home.path / name) or {}
    except Failure:
        return {}  # Its owner is writing it.


@contextmanager
def registered(home: Home) -> Iterator[None]:
    """Makes this process the home's one gateway."""
    files.make_folder(home.path / "gateway")
    with ExitStack() as stack:
        for name in _LOCKS:
            try:
                lock = stack.enter_context(locks.holding(home.path / name, seconds=_LOCK_SECONDS))
            except locks.Taken:
                raise Failure(f"A gateway is already running ({home.label})") from None
            stack.callback(_remove, home.path / name)
            os.ftruncate(lock, 0)
            os.write(lock, json.dumps(_identity()).encode())
        stack.callback(_remove, home.path / "gateway.pid")
        documents.save_json(home.path / "gateway.pid", _identity())
        yield


def save_state(home: Home, state: str, exit_reason: str | None = None) -> None:
    status: dict[str, Any] = {
        "gateway_state": state,
        "exit_reason": exit_reason,
        "restart_requested": False,
        "active_agents": 0,
        "platforms": {},
        "updated_at": time.strftime("%Y-%m-%dT%H:%M:%S+00:00", time.gmtime()),
    }
    documents.save_json(home.path / "gateway_state.json", _identity() | status)


def _identity() -> dict[str, Any]:
    pid = os.getpid()
    started = processes.start_time(pid)
    return {"pid": pid, "kind": "hermes-gateway", "argv": sys.argv, "start_time": started, "program": PROGRAM}


def _remove(path: Path) -> None:
    with suppress(OSError):  # Without the lock behind it, the file misleads nobody.
        files.remove(path)
