"""Zip archives of a whole home, in Hermes's layout."""

import os
import shutil
import sqlite3
import stat
import time
import zipfile
import zlib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from hermes_core import files, outputs, terminal
from hermes_core.backups import contents, members, restore, snapshots
from hermes_core.database import copying, health
from hermes_core.errors import Failure, cause
from hermes_core.home import Home, everyone
from hermes_core.system import syncing

STAMP = b"hermes-core archive, format 1"
MEMBERS_MAX = 200_000
DEPTH_MAX = 64
ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, UnicodeDecodeError)

_MARKERS = {"config.yaml", ".env", "state.db"}
_ATTEMPTS = 3


class _Moved(Failure):
    """A file has moved between being listed and being copied, so the archive would have it in neither place."""


def write(home: Home, target: Path, *, replace: bool) -> Path:
    """Writes an archive, which gets its name only once it is whole and reads back.

    Without `replace`, the name is new.
    """
    if replace:
        outputs.require_harmless(home, target, lambda path: _has_marker(_names_in(path)))
    for profile in everyone(home.root):
        snapshots.require_current(profile)
    for _ in range(_ATTEMPTS - 1):
        try:
            return _write_once(home, target, replace=replace)
        except _Moved as error:
            terminal.say(f"→ Starting again, since {error}")
    return _write_once(home, target, replace=replace)


def _write_once(home: Home, target: Path, *, replace: bool) -> Path:
    began, selection = time.time(), contents.for_archive(home)
    names = [name for name in selection.names if (home.path / name).resolve() != target.resolve()]
    if not _has_marker(names):
        raise Failure(f"there is no config.yaml, .env or state.db in {home.path}")
    selection.announce(home)
    if replace:
        with files.saving(target) as file:
            require_no_loss(home, target, _fill(file, home, names, selection.empty_folders, target))
            _require_no_move(home, selection.names, began)
        return target
    with files.partial(target) as draft:
        with files.create(draft) as file:
            _fill(file, home, names, selection.empty_folders, target)
        _require_no_move(home, selection.names, began)
        syncing.sync_file(draft)
        return publish(draft, target)


def _require_no_move(home: Home, listed: list[str], began: float) -> None:
    """A file that has a new name, and is older than the archive, has come from somewhere else."""
    for name in sorted(set(contents.for_archive(home).names).difference(listed)):
        if (found := files.status(home.path / name)) and found.st_mtime < began:
            raise _Moved(f"{terminal.printable(name)} was moved there while the archive was being written")


def publish(draft: Path, target: Path) -> Path:
    """Gives the draft a free name, in one atomic step, since another backup may want the same one."""
    for name in files.numbered(target, ".zip"):
        with suppress(FileExistsError):
            files.rename_to_new(draft, name)
            break
    return name


def require_no_loss(home: Home, target: Path, names: list[str]) -> None:
    """Refuses to replace an archive that may have the last copy of something."""
    gone = _names_in(target).difference(names)
    losses = [
        f"{name} is missing ({profile.label})"
        for profile in everyone(home.root)
        for name in sorted(contents.IRREPLACEABLE)
        if (profile.path / name).relative_to(home.path).as_posix() in gone
    ]
    # A link that yields nothing is no sign that the user deleted what was behind it: its disk may be away.
    kept = (name for name in names if not name.endswith("/"))
    for place in sorted(_places(filter(snapshots.stays_inside, gone)) - _places(kept)):
        if (home.path / place).is_symlink():
            losses.append(f"{terminal.printable(str(place))} is a link that leads to nothing to archive")
    if losses:
        raise Failure(
            f"{losses[0]}, and {target} has it, so that archive was not replaced. Give the new one another name."
        )


def _places(names: Iterable[str]) -> set[PurePosixPath]:
    """Returns the files, and the folders that they are in."""
    return {place for path in map(PurePosixPath, names) for place in (path, *path.parents[:-1])}


def _names_in(path: Path) -> set[str]:
    try:
        with files.open_to_read(path) as file, zipfile.ZipFile(file) as archive:
            return set(map(members.name_of, archive.infolist()))
    except (FileNotFoundError, *ZIP_ERRORS):
        return set()


def _fill(file: BinaryIO, home: Home, names: list[str], folders: list[str], target: Path) -> list[str]:
    # Files are staged beside the archive: the temporary folder is often small.
    with files.partial(target.with_name("databases")) as stage, zipfile.ZipFile(file, "w") as archive:
        archive.comment = STAMP
        for done, name in enumerate(names):
            terminal.progress("Archiving", done, len(names))
            add(archive, home, name, stage)
        for name in folders:  # Git, for one, does not work without its empty folders.
            folder = members.Member(f"{name}/", time.localtime()[:6])
            folder.external_attr = (stat.S_IFDIR | 0o700) << 16
            archive.writestr(folder, b"")
    terminal.progress("Verifying")
    with zipfile.ZipFile(file) as archive:
        if bad := archive.testzip():
            raise Failure(f"{bad} does not read back from the archive")
        return list(map(members.name_of, archive.infolist()))


def add(archive: zipfile.ZipFile, home: Home, name: str, stage: Path) -> None:
    snapshots.capture(home, name, stage / Path(name).name)
    original = files.status(home.path / name)
    for part in files.names_in(stage):  # A damaged database comes with its sidecars.
        member = members.Member.from_file(
            stage / part, str(PurePosixPath(name).with_name(part)), strict_timestamps=False
        )
        member.external_attr |= (stat.S_IMODE(original.st_mode) if original else 0) << 16
        member.compress_type, member._compresslevel = zipfile.ZIP_DEFLATED, 1  # type: ignore[attr-defined]
        with files.open_to_read(stage / part) as copy, archive.open(member, "w") as packed:
            shutil.copyfileobj(copy, packed, files.CHUNK_BYTES)
        files.remove(stage / part)


