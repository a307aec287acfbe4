"""Reads Hermes's snapshots and archives."""

import errno
import json
import os
import re
import stat
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import replace
from io import BufferedReader
from pathlib import Path
from typing import cast

from packaging.version import Version

from harness.state.backups import Backup, BackupKind, KeptCopy
from harness.state.sidecars import SIDECARS
from harness.state.survey import Survey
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
_SCRATCH = r"kanban/(boards/[^/]+/)?workspaces"
_NOT_ARCHIVED = re.compile(
    rf"({FOLDER}|backups|checkpoints|hermes-agent|models|tools|installs|browser[-_]profiles?|(home/)?\.cache|{_SCRATCH})/"
)
_NOT_IN_A_SNAPSHOT = re.compile(rf"({_SCRATCH}|kanban/boards/[^/]+/attachments)/")
_OF_PROCESSES = {"gateway_state.json", "gateway.pid", "gateway.lock", "cron.pid", "processes.json"}
_UPDATE_MARKER = ".hermes-update-in-progress"
_MODE_OF_A_NEW_FILE = 0o644
"""What `unzip` gives a member that has no mode, under the usual umask."""
ID = re.compile(r"(?P<taken>\d{8}-\d{6})(?:-(?P<label>.*?))??(?:-\d+)?", re.ASCII | re.DOTALL)


def list_snapshots(home: Path) -> list[str]:
    """Returns the ids of the finished snapshots, oldest first."""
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
    """Checks a snapshot's manifest. A restore goes by the manifest, so a file that it leaves out is as good as lost."""
    try:
        manifest = json.loads((folder / "manifest.json").read_bytes())
        listed = dict(manifest["files"])
    except (OSError, ValueError, KeyError, TypeError):
        return "its manifest cannot be read"
    sidecars = [name + suffix for name in backup.items for suffix in SIDECARS if name + suffix in listed]
    sizes = {name: (folder / name).stat().st_size for name in backup.items}
    # Any open of a database may empty or remove its sidecars. Its rows are compared elsewhere.
    sizes |= {name: listed[name] for name in sidecars if isinstance(listed[name], int)}
    for name in sorted(listed.keys() | sizes.keys()):
        if listed.get(name) != sizes.get(name):
            return f"its manifest is wrong about {name}"
    truth = {"id": folder.name, "file_count": len(sizes), "total_size": sum(sizes.values())}
    return next(
        (f"its manifest has the wrong {key}" for key in truth if manifest.get(key, truth[key]) != truth[key]), ""
    )


def read_archive(path: Path, world: World, home: Path, survey: Survey) -> Backup | None:
    """Reads a ZIP file, or returns None if it cannot.

    One made from a profile may hold that profile, or the whole root.
    """
    items = {}
    try:
        with zipfile.ZipFile(path) as archive:
            folders = [_name_of(entry).rstrip("/") for entry in archive.infolist() if entry.is_dir()]
            for entry in (entry for entry in archive.infolist() if not entry.is_dir()):
                mode = stat.S_IMODE(entry.external_attr >> 16) or _MODE_OF_A_NEW_FILE
                with archive.open(entry) as member:
                    items[_name_of(entry)] = survey.member(cast(BufferedReader, member), mode)
    except (OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeDecodeError) as error:
        if getattr(error, "errno", None) == errno.ENOSPC:
            raise
        return None
    if len(tops := {name.partition("/")[0] for name in items}) == 1 and tops <= {".hermes", "hermes"}:
        items = {name.partition("/")[2]: item for name, item in items.items()}  # The home's folder was zipped whole.
        folders = [name.partition("/")[2] for name in folders]
    inside = f"{home.relative_to(world.root).as_posix()}/"
    top = world.root if any(name.startswith(inside) for name in items) else home
    return Backup(path.name, top, items, frozenset(filter(None, folders)))


def _name_of(entry: zipfile.ZipInfo) -> str:
    """Returns the name as `unzip` reads it: from Unix, a name that is not flagged as UTF-8 is the file's own bytes."""
    is_raw = entry.create_system == 3 and not entry.flag_bits & 0x800
    return os.fsdecode(entry.filename.encode("cp437")) if is_raw else entry.filename


def is_in_a_snapshot(name: str, release: str | None) -> bool:
    lists = (names for since, names in _STATE_SINCE.items() if not release or Version(release) >= Version(since))
    is_listed = any(name == each or name.startswith(f"{each}/") for names in lists for each in names.split())
    return is_listed and not _NOT_IN_A_SNAPSHOT.match(name)


def is_in_an_archive(name: str, root: Path) -> bool:
    """Whether an archive must hold this path.

    A folder is excused by its place or by a tool's mark, never by its name.
    """
    if _NOT_ARCHIVED.match(_in_its_profile(name)) or _in_its_profile(name) in (*_OF_PROCESSES, _UPDATE_MARKER):
        return False
    return not any(_can_be_rebuilt(root / folder) for folder in Path(name).parents[:-1])


def _can_be_rebuilt(folder: Path) -> bool:
    signs = [folder / "pyvenv.cfg", folder / "CACHEDIR.TAG"]
    signs += [folder.with_name("package.json")] if folder.name == "node_modules" else []
    return folder.name == "__pycache__" or any(sign.exists() for sign in signs)


def why_database_is_missed(home: Path) -> str:
    """Returns the evidence that an absent `state.db` is a loss, and not the sign of a new home."""
    if (home / "state.db").exists():
        return ""
    if (home / "state.db").is_symlink():
        return "state.db is a link to nothing"
    holders = [name for name in list_snapshots(home) if (home / FOLDER / name / "state.db").exists()]
    return f"state.db is gone, and the snapshot {holders[-1]} has one" if holders else ""


def _in_its_profile(name: str) -> str:
    return re.sub("^profiles/[^/]+/", "", name)


def _restorable(backup: Backup) -> Backup:
    """Drops what is never restored: files about the processes of that time, and any whose name leaves the home."""
    items = {name: item for name, item in backup.items.items() if _in_its_profile(name) not in _OF_PROCESSES}
    items = {name: item for name, item in items.items() if _stays_inside(name)}
    return replace(backup, items=items, folders=frozenset(filter(_stays_inside, backup.folders)))


def _stays_inside(name: str) -> bool:
    return not name.startswith("/") and ".." not in name.split("/")


class Snapshots(BackupKind):
    def kept_in(self, home: Path) -> list[KeptCopy]:
        labels = {name: ID.fullmatch(name) for name in list_snapshots(home)}
        return [KeptCopy(home / FOLDER / name, (id and id["label"]) or "", name[:15]) for name, id in labels.items()]

    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        folder = find_snapshot(home, values["id"])
        return _restorable(read_snapshot(folder, survey)) if folder else None


class Archives(BackupKind):
    def read(self, world: World, home: Path, values: Mapping[str, str], survey: Survey) -> Backup | None:
        backup = read_archive(world.path_of(values["file"]), world, home, survey)
        return backup and _restorable(backup)
