"""Checks an export of sessions, value by value, one session at a time."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence


class Exported(Fact):
    """`{file}` has a line for each of `{count}` sessions, with every row that there was at the start."""

    takes = ("count",)
    needs = ("file",)
    lasting = True

    def observe(self, scene: Scene, values: Values, memo: Any) -> Evidence:
        path = scene.path(values["file"])
        if not path.is_file():
            return {"wrong": "there is no such file"}
        if not scene.window.image.has_rows:
            with path.open("rb") as file:
                return {"wrong": "", "lines": sum(1 for _ in _sessions(file))}
        with scene.window.image.connect() as connection, path.open("rb") as file:
            connection.row_factory = sqlite3.Row
            wanted = {row["id"] for row in connection.execute("SELECT id FROM sessions")}
            lines = 0
            for session in _sessions(file):
                lines += 1
                if not isinstance(session, dict) or not isinstance(session.get("id"), str):
                    return {"wrong": f"line {lines} is not a session"}
                if session["id"] in wanted and (wrong := _compare_session(connection, session, scene.volatile)):
                    return {"wrong": wrong}
                wanted.discard(session["id"])
        return {"wrong": f"{len(wanted)} sessions are missing, such as {min(wanted)}" if wanted else "", "lines": lines}

    def contradiction(self, values: Values, evidence: Evidence) -> str | None:
        if evidence["wrong"]:
            return f"the export is wrong: {evidence['wrong']}"
        if "count" in values and number(values["count"]) != evidence["lines"]:
            return f"the file has {evidence['lines']} sessions"
        return None


def _sessions(lines: Iterator[bytes]) -> Iterator[object]:
    for line in filter(bytes.strip, lines):
        try:
            yield json.loads(line)
        except ValueError:
            yield None


def _compare_session(connection: sqlite3.Connection, session: dict[str, Any], volatile: list[str]) -> str:
    row = connection.execute("SELECT * FROM sessions WHERE id = ?", [session["id"]]).fetchone()
    if column := _differing_column("sessions", row, session, volatile):
        return f"session {session['id']} has another {column}"
    listed = session.get("messages")
    messages = {each.get("id"): each for each in listed if isinstance(each, dict)} if isinstance(listed, list) else {}
    for row in connection.execute("SELECT * FROM messages WHERE session_id = ?", [session["id"]]):
        if row["id"] not in messages:
            return f"message {row['id']} is missing"
        if column := _differing_column("messages", row, messages[row["id"]], volatile):
            return f"message {row['id']} has another {column}"
    return ""


def _differing_column(table: str, row: sqlite3.Row, exported: dict[str, Any], volatile: list[str]) -> str:
    for column, value in dict(row).items():
        differs = exported.get(column) != value and not _is_same_json(value, exported.get(column))
        if differs and not any(fnmatchcase(f"{table}.{column}", pattern) for pattern in volatile):
            return str(column)
    return ""


def _is_same_json(stored: object, exported: object) -> bool:
    """Hermes exports a column of JSON text as the structure that it spells."""
    with suppress(ValueError):
        return isinstance(stored, str) and isinstance(exported, list | dict) and json.loads(stored) == exported
    return False


FACTS = {"exported": Exported()}
