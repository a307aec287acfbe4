"""What root makes in another user's home must belong to that user, or their own commands could not change it."""

import os
from pathlib import Path

from hermes_core.system import native

_served: int | None = None


def serve(home: Path) -> None:
    global _served
    _served = native.other_owner(home)


def hand_over(path: Path) -> None:
    """Gives something of root's to the home's owner, if it lies in a folder of theirs."""
    if _served is not None and (folder := path.parent.stat()).st_uid == _served:
        native.give(path, folder)


def hand_over_tree(folder: Path) -> None:
    """Does the same for a whole tree, such as one that git or uv has written."""
    if _served is not None and folder.exists():
        hand_over(folder)
        for parent, folders, names in os.walk(folder):
            for name in folders + names:
                hand_over(Path(parent, name))
