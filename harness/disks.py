"""The names of the disk models."""

from collections.abc import Sequence
from typing import Literal, get_args

Disk = Literal["ext4", "xfs", "btrfs", "posix"]
DISKS: tuple[Disk, ...] = get_args(Disk)
FILE_SYSTEMS = DISKS[:-1]
"""The models of real file systems."""


def describe_file_systems(file_systems: Sequence[str]) -> str:
    if not file_systems:
        return "only POSIX allows it"
    *others, last = file_systems
    names = f"{', '.join(others)} and {last}" if others else last
    return f"{names} can reach it"
