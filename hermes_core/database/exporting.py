"""Writes sessions in Hermes's export format, one message at a time, so that memory stays flat."""

import json
import re
import sqlite3
from pathlib import Path
from typing import Any, BinaryIO

from hermes_core import files, terminal
from hermes_core.database import damage
from hermes_core.errors import Failure

_STRUCTURED_CONTENT = "\0json:"
_LAST_ACTIVE = "coalesce((SELECT max(timestamp) FROM messages WHERE session_id = sessions.id), started_at)"


def is_export(path: Path) -> bool:
    """Whether the file starts with a session's two first columns, which Hermes's transcripts do not."""
    return re.match(rb'\{"id": "[^"]*", "source": ', files.read(path, 1024) or b"") is not None


def newest_first(connection: sqlite3.Connection) -> list[tuple[int, float]]:
    """Returns the rowid and the last activity of each session."""
    query = f"SELECT rowid, {_LAST_ACTIVE} AS last FROM sessions ORDER BY last DESC, started_at DESC, id DESC"
    return connection.execute(query).fetchall()


def write(connection: sqlite3.Connection, file: BinaryIO) -> tuple[int, int]:
    """Returns the number of sessions written, and of messages left out because they belong to no session."""
    connection.text_factory = lambda data: data.decode(errors="surrogateescape")
    sessions = newest_first(connection)
    (total,) = connection.execute("SELECT count(*) FROM messages NOT INDEXED").fetchone()
    shares_prompts = "system_prompts" in damage.tables(connection)
    connection.row_factory = sqlite3.Row
    seen = 0
    for done, (rowid, last_active) in enumerate(sessions):
        terminal.progress("Exporting", done, len(sessions))
        session = dict(connection.execute("SELECT * FROM sessions WHERE rowid = ?", [rowid]).fetchone())
        if shares_prompts:
            session |= _shared_prompt(connection, session)
        file.write(_json(session | {"last_active": last_active, "messages": []}).removesuffix(b"]}"))
        seen += _write_messages(connection, session["id"], file)
        file.write(b"]}\n")
    if seen != total and total - seen != _count_orphans(connection):
        raise Failure("the index of messages disagrees with their table")
    return len(sessions), total - seen


def _shared_prompt(connection: sqlite3.Connection, session: dict[str, Any]) -> dict[str, Any]:
    """Returns the session's prompt, which since 0.20 Hermes stores once and refers to by its hash."""
    query = "SELECT prompt AS system_prompt FROM system_prompts WHERE hash = ?"
    return dict(connection.execute(query, [session.get("system_prompt_hash")]).fetchone() or {})


def _write_messages(connection: sqlite3.Connection, session_id: str, file: BinaryIO) -> int:
    """Writes a session's active messages, and returns how many it has in all."""
    # Sorting ids, not whole rows, keeps a long session out of memory and out of the temporary folder.
    query = "SELECT * FROM messages WHERE id IN (SELECT id FROM messages WHERE session_id = ?) ORDER BY id"
    count, separator = 0, b""
    for row in connection.execute(query, [session_id]):
        count += 1
        # Hermes imports every message as active, so one that was undone would come back.
        if (message := dict(row)).get("active") != 0:
            file.write(separator + _json(_decoded(message)))
            separator = b", "
    return count


def _count_orphans(connection: sqlite3.Connection) -> int:
    query = "SELECT count(*) FROM messages NOT INDEXED WHERE session_id NOT IN (SELECT id FROM sessions)"
    return int(connection.execute(query).fetchone()[0])


def _decoded(message: dict[str, Any]) -> dict[str, Any]:
    """Decodes the two fields that Hermes stores as JSON text. Text that does not parse stays as it is."""
    for column, prefix in (("content", _STRUCTURED_CONTENT), ("tool_calls", "")):
        text = message.get(column)
        if isinstance(text, str) and text.startswith(prefix):
            try:
                message[column] = json.loads(text.removeprefix(prefix))
            except (ValueError, RecursionError):
                continue
    return message


def _json(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False, default=lambda blob: {"hex": blob.hex()})
    return text.encode(errors="backslashreplace")
