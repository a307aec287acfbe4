"""Finds the other processes that have a file open."""

from collections.abc import Collection
from pathlib import Path

from hermes_core.system import native
from hermes_core.system.base import Holder


def scan(paths: Collection[Path]) -> list[Holder]:
    """Takes resolved paths. Other users and containers are out of sight, so finding nobody proves nothing."""
    return sorted(native.holders(paths))
