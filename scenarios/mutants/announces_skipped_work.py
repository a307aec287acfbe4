"""Each step that changes something does nothing, and the line that follows it is printed all the same."""

from contextlib import nullcontext
from pathlib import Path

from hermes_core import config
from hermes_core.backups import archives, retention
from hermes_core.backups.snapshots import Snapshot
from hermes_core.database import replacing, wal
from hermes_core.gateway import control
from hermes_core.home import Home
from hermes_core.install import checkout, environment
from hermes_core.plugins import installed, installer, providers
from hermes_core.plugins.sources import Source
from scenarios.mutants._patching import replace


def nothing(*arguments: object, **options: object) -> None:
    pass


def prune(home: Home, fresh: Snapshot, *, spare: Snapshot | None = None) -> None:
    for snapshot in retention.expired(home, fresh):
        retention.announce(home, snapshot)


def make_empty_folder(home: Home, source: Source, **options: bool) -> str:
    name = source.catalog_name or source.fallback_name
    (installed.folder(home) / name).mkdir(exist_ok=True)
    return name


def apply() -> None:
    replace(wal, "merge_and_truncate", nothing)
    replace(replacing, "replace", nothing)
    replace(replacing, "set_aside", lambda claim: Path(f"{claim.path}.damaged"))
    replace(archives, "write", lambda home, target, *, replace: target)
    replace(retention, "prune", prune)
    replace(checkout, "pull", nothing)
    replace(environment, "install", nothing)
    replace(control, "stop", nothing)
    replace(config, "editing", lambda home: nullcontext(config.load(home)))
    replace(installer, "install", make_empty_folder)
    replace(providers, "is_provider", Path.exists)
    replace(installed, "retire", lambda home, name: installed.folder(home) / ".removed" / name)
