"""Copies that a program makes of its home. A pack says where they are, and how to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.registry import Registry
from harness.state.survey import Item, Survey
from harness.world.model import World


@dataclass
class Backup:
    """What a copy holds, by path relative to the home that it would be put back in."""

    name: str
    home: Path
    items: dict[str, Item] = field(default_factory=dict)
    folders: frozenset[str] = frozenset()
    """These are the folders that it lists in their own right."""

    def item_for(self, path: Path) -> Item | None:
        return self.items.get(path.relative_to(self.home).as_posix()) if path.is_relative_to(self.home) else None


@dataclass(frozen=True, order=True)
class KeptCopy:
    """A finished backup that the program keeps in a home. Its id is its folder's name."""

    folder: Path
    label: str
    taken: str
    """Sorts by time."""


class BackupKind:
    def kept_in(self, home: Path) -> list[KeptCopy]:
        return []

    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        """The one that a command's values name. None if there is no such copy, or it cannot be read."""
        raise NotImplementedError


BACKUP_KINDS = Registry[BackupKind]("backups")


def kept_copies(home: Path) -> list[KeptCopy]:
    """Oldest first."""
    return sorted(copy for kind in BACKUP_KINDS.values() for copy in kind.kept_in(home))
