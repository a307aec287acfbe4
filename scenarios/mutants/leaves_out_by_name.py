"""An archive silently leaves out linked folders and whatever has one of a few names, and takes all the rest."""

from pathlib import Path

from hermes_core.backups import contents
from scenarios.mutants._patching import replace

_NAMES = {"venv", ".git", "node_modules", "processes.json", "hermes-agent", "state-snapshots", "backups"}


def why_not(name: str, path: Path) -> str | None:
    return "by name" if path.name in _NAMES or (path.is_symlink() and path.is_dir()) else None


def apply() -> None:
    replace(contents, "why_not_archived", why_not)
    replace(contents, "announce", lambda left_out, home: None)
