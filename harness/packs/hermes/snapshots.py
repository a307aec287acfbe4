"""Reads Hermes's snapshots and archives."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from hashlib import file_digest
from pathlib import Path
from typing import cast

from harness.stores.backups import Backup, BackupKind, KeptCopy, digest_of
from harness.stores.images import Images
from harness.world.model import World

FOLDER = "state-snapshots"
_ID = re.compile(r"\d{8}-\d{6}(?:-(.*?))??(?:-\d+)?")


def list_snapshots(home: Path) -> list[str]:
    """The ids of the finished ones, oldest first."""
    manifests = (home / FOLDER).glob("*/manifest.json")
    return sorted(path.parent.name for path in manifests if not path.parent.name.startswith("."))


def find_snapshot(home: Path, snapshot_id: str) -> Path | None:
    return home / FOLDER / snapshot_id if snapshot_id in list_snapshots(home) else None


def read_snapshot(folder: Path, database_name: str, images: Images) -> Backup:
    backup = Backup(folder.name)
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        if name == database_name:
            backup.databases[name] = images.take(path)
        elif path.is_file():
            backup.digests[name] = digest_of(path)
    return backup


def read_archive(path: Path, database_name: str, images: Images) -> Backup | None:
    """None if it is no readable ZIP file."""
    backup = Backup(path.name)
    live = re.compile(rf"(profiles/[^/]+/)?{re.escape(database_name)}")
    try:
        with zipfile.ZipFile(path) as archive:
            for name in (name for name in archive.namelist() if not name.endswith("/")):
                with archive.open(name) as member:
                    if live.fullmatch(name):
                        backup.databases[name], copy = images.blank()
                        with copy.open("wb") as file:
                            shutil.copyfileobj(member, file)
                    else:
                        backup.digests[name] = file_digest(cast(zipfile.ZipExtFile, member), "sha256").hexdigest()
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError, zipfile.BadZipFile, zlib.error, EOFError):
        return None
    return backup


class Snapshots(BackupKind):
    def kept_in(self, home: Path) -> list[KeptCopy]:
        labels = {name: _ID.fullmatch(name) for name in list_snapshots(home)}
        return [KeptCopy(home / FOLDER / name, (id and id[1]) or "", name[:15]) for name, id in labels.items()]

    def read(
        self, world: World, database: Path, home: Path, values: Mapping[str, str], images: Images
    ) -> Backup | None:
        folder = find_snapshot(home, values["id"])
        return read_snapshot(folder, str(database.relative_to(home)), images) if folder else None


class Archives(BackupKind):
    def read(
        self, world: World, database: Path, home: Path, values: Mapping[str, str], images: Images
    ) -> Backup | None:
        return read_archive(
            world.user_home / values["file"].removeprefix("~/"), str(database.relative_to(home)), images
        )
