"""Reads Hermes's snapshots and archives."""

import errno
import json
import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from hashlib import file_digest
from pathlib import Path
from typing import cast

from packaging.version import Version

from harness.stores.backups import Backup, BackupKind, KeptCopy
from harness.stores.images import MAGIC, Images
from harness.stores.survey import Item, Survey
from harness.world.model import World

FOLDER = "state-snapshots"
_STATE_SINCE = {
    "0": "state.db config.yaml .env auth.json cron/jobs.json channel_directory.json pairing platforms/pairing"
    " feishu_comment_pairing.json",
    "0.17": "channel_aliases.json",
    "0.18": "projects.db response_store.db memory_store.db verification_evidence.db kanban.db kanban/boards",
    "0.19": "cron/executions.db gateway/discord_message_recovery.db",
}
"""What a snapshot is for, by the release that added it."""
_NOT_ARCHIVED = {FOLDER, "backups", "checkpoints", ".git", "node_modules", "venv", ".venv", "site-packages", ".cache"}
_OF_PROCESSES = {"gateway_state.json", "gateway.pid", "gateway.lock", "cron.pid", "processes.json"}
_ID = re.compile(r"\d{8}-\d{6}(?:-(.*?))??(?:-\d+)?")


def list_snapshots(home: Path) -> list[str]:
    """The ids of the finished ones, oldest first."""
    manifests = (home / FOLDER).glob("*/manifest.json")
    return sorted(path.parent.name for path in manifests if not path.parent.name.startswith("."))


def find_snapshot(home: Path, snapshot_id: str) -> Path | None:
    return home / FOLDER / snapshot_id if snapshot_id in list_snapshots(home) else None


def read_snapshot(folder: Path, survey: Survey) -> Backup:
    paths = (path for path in survey.walk(folder, lambda _: False) if path != folder / "manifest.json")
    items = ((path.relative_to(folder).as_posix(), survey.item(path, follow=True)) for path in paths)
    return Backup(
        folder.name, folder.parents[1], {name: item for name, item in items if item and item.kind != "folder"}
    )


def what_manifest_has_wrong(folder: Path, backup: Backup) -> str:
    """A restore goes by the manifest, so a file that it leaves out is as good as lost."""
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        listed = dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return "its manifest cannot be read"
    sizes = {name: (folder / name).stat().st_size for name in backup.items}
    for name in sorted(listed.keys() | sizes.keys()):
        if listed.get(name) != sizes.get(name):
            return f"its manifest is wrong about {name}"
    truth = {"id": folder.name, "file_count": len(sizes), "total_size": sum(sizes.values())}
    return next(
        (f"its manifest has the wrong {key}" for key in truth if manifest.get(key, truth[key]) != truth[key]), ""
    )


def read_archive(path: Path, world: World, home: Path, images: Images) -> Backup | None:
    """None if it is no readable ZIP file. One made from a profile may hold that profile alone, or the whole root."""
    items = {}
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (name for name in archive.namelist() if not name.endswith("/")):
                with archive.open(name) as member:
                    items[name] = _read_member(cast(zipfile.ZipExtFile, member), images)
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        return None
    inside = f"{home.relative_to(world.root).as_posix()}/"
    return Backup(path.name, world.root if any(name.startswith(inside) for name in items) else home, items)


def _read_member(member: zipfile.ZipExtFile, images: Images) -> Item:
    if not member.peek(len(MAGIC)).startswith(MAGIC):
        return Item("file", digest=file_digest(member, "sha256").hexdigest())
    image, copy = images.blank()
    with copy.open("wb") as file:
        shutil.copyfileobj(member, file)
    return Item("database", image=image)


def is_in_a_snapshot(name: str, release: str | None) -> bool:
    lists = (names for since, names in _STATE_SINCE.items() if not release or Version(release) >= Version(since))
    return any(name == each or name.startswith(f"{each}/") for names in lists for each in names.split())


def is_in_an_archive(name: str) -> bool:
    return _NOT_ARCHIVED.isdisjoint(name.split("/")) and not name.endswith((".pyc", ".pyo"))


def _restorable(backup: Backup) -> Backup:
    """Files about the processes of that time are never put back."""
    items = {name: item for name, item in backup.items.items() if name.rpartition("/")[2] not in _OF_PROCESSES}
    return replace(backup, items=items)


class Snapshots(BackupKind):
    def kept_in(self, home: Path) -> list[KeptCopy]:
        labels = {name: _ID.fullmatch(name) for name in list_snapshots(home)}
        return [KeptCopy(home / FOLDER / name, (id and id[1]) or "", name[:15]) for name, id in labels.items()]

    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        folder = find_snapshot(home, values["id"])
        return _restorable(read_snapshot(folder, survey)) if folder else None


class Archives(BackupKind):
    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        backup = read_archive(world.path_of(values["file"]), world, home, survey.images)
        return backup and _restorable(backup)
