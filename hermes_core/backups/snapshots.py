"""Snapshots of a home's critical state, in Hermes's layout. One that has a name is whole, verified and synced."""

import json
import re
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from hermes_core import documents, files, terminal
from hermes_core.backups import contents
from hermes_core.database import connections, copying, guard, health, wal
from hermes_core.errors import Failure, cause
from hermes_core.home import Home
from hermes_core.system import locks, native

FORMAT = 1
_LABEL = re.compile(r"\w[\w .-]{0,63}")
_LOCK_SECONDS = 5


class Snapshot(NamedTuple):
    folder: Path
    label: str | None
    sizes: dict[str, int]

    @property
    def id(self) -> str:
        return self.folder.name


def folder(home: Home) -> Path:
    return home.path / "state-snapshots"


@contextmanager
def locked(home: Home) -> Iterator[None]:
    """Allows one backup or restore at a time, so that none prunes what another is reading."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locks.taking_turns(home.path / ".backup.lock", seconds=_LOCK_SECONDS))
        except locks.Taken:
            raise Failure(f"another backup or restore is running ({home.label}); try again when it ends") from None
        yield


def take(home: Home, label: str | None) -> Snapshot | None:
    """Takes a snapshot of every file or of none. Returns None if the home has no state yet."""
    require_current(home)
    selection = contents.for_snapshot(home)
    selection.announce(home)
    if reason := why_missed(home):
        terminal.say(f"⚠ state.db is missing ({home.label}): {reason}")
    if not selection.names:
        return None
    with drafting(home) as draft:
        for name in selection.names:
            capture(home, name, draft / name)
        return publish(home, draft, label)


def why_missed(home: Home) -> str | None:
    """Returns the evidence that an absent `state.db` is a loss, and not the sign of a new home."""
    if files.exists(home.database):
        return None
    if home.database.is_symlink():
        return f"it is a link to {home.database.readlink()}, where there is nothing"
    if wal.size(home.database) or any("state.db" in snapshot.sizes for snapshot in stored(home)):
        return "this home has had one"
    return None


def require_current(home: Home) -> None:
    if guard.retired_holders(home.database):
        raise Failure(
            f"state.db or its WAL was deleted while in use ({home.label}), so a copy might lack the latest rows. "
            f"For a diagnosis, run `{home.command('doctor')}`"
        )


def capture(home: Home, name: str, target: Path) -> None:
    source = home.path / name
    files.make_folder(target.parent, synced=False)
    try:
        if not copying.is_database(source):
            _copy_bytes(source, target)
        elif contents.is_hermes_database(name):
            copying.copy_live(source, target)
        elif ".damaged-" in source.name:
            _copy_with_sidecars(source, target)  # Opening it would change what is kept for a recovery tool.
        elif not _copy_if_sound(source, target):
            _copy_with_sidecars(source, target)
            terminal.say(f"⚠ Copied byte for byte, since it fails SQLite's check: {terminal.printable(name)}")
    except (OSError, sqlite3.Error, Failure) as error:
        if not files.exists(source) and (isinstance(error, FileNotFoundError) or not contents.is_hermes_database(name)):
            files.remove(target)
            return  # It was there for a moment only.
        raise Failure(f"could not copy {terminal.printable(name)} ({home.label}): {cause(error)}") from error


def _copy_if_sound(source: Path, target: Path) -> bool:
    try:
        copying.copy_live(source, target)
    except (sqlite3.Error, Failure):
        if health.examine(source).damaged:
            return False
        raise
    return True


def _copy_with_sidecars(source: Path, target: Path) -> None:
    _copy_bytes(source, target)
    for suffix in ("-wal", "-journal"):
        if files.size(connections.sidecar(source, suffix)):
            _copy_bytes(connections.sidecar(source, suffix), Path(f"{target}{suffix}"))


def _copy_bytes(source: Path, target: Path) -> None:
    with files.open_to_read(source) as file:
        files.copy_verified(file, target)
    if source.stat().st_mode & 0o100:  # A script must still run when it is restored.
        target.chmod(0o700)


@contextmanager
def drafting(home: Home) -> Iterator[Path]:
    files.make_folder(folder(home))
    with files.partial(folder(home) / "snapshot") as draft:
        files.make_folder(draft, synced=False)
        yield draft


def check_label(label: str | None) -> None:
    if label is not None and not _LABEL.fullmatch(label):
        raise Failure(f"{label!r} is not a label: use up to 64 letters, digits, spaces, '.', '-' and '_'")
    if label is not None and not native.is_plain_name(f"-{label}"):
        raise Failure(f"{label!r} is not a label: on this system a folder's name cannot end as it does")


def publish(home: Home, draft: Path, label: str | None) -> Snapshot:
    if files.exists(draft / "manifest.json"):  # The user's own file of that name, which a restore is about to replace.
        (draft / "manifest.json").rename(files.unused(draft / "manifest.json.kept"))
    timestamp = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    sizes = {path.relative_to(draft).as_posix(): files.size(path) for path in files.walk(draft)}
    snapshot = Snapshot(folder(home) / _new_id(home, f"{timestamp}-{label}" if label else timestamp), label, sizes)
    manifest = {
        "format": FORMAT,
        "id": snapshot.id,
        "timestamp": timestamp,
        "label": label,
        "file_count": len(sizes),
        "total_size": sum(sizes.values()),
        "files": sizes,
    }
    with files.create(draft / "manifest.json") as file:
        file.write(json.dumps(manifest, indent=2).encode())
    files.sync_tree(draft)
    files.rename(draft, snapshot.folder)
    return snapshot


def stored(home: Home) -> list[Snapshot]:
    """Returns the snapshots, oldest first. A folder without a valid manifest is not one, and is left alone."""
    found = []
    for name in files.names_in(folder(home)):
        try:
            found.append(load(home, name))
        except Failure:
            continue
    # Within one second, "-10" comes after "-9".
    return sorted(found, key=lambda snapshot: (snapshot.id[:15], len(snapshot.id), snapshot.id))


def load(home: Home, snapshot_id: str) -> Snapshot:
    path = folder(home) / snapshot_id
    is_name = "/" not in snapshot_id and snapshot_id[:1] not in ("", ".") and native.is_plain_name(snapshot_id)
    if not is_name or not files.is_folder(path):
        raise Failure(f"Snapshot not found: {snapshot_id}. Run `{home.command('snapshot', 'list')}`.")
    manifest = documents.read_json(path / "manifest.json")
    if manifest is None:
        raise Failure(f"Snapshot {snapshot_id} was never finished: it has no manifest.json")
    if manifest.get("format", FORMAT) != FORMAT:
        raise Failure(f"Snapshot {snapshot_id} has format {manifest['format']}; this version reads format {FORMAT}")
    sizes, label = manifest.get("files"), manifest.get("label")
    if not isinstance(sizes, dict) or not all(stays_inside(name) for name in sizes):
        raise Failure(f"Snapshot {snapshot_id} has a manifest whose files are not paths inside the home")
    return Snapshot(path, str(label) if label else None, sizes)


def verify(snapshot: Snapshot) -> None:
    for name, size in snapshot.sizes.items():
        path = snapshot.folder / name
        if not files.exists(path) or files.size(path) != size:
            raise Failure(f"{name} in snapshot {snapshot.id} is missing, or not the size that its manifest gives")
        if contents.is_hermes_database(name) and copying.is_database(path):
            try:
                copying.verify(path)
            except (Failure, sqlite3.Error) as error:
                raise Failure(f"{name} in snapshot {snapshot.id} is not usable: {cause(error)}") from error


def is_good(snapshot: Snapshot) -> bool:
    try:
        verify(snapshot)
    except (Failure, OSError):
        return False
    return True


def newest_good(home: Home) -> Snapshot | None:
    """Returns the latest snapshot with a sound `state.db`."""
    return next((one for one in reversed(stored(home)) if "state.db" in one.sizes and is_good(one)), None)


def stays_inside(name: str) -> bool:
    path = PurePosixPath(name)
    plain = all(part != ".." and native.is_plain_name(part) for part in path.parts)
    return bool(path.parts) and not path.is_absolute() and plain


def _new_id(home: Home, stem: str) -> str:
    clashes = [re.fullmatch(rf"{re.escape(stem)}(?:-(\d+))?", name) for name in files.names_in(folder(home))]
    numbers = [int(match[1] or 1) for match in clashes if match]
    return f"{stem}-{max(numbers) + 1}" if numbers else stem
