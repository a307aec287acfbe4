"""An archive silently leaves out whatever has one of a few names, wherever it lies, and takes all the rest."""

from hermes_core.backups import contents
from scenarios.mutants._patching import replace

_NAMES = {"venv", ".git", "node_modules", "processes.json", "hermes-agent", "state-snapshots", "backups"}


def apply() -> None:
    replace(contents, "why_not_archived", lambda name, path: "by name" if path.name in _NAMES else None)
    replace(contents, "announce", lambda left_out, home: None)
