"""The Windows rules for a file that others hold, as pure functions. Each returns Windows's error code, or 0."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Flag

NOT_FOUND, ACCESS_DENIED, SHARING_VIOLATION, LOCK_VIOLATION, NOT_EMPTY, FILE_IS_MAPPED = 2, 5, 32, 33, 145, 1224


class Access(Flag):
    NONE = 0
    READ = 1
    WRITE = 2
    DELETE = 4

    @classmethod
    def parse(cls, text: str) -> "Access":
        """Reads `none`, `read` or `read+write`."""
        access = cls.NONE
        for word in text.upper().split("+"):
            if word.strip() not in cls.__members__:
                raise ValueError(f"{text!r} is not none, or read, write and delete joined by +")
            access |= cls[word.strip()]
        return access


READ_WRITE = Access.READ | Access.WRITE
EVERYTHING = READ_WRITE | Access.DELETE


@dataclass(frozen=True)
class RangeLock:
    start: int
    length: int
    exclusive: bool

    def overlaps(self, start: int, length: int) -> bool:
        return max(start, self.start) < min(start + length, self.start + self.length)


@dataclass(frozen=True, eq=False)
class Handle:
    access: Access
    share: Access = READ_WRITE
    """The C runtime and SQLite both use this share mode, so an open on Linux is taken to have it."""
    mapped: bool = False
    lock: RangeLock | None = None


def mapping_left_by(*, writable: bool) -> Handle:
    """Returns the handle that stands for a mapping.

    It keeps the closed handle's right to write, and shares everything.
    """
    return Handle(Access.WRITE if writable else Access.NONE, EVERYTHING, mapped=True)


def open_file(holders: Sequence[Handle], new: Handle, *, truncating: bool = False) -> int:
    contending = [holder for holder in holders if holder.access and new.access]
    if any(new.access not in holder.share for holder in contending):
        return SHARING_VIOLATION
    # No source says which error wins when the mapping and our own share mode both refuse. This is Wine's order.
    if truncating and shrink(holders):
        return FILE_IS_MAPPED
    return SHARING_VIOLATION if any(holder.access not in new.share for holder in contending) else 0


def shrink(holders: Iterable[Handle]) -> int:
    return FILE_IS_MAPPED if any(holder.mapped for holder in holders) else 0


def delete_or_rename(holders: Sequence[Handle]) -> int:
    return open_file(holders, Handle(Access.DELETE, EVERYTHING))


def replace(holders_of_destination: Sequence[Handle]) -> int:
    return ACCESS_DENIED if holders_of_destination else 0


def rename_folder(holders_below: Sequence[Handle]) -> int:
    return ACCESS_DENIED if holders_below else 0


def transfer(holders: Iterable[Handle], through: Handle | None, start: int, length: int, *, writing: bool) -> int:
    """Checks a read or a write. An exclusive range refuses other handles, and a shared one refuses every write."""
    for holder in holders:
        lock = holder.lock
        if lock and lock.overlaps(start, length) and (holder is not through if lock.exclusive else writing):
            return LOCK_VIOLATION
    return 0


def lock_range(holders: Iterable[Handle], wanted: RangeLock) -> int:
    for holder in holders:
        lock = holder.lock
        if lock and lock.overlaps(wanted.start, wanted.length) and (lock.exclusive or wanted.exclusive):
            return LOCK_VIOLATION
    return 0
