"""Recognises SQLite's file locks from outside the process."""

from harness.backends.events import Lock

_RESERVED_BYTE, _WAL_WRITE_LOCK = 0x40000001, 120


def begins_a_transaction(path: str, lock: Lock) -> bool:
    return lock.kind == "exclusive" and lock.start == (_WAL_WRITE_LOCK if path.endswith("-shm") else _RESERVED_BYTE)
