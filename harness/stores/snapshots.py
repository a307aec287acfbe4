"""Reads Hermes's snapshots and archives."""

import re
import shutil
import zipfile
import zlib
from dataclasses import dataclass, field
from hashlib import file_digest
from pathlib import Path
from typing import cast

from harness.stores.images import Image, Images

FOLDER = "state-snapshots"
_ID = re.compile(r"\d{8}-\d{6}(?:-(.*?))??(?:-\d+)?")


def list_snapshots(home: Path) -> list[str]:
    """The ids of the finished ones, oldest first."""
    manifests = (home / FOLDER).glob("*/manifest.json")
    return sorted(path.parent.name for path in manifests if not path.parent.name.startswith("."))


def label_of(snapshot_id: str) -> str:
    match = _ID.fullmatch(snapshot_id)
    return (match and match[1]) or ""


def find_snapshot(home: Path, snapshot_id: str) -> Path | None:
    return home / FOLDER / snapshot_id if snapshot_id in list_snapshots(home) else None


def digest_of(path: Path) -> str:
    with path.open("rb") as file:
        return file_digest(file, "sha256").hexdigest()


@dataclass
class Backup:
    """What a snapshot or an archive holds, by path relative to the home that it would be put back in."""

    name: str
    databases: dict[str, Image] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)


def read_snapshot(folder: Path, database_name: str, images: Images) -> Backup:
    backup = Backup(folder.name)
    for path in folder.rglob("*"):
        name = str(path.relative_to(folder))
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
