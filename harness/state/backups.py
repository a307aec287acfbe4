"""Copies that a program makes of its home. A pack says where they are, and how to read them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from harness.registry import Registry
from harness.state.survey import Item, Survey
from harness.world.model import World


@dataclass
class Backup:
    """The files of one backup, keyed by their path relative to the home that they would be restored to."""

    name: str
    home: Path
    items: dict[str, Item] = field(default_factory=dict)
    folders: frozenset[str] = frozenset()
    """These folders have an entry of their own in the backup."""

    def item_for(self, path: Path) -> Item | None:
        return self.items.get(path.relative_to(self.home).as_posix()) if path.is_relative_to(self.home) else None


@dataclass(frozen=True, order=True)
class KeptCopy:
    """A finished backup that the program keeps in a home. Its id is its folder's name."""

    folder: Path
    label: str
    taken: str
    """When it was taken, as text that sorts by time."""


class BackupKind:
    def kept_in(self, home: Path) -> list[KeptCopy]:
        return []

    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        """Reads the backup that a command's values name. Returns None if it is missing or unreadable."""
        raise NotImplementedError


BACKUP_KINDS = Registry[BackupKind]("backups")


def kept_copies(home: Path) -> list[KeptCopy]:
    """Returns the backups that are kept in the home, oldest first."""
    return sorted(copy for kind in BACKUP_KINDS.values() for copy in kind.kept_in(home))
