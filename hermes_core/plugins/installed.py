"""The plugins in a home, and the records of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hermes_core import config, documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.plugins import sources
from hermes_core.system import locks, syncing

_LOCK_SECONDS = 60


def folder(home: Home) -> Path:
    return home.path / "plugins"


def names(home: Home) -> list[str]:
    candidates = filter(sources.NAME.fullmatch, files.names_in(folder(home)))
    return [name for name in candidates if name != "__pycache__" and files.is_folder(folder(home) / name)]


def require(home: Home, name: str) -> Path:
    if name not in names(home):
        raise Failure(f"Plugin '{name}' is not installed. Run `{home.command('plugins', 'list')}`.")
    return folder(home) / name


@contextmanager
def locked(home: Home) -> Iterator[None]:
    files.make_folder(folder(home))
    with locks.taking_turns(folder(home) / ".install.lock", seconds=_LOCK_SECONDS):
        yield


def manifest(plugin: Path) -> dict[str, Any]:
    return documents.read_yaml(plugin / "plugin.yaml") or {}


def origins(home: Home) -> dict[str, Any]:
    return documents.read_json(folder(home) / ".install-metadata.json") or {}


def record_origin(home: Home, name: str, origin: dict[str, Any] | None) -> None:
    others = {key: value for key, value in origins(home).items() if key != name}
    documents.save_json(folder(home) / ".install-metadata.json", others | ({name: origin} if origin else {}))


def enable(home: Home, name: str) -> None:
    with config.editing(home) as settings:
        unlist(settings, "plugins.disabled", name)
        if name not in config.get_list(settings, "plugins.enabled"):
            config.list_to_edit(settings, "plugins.enabled").append(name)


def unlist(settings: config.Settings, key: str, name: str) -> None:
    while name in config.get_list(settings, key):
        config.list_to_edit(settings, key).remove(name)


def retire(home: Home, name: str) -> Path:
    """Moves a plugin out of use. Its folder may hold the user's edits or data, so it is kept."""
    attic = folder(home) / ".removed"
    files.make_folder(attic)
    taken = set(files.names_in(attic))
    kept = next(attic / f"{name}.{n}" for n in range(1, len(taken) + 2) if f"{name}.{n}" not in taken)
    files.rename(folder(home) / name, kept)
    syncing.sync_folder(folder(home))
    return kept
