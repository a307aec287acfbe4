"""Measures a real home. Only numbers and names from fixed lists come out, and no file in it is opened for writing."""

import os
import stat
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from harness.backends import backend
from harness.errors import UsageError
from harness.packs.hermes import snapshots
from harness.scratch import scratch_folder
from harness.state.images import Images
from harness.state.sidecars import sidecar

FOLDERS = ("skills", "memories", "sessions", "cron", "pairing", "plugins", "logs", "cache", "backups", "checkpoints")
FILES = ("state.db", "response_store.db", "config.yaml", ".env", "auth.json", "SOUL.md")
OTHER = "other"
"""Stands for every name that is not Hermes's own."""
_NOT_COUNTED = ("profiles", "hermes-agent", snapshots.FOLDER)
_CONNECTED_BYTE = 128
_TRIES = 3


@dataclass(kw_only=True)
class MeasuredDatabase:
    state: str
    """Its health as `examine` gives it, or `unreadable`."""
    size: int = 0
    wal: int = 0
    journal: str = "wal"
    sessions: int | None = None
    messages: int | None = None
    has_hot_journal: bool = False
    is_held: bool = False
    was_steady: bool = True


@dataclass(frozen=True)
class MeasuredSnapshot:
    age: float
    label: str | None
    """Hermes's own, or a numbered stand-in."""
    has_database: bool


@dataclass(frozen=True)
class MeasuredLink:
    place: str
    """One of `FILES` or `FOLDERS`, or `OTHER`."""
    is_inside: bool
    """Whether it lies somewhere in that folder, and is not the folder itself."""
    leads_to: str
    """`file`, `folder` or `nothing`."""
    shared: bool = False
    """Whether it leads to the root home's entry of the same name."""


@dataclass
class MeasuredHome:
    database: MeasuredDatabase
    snapshots: list[MeasuredSnapshot]
    is_linked: bool
    links: list[MeasuredLink] = field(default_factory=list)
    files: Counter[str] = field(default_factory=Counter)
    sizes: Counter[str] = field(default_factory=Counter)
    unreadable: int = 0


def measure_homes(root: Path, now: float) -> list[MeasuredHome]:
    """Measures the root home, then each profile's."""
    if not any(os.path.lexists(root / name) for name in ("state.db", "config.yaml", ".env")):
        raise UsageError(f"{root}: this is no Hermes home: no state.db, config.yaml or .env can be seen in it")
    if Path(os.path.realpath(tempfile.gettempdir())).is_relative_to(os.path.realpath(root)):
        raise UsageError(f"{root}: the temporary folder is inside it; set TMPDIR to another, so that it is not changed")
    profiles = [Path(each.path) for each in _entries(root / "profiles") if os.path.isdir(each) and each.name[0] != "."]
    labels: dict[str, str] = {name: name for name in ("pre-update", "pre-restore")}
    return [_measure(home, root, now, labels) for home in (root, *profiles)]


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    try:
        return sorted(os.scandir(folder), key=lambda entry: entry.name)
    except OSError:
        return []


def _measure(home: Path, root: Path, now: float, labels: dict[str, str]) -> MeasuredHome:
    measured = MeasuredHome(_database(home / "state.db"), list(_snapshots(home, now, labels)), home.is_symlink())
    for entry in _entries(home):
        name, path = entry.name, Path(entry.path)
        place = name if name in (*FILES, *FOLDERS, snapshots.FOLDER) else OTHER
        if entry.is_symlink():
            is_shared = home != root and place != OTHER and os.path.realpath(path) == os.path.realpath(root / name)
            measured.links.append(MeasuredLink(place, place == OTHER, _kind(path), is_shared and os.path.exists(path)))
        is_part_of_the_world = name in (*FILES, *_NOT_COUNTED) or name.rpartition("-")[0] in FILES
        if not is_part_of_the_world and (place != OTHER or not entry.is_symlink()):
            _count(path, place, measured)
    return measured


