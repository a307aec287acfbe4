"""Gives a folder's entries one order on every machine, so that a seed or a plan affects the same file everywhere.

ext4 lists by a hash whose seed differs from disk to disk, and tmpfs by age.
"""

import struct
import zlib

from harness.backends.events import Call
from harness.backends.linux import kernel

_ENTRY = struct.Struct("=8s8sH")  # The inode, the next entry's position and this one's size. A type and a name follow.


def put_in_order(call: Call) -> None:
    """Rewrites what a `getdents64` has returned."""
    size = call.result or 0
    if size <= 0:
        return
    listing = kernel.read_memory(call.thread, call.arguments[1], size)
    entries, start = [], 0
    while start < size:
        end = start + _ENTRY.unpack_from(listing, start)[2]
        entries.append(listing[start:end])
        start = end
    # Positions stay where they were, so that the last one still leads to the rest of the folder.
    moved = zip(sorted(entries, key=_rank), entries, strict=True)
    kernel.write_memory(call.thread, call.arguments[1], b"".join(new[:8] + old[8:16] + new[16:] for new, old in moved))


def _rank(entry: bytes) -> tuple[bool, int, bytes]:
    """Orders entries by a hash. Sorting by name would hide the fault of a program that assumes a sorted listing."""
    name = entry[_ENTRY.size + 1 :].partition(b"\0")[0]
    return name not in (b".", b".."), zlib.crc32(name), name
