"""Zip archives of a whole home, in Hermes's layout."""

import os
import shutil
import sqlite3
import stat
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from hermes_core import files, terminal
from hermes_core.backups import restore, snapshots
from hermes_core.database import copying
from hermes_core.errors import Failure, cause
from hermes_core.home import Home

STAMP = b"hermes-core archive, format 1"
MEMBERS_MAX = 200_000
DEPTH_MAX = 64
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError)

_MARKERS = {"config.yaml", ".env", "state.db"}
_REBUILT_ANYWHERE = {"__pycache__", "node_modules", ".git", ".venv", "venv", ".cache"}
_LEFT_OUT_OF_A_HOME = {"hermes-agent", "backups", "checkpoints", "state-snapshots"}
_OWN_FILES = {".backup.lock", ".config.lock", ".install.lock", ".hermes-update-in-progress", ".unfinished-update.json"}


def write(home: Home, target: Path) -> None:
    """The archive gets its name only when it holds them all and reads back."""
    paths = list(files.walk(home.path, lambda path: path == target or _is_left_out(home, path)))
    if not any(path.name in _MARKERS for path in paths):
        raise Failure(f"there is no config.yaml, .env or state.db in {home.path}")
    # Databases are staged beside the archive: the temporary folder is often small.
    with files.saving(target) as file, files.partial(target.with_name("databases")) as stage:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False) as archive:
            archive.comment = STAMP
            for done, path in enumerate(paths):
                terminal.progress("Archiving", done, len(paths))
                add(archive, home, path.relative_to(home.path).as_posix(), stage)
        terminal.progress("Verifying")
        with zipfile.ZipFile(file) as archive:
            if bad := archive.testzip():
                raise Failure(f"{bad} does not read back from the archive")


def add(archive: zipfile.ZipFile, home: Home, name: str, stage: Path) -> None:
    copy = stage / Path(name).name
    snapshots.capture(home, name, copy)
    if files.exists(copy):
        if original := files.status(home.path / name):
            copy.chmod(stat.S_IMODE(original.st_mode) | 0o600)
        archive.write(copy, name)
        files.remove(copy)


def _is_left_out(home: Home, path: Path) -> bool:
    at_top = home.path in (path.parent, path.parent.parent.parent if path.parent.parent.name == "profiles" else None)
    if at_top and path.name in _LEFT_OUT_OF_A_HOME:
        return True
    if path.name in _REBUILT_ANYWHERE | _OWN_FILES | restore.RUNTIME_FILES or snapshots.is_transient(path):
        return True
    if path.is_symlink() and files.is_folder(path):
        terminal.say(f"⚠ Not archived, since it is a link to a folder: {path}")
        return True
    return False


def plan(archive: zipfile.ZipFile, home: Home) -> dict[str, zipfile.ZipInfo]:
    """Maps each path in the home to its member. One bad member refuses the whole archive."""
    if archive.comment.startswith(b"hermes-core") and archive.comment != STAMP:
        raise Failure("it was written in a newer format")
    if len(archive.infolist()) > MEMBERS_MAX:
        raise Failure(f"it has more than the limit of {MEMBERS_MAX} members")
    # Finder adds a folder of its own to what it zips.
    members = [one for one in archive.infolist() if not one.is_dir() and not one.filename.startswith("__MACOSX/")]
    paths = [_member_path(member) for member in members]
    if {path.parts[0] for path in paths} in ({".hermes"}, {"hermes"}) and all(len(path.parts) > 1 for path in paths):
        paths = [PurePosixPath(*path.parts[1:]) for path in paths]
    if not any(path.name in _MARKERS for path in paths):
        raise Failure("it is not a Hermes backup: it has no config.yaml, .env or state.db")
    planned = {str(path): member for path, member in zip(paths, members, strict=True)}
    if len(set(map(os.path.normcase, planned))) < len(paths):
        raise Failure("it has two members with the same name")
    for path in paths:
        if not (home.path / path).parent.resolve().is_relative_to(home.path.resolve()):
            raise Failure(f"{path} would leave the home through a link")
        parents = [home.path / parent for parent in path.parents]
        if files.is_folder(home.path / path) or any(files.exists(one) and not files.is_folder(one) for one in parents):
            raise Failure(f"{path} cannot be written: a file or folder of the home is in the way")
    return {name: member for name, member in planned.items() if Path(name).name not in _OWN_FILES}


def _member_path(member: zipfile.ZipInfo) -> PurePosixPath:
    name = member.filename.replace("\\", "/")
    if not snapshots.stays_inside(name) or name[1:3] == ":/":
        raise Failure(f"{member.filename!r} would leave the home")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise Failure(f"{member.filename!r} is a link")
    if name.count("/") > DEPTH_MAX:
        raise Failure(f"a member is nested deeper than the limit of {DEPTH_MAX} folders")
    return PurePosixPath(name)


def unpack(archive: zipfile.ZipFile, members: dict[str, zipfile.ZipInfo], stage: Path) -> list[str]:
    """Unpacks and verifies everything, away from the live files. Returns the names to restore."""
    needed = sum(member.file_size for member in members.values())
    if needed > shutil.disk_usage(stage.parent).free:
        raise Failure(f"it unpacks to {needed} bytes, more than the disk has free")
    for done, (name, member) in enumerate(members.items()):
        terminal.progress("Unpacking", done, len(members))
        (stage / name).parent.mkdir(0o700, parents=True, exist_ok=True)
        with archive.open(member) as packed, files.create(stage / name) as file:
            shutil.copyfileobj(packed, file, files.CHUNK_BYTES)
        if member.external_attr >> 16 & stat.S_IXUSR:
            (stage / name).chmod(0o700)
    names = restore.restorable(list(members))
    for name in names:
        if restore.is_live_database(stage, name):
            _settle(stage, name)
    return names


def _settle(stage: Path, name: str) -> None:
    try:
        # A folder that was zipped by hand may have its latest commits in a WAL.
        if files.size(stage / f"{name}-wal") or files.size(stage / f"{name}-journal"):
            with files.partial(stage / name) as merged:
                copying.copy_live(stage / name, merged)
                merged.replace(stage / name)
        copying.verify(stage / name)
    except (Failure, sqlite3.Error) as error:
        raise Failure(f"{name} in it is not usable: {cause(error)}") from error