def _kind(path: Path) -> str:
    return "folder" if os.path.isdir(path) else "file" if os.path.exists(path) else "nothing"


def _count(top: Path, place: str, measured: MeasuredHome) -> None:
    """No link below `top` is followed."""
    pending = [Path(os.path.realpath(top))]
    while pending:
        path = pending.pop()
        try:
            status = path.lstat()
            if stat.S_ISDIR(status.st_mode):
                pending += sorted(path.iterdir())
            elif stat.S_ISLNK(status.st_mode):
                measured.links.append(MeasuredLink(place, True, _kind(path)))
            elif stat.S_ISREG(status.st_mode):
                measured.files[place] += 1
                measured.sizes[place] += status.st_size
        except OSError as error:
            measured.unreadable += not isinstance(error, FileNotFoundError)


def _snapshots(home: Path, now: float, labels: dict[str, str]) -> Iterator[MeasuredSnapshot]:
    for entry in _entries(home / snapshots.FOLDER):
        if (named := snapshots.ID.fullmatch(entry.name)) and os.path.isfile(Path(entry, "manifest.json")):
            with suppress(ValueError):
                taken = datetime.strptime(named["taken"], "%Y%m%d-%H%M%S").replace(tzinfo=UTC).timestamp()
                label = named["label"] and labels.setdefault(named["label"], f"label-{len(labels) - 1}")
                yield MeasuredSnapshot(now - taken, label or None, os.path.isfile(Path(entry, "state.db")))


def _database(path: Path) -> MeasuredDatabase:
    """Measures a copy of the database, since even a read-only connection to the original would write to its -shm."""
    if not os.path.isfile(path):
        return MeasuredDatabase(state="unreadable" if os.path.exists(path) else "missing")
    try:
        for _ in range(_TRIES):
            if (measured := _from_a_copy(path)).was_steady:
                break
    except PermissionError:
        return MeasuredDatabase(state="unreadable")
    except OSError as error:
        raise UsageError(
            f"{path}: cannot copy it to the temporary folder to count its rows: {error.strerror}"
        ) from error
    return measured


def _from_a_copy(path: Path) -> MeasuredDatabase:
    with scratch_folder() as scratch:
        before, image = _generation(path), None
        with suppress(FileNotFoundError):  # A last connection has closed, and taken the WAL with it.
            image = Images(scratch, {}).take(path)
        if image is None:
            return MeasuredDatabase(state="unreadable", was_steady=False)
        was_steady, is_held = before == _generation(path), _is_held(path)
        return MeasuredDatabase(
            size=path.stat().st_size,
            wal=_size(sidecar(path, "-wal")),
            journal="delete" if _start(path, 20)[18:] == b"\1\1" else "wal",
            has_hot_journal=any(_start(sidecar(path, "-journal"), 8)),
            is_held=is_held,
            was_steady=was_steady,
            state=image.health.state,
            sessions=image.value("SELECT count(*) FROM sessions") if image.has_rows else None,
            messages=image.value("SELECT count(*) FROM messages") if image.has_rows else None,
        )


def _generation(path: Path) -> object:
    """Returns a value that stays the same while a copy would be whole, which is until the WAL is restarted."""
    return _start(sidecar(path, "-wal"), 32) or (path.stat().st_mtime_ns, _start(path, 100))


def _size(path: str) -> int:
    with suppress(OSError):
        return os.path.getsize(path)
    return 0


def _start(path: Path | str, size: int) -> bytes:
    with suppress(FileNotFoundError):
        if os.path.isfile(path):
            with open(path, "rb") as file:
                return file.read(size)
    return b""


def _is_held(path: Path) -> bool:
    # Windows can tell only by taking the lock for a moment, which a live gateway might meet.
    if not backend().has_share_modes and os.path.isfile(index := sidecar(path, "-shm")):
        with suppress(OSError), open(index, "rb") as file:
            return backend().has_read_lock(file, _CONNECTED_BYTE)
    return False
