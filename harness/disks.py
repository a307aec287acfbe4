"""The names of the disk models."""

from collections.abc import Sequence
from typing import Literal, get_args

Disk = Literal["ext4", "posix"]
DISKS: tuple[Disk, ...] = get_args(Disk)


def reach_in_words(file_systems: Sequence[str]) -> str:
    return f"{' and '.join(file_systems)} can reach it" if file_systems else "only POSIX allows it"
