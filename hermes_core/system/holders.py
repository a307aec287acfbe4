"""Finds the other processes that have a file open."""

from collections.abc import Collection
from pathlib import Path

from hermes_core.system import native
from hermes_core.system.base import Holder


def scan(paths: Collection[Path]) -> list[Holder]:
    """Returns the holders of these resolved paths.

    Other users and containers are unseen, so an empty list proves nothing.
    """
    return sorted(native.holders(paths))
