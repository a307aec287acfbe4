"""The folders through which messages reach the gateway, and are acknowledged."""

import json
from pathlib import Path
from typing import NamedTuple

from hermes_core import documents, files
from hermes_core.errors import Failure
from hermes_core.home import Home
from hermes_core.system import syncing

FORMAT = 1


class Message(NamedTuple):
    id: str
    session_id: str
    role: str
    content: str


def folder(home: Home, name: str = "inbox") -> Path:
    return home.path / "gateway" / name


def prepare(home: Home) -> None:
    files.make_folder(folder(home))
    files.make_folder(folder(home, "acks"))


def waiting(home: Home) -> list[Path]:
    """Returns the waiting messages in name order. A sender writes under a name that starts with a dot, then renames."""
    names = files.names_in(folder(home))
    return [folder(home) / name for name in names if name.lower().endswith(".json") and not name.startswith(".")]


def read(path: Path) -> Message | None:
    """Reads a message, or returns None if the sender has taken it back."""
    if files.is_folder(path):
        raise Failure(f"{path} is a folder")
    fields = documents.read_json(path)
    if fields is None:
        return None
    if fields.get("format", FORMAT) != FORMAT:
        raise Failure(f"{path} has format {fields['format']}; this version reads format {FORMAT}")
    for key in Message._fields:
        value = fields.get(key)
        if not isinstance(value, str) or not (value or key == "content"):
            raise Failure(f"{path} needs text under '{key}'")
        if value.encode(errors="replace").decode() != value:
            raise Failure(f"{path} has half a surrogate pair under '{key}'")
    return Message(*(fields[key] for key in Message._fields))


def acknowledge(home: Home, path: Path, message: Message, row: int, *, merged: bool) -> None:
    """Acknowledges a committed message. It leaves the inbox last, so a crash means a second delivery, not none.

    While its row is only in the WAL, its file is kept, to be delivered again if that WAL is lost.
    """
    draft = folder(home, ".ack")
    with files.create(draft) as file:
        file.write(json.dumps({"format": FORMAT, "id": message.id, "message_row": row}).encode())
        file.flush()
        syncing.sync_open_file(file.fileno())
    files.rename(draft, folder(home, "acks") / path.name)
    if merged:
        forget_unmerged(home)
        files.remove(path)
    else:
        _move(path, folder(home, "unmerged"))


def forget_unmerged(home: Home) -> None:
    if names := files.names_in(folder(home, "unmerged")):
        for name in names:
            files.remove(folder(home, "unmerged") / name)
        syncing.sync_folder(folder(home, "unmerged"))


def requeue_unmerged(home: Home) -> int:
    """Puts the kept messages back in the inbox, and returns their count. None is stored twice."""
    names = files.names_in(folder(home, "unmerged"))
    for name in names:
        _move(folder(home, "unmerged") / name, folder(home))
    return len(names)


def reject(home: Home, path: Path) -> Path:
    return _move(path, folder(home, "rejected"))


def _move(path: Path, destination: Path) -> Path:
    files.make_folder(destination)
    moved = next(name for name in files.numbered(destination / path.name, path.suffix) if not files.exists(name))
    files.rename(path, moved)
    return moved
