"""The choice in `active_profile`. It follows a renamed profile, wherever the rename was cut short."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from hermes_core import files

CHOICE = "active_profile"
RENAME = ".unfinished-rename"


def read(root: Path) -> str:
    """Returns the chosen profile's name, or an empty string."""
    name = _text(root / CHOICE)
    old, _, new = _text(root / RENAME).partition("\n") if name else ("", "", "")
    has_moved = new and name == old and not files.exists(root / "profiles" / old)
    return new if has_moved else name


def save(root: Path, name: str) -> None:
    files.save(root / CHOICE, f"{name}\n".encode())


@contextmanager
def following(root: Path, old: str, new: str) -> Iterator[None]:
    """Keeps the choice with a profile that the block renames. The two cannot change at once, so a note joins them."""
    try:
        if read(root) == old:
            files.save(root / RENAME, f"{old}\n{new}\n".encode())
        yield
    finally:  # The folder has its new name even if the sync failed.
        finish_rename(root)


def finish_rename(root: Path) -> None:
    """Completes a rename that was cut short. Call it holding `edits.locked`."""
    if files.exists(root / RENAME):
        if (name := read(root)) != _text(root / CHOICE):
            save(root, name)
        files.remove(root / RENAME)


def _text(path: Path) -> str:
    return (files.read(path) or b"").decode("utf-8-sig", "replace").strip().lower()