def _has_marker(names: Iterable[object]) -> bool:
    return any(str(name).rpartition("/")[2] in _MARKERS for name in names)


def plan(archive: zipfile.ZipFile, home: Home) -> tuple[dict[str, zipfile.ZipInfo], list[str]]:
    """Maps each file in the home to its member, and lists the folders. One bad member refuses the whole archive."""
    if archive.comment.startswith(b"hermes-core") and archive.comment != STAMP:
        raise Failure("it was written in a newer format")
    if len(archive.infolist()) > MEMBERS_MAX:
        raise Failure(f"it has more than the limit of {MEMBERS_MAX} members")
    entries = _entries(archive)
    paths = [path for path, member in entries if member]
    if not _has_marker(paths):
        raise Failure("it is not a Hermes backup: it has no config.yaml, .env or state.db")
    if len({os.path.normcase(path) for path in paths}) < len(paths):
        raise Failure("it has two members with the same name")
    folders = [path for path, member in entries if not member]
    if clash := {*folders, *(parent for path, _ in entries for parent in path.parents)}.intersection(paths):
        raise Failure(f"it has {min(clash)} both as a file and as a folder")
    for path, member in entries:
        if not _may_write_in(home, path.parent, is_ours=archive.comment == STAMP):
            raise Failure(f"{path} would leave the home through a link")
        above = [home.path / parent for parent in (path.parents if member else (path, *path.parents))]
        is_blocked = any(os.path.lexists(one) and not files.is_folder(one) for one in above)
        if is_blocked or (member and files.is_folder(home.path / path)):
            raise Failure(f"{path} cannot be written: a file or folder of the home is in the way")
    return {str(path): member for path, member in entries if member}, list(map(str, folders))


def _may_write_in(home: Home, folder: PurePosixPath, *, is_ours: bool) -> bool:
    """Whether an import may write there. Our own archives follow links as a backup does; others stay in the home."""
    inside = home.path.resolve()
    if (home.path / folder).resolve().is_relative_to(inside):
        return True
    steps = (folder, *folder.parents[:-1])
    return is_ours and not any(contents.leads_back((home.path / step).resolve(), [inside]) for step in steps)


def _entries(archive: zipfile.ZipFile) -> list[tuple[PurePosixPath, zipfile.ZipInfo | None]]:
    """Returns each path in the home with its member, or with None for a folder."""
    named = [(members.name_of(member), member) for member in archive.infolist()]
    # Some Windows tools separate folders with backslashes, and not all of them say that they ran on Windows.
    if not _has_marker(name for name, member in named if members.is_from_unix(member)):
        named = [(name.replace("\\", "/"), member) for name, member in named]
    if archive.comment != STAMP:  # Finder adds a folder of its own to what it zips.
        named = [(name, member) for name, member in named if not name.startswith("__MACOSX/") and name != "./"]
        for name, member in named:  # Whoever made it may have meant the backslashes as separators after all.
            _checked_path(name.replace("\\", "/"), member)
    entries = [(_checked_path(name, member), None if name.endswith("/") else member) for name, member in named]
    is_wrapped = {path.parts[0] for path, _ in entries} in ({".hermes"}, {"hermes"})
    if is_wrapped and all(len(path.parts) > 1 for path, member in entries if member):
        return [(PurePosixPath(*path.parts[1:]), member) for path, member in entries if len(path.parts) > 1]
    return entries


def _checked_path(name: str, member: zipfile.ZipInfo) -> PurePosixPath:
    if not snapshots.stays_inside(name) or (name[1:3] == ":/" and not members.is_from_unix(member)):
        raise Failure(f"{name!r} would leave the home, or is no name on this system")
    if stat.S_ISLNK(member.external_attr >> 16):
        raise Failure(f"{name!r} is a link")
    if name.count("/") > DEPTH_MAX:
        raise Failure(f"a member is nested deeper than the limit of {DEPTH_MAX} folders")
    return PurePosixPath(name)


def unpack(archive: zipfile.ZipFile, planned: dict[str, zipfile.ZipInfo], stage: Path) -> None:
    """Unpacks and verifies everything, away from the live files."""
    needed = sum(member.file_size for member in planned.values())
    if needed > shutil.disk_usage(stage.parent).free:
        raise Failure(f"it unpacks to {needed} bytes, more than the disk has free")
    for done, (name, member) in enumerate(planned.items()):
        terminal.progress("Unpacking", done, len(planned))
        files.make_folder((stage / name).parent, synced=False)
        with archive.open(member) as packed, files.create(stage / name) as file:
            shutil.copyfileobj(packed, file, files.CHUNK_BYTES)
        if member.external_attr >> 16 & stat.S_IXUSR:
            (stage / name).chmod(0o700)
    for name in planned:
        if restore.may_be_live_database(stage, name):
            _settle(stage, name)


def _settle(stage: Path, name: str) -> None:
    try:
        # A folder that was zipped by hand may have its latest commits in a WAL.
        if files.size(stage / f"{name}-wal") or files.size(stage / f"{name}-journal"):
            with files.partial(stage / name) as merged:
                copying.copy_live(stage / name, merged)
                merged.replace(stage / name)
        if contents.is_hermes_database(name):
            copying.verify(stage / name)
    except (Failure, sqlite3.Error) as error:
        # Another program's damaged file is restored as it is.
        if contents.is_hermes_database(name) or not health.examine(stage / name).damaged:
            raise Failure(f"{name} in it is not usable: {cause(error)}") from error
