"""Checks an export of sessions, value by value, one session at a time."""

import json
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from harness.facts.base import Fact, Scene, Values, number
from harness.history import Evidence
from harness.rows.sql import Connection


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
        with scene.window.image.connect() as before, scene.now().connect() as now, path.open("rb") as file:
            wanted, seen = {row[0] for row in before.stream("SELECT id FROM sessions")}, set()
            for line, session in enumerate(_sessions(file), 1):
                if not isinstance(session, dict) or not isinstance(session.get("id"), str):
                    return {"wrong": f"line {line} is not a session"}
                if session["id"] in seen:
                    return {"wrong": f"session {session['id']} is there twice"}
                if wrong := _compare_session(
                    [before, now] if scene.now().has_rows else [before], session, scene.volatile
                ):
                    return {"wrong": wrong}
                seen.add(session["id"])
        missing = wanted - seen
        return {
            "wrong": f"{len(missing)} sessions are missing, such as {min(missing)}" if missing else "",
            "lines": len(seen),
        }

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


def _compare_session(moments: list[Connection], session: dict[str, Any], volatile: list[str]) -> str:
    """Compares one exported session.

    It must have what there was at the start, and nothing that the database lacks now.
    """

    def find(query: str, *values: object) -> dict[str, Any] | None:
        return next(filter(None, (each.named_row(query, values) for each in moments)), None)

    if not (stored := find("SELECT * FROM sessions WHERE id = ?", session["id"])):
        return f"session {session['id']} is not in the database"
    if stored.get("system_prompt_hash") and find("SELECT 1 FROM sqlite_master WHERE name = 'system_prompts'"):
        # Hermes stores each prompt once, and an export has it in the session's own column.
        query = "SELECT prompt AS system_prompt FROM system_prompts WHERE hash = ?"
        stored |= find(query, stored["system_prompt_hash"]) or {}
    if column := _differing_column("sessions", stored, session, volatile):
        return f"session {session['id']} has another {column}"
    listed, order = session.get("messages"), []
    for message in listed if isinstance(listed, list) else []:
        number = message.get("id") if isinstance(message, dict) else None
        query = "SELECT * FROM messages WHERE id = ? AND session_id = ?"
        if not isinstance(number, int) or abs(number) >= 2**63 or not (row := find(query, number, session["id"])):
            return f"session {session['id']} has a message that is not in the database"
        if column := _differing_column("messages", row, message, volatile):
            return f"message {number} has another {column}"
        order.append((row["timestamp"], number))
    numbers = [number for _, number in order]
    expected = {row[0] for row in moments[0].stream("SELECT id FROM messages WHERE session_id = ?", [session["id"]])}
    if missing := expected - set(numbers):
        return f"message {min(missing)} is missing"
    if numbers != sorted(set(numbers)) and order != sorted(set(order)):
        return f"the messages of session {session['id']} are repeated, or out of order"
    return ""


def _differing_column(table: str, row: dict[str, Any], exported: dict[str, Any], volatile: list[str]) -> str:
    for column, value in row.items():
        differs = exported.get(column) != value and not _is_same_json(value, exported.get(column))
        if differs and not any(fnmatchcase(f"{table}.{column}", pattern) for pattern in volatile):
            return str(column)
    return ""


def _is_same_json(stored: object, exported: object) -> bool:
    """Whether the two are the same JSON, since Hermes exports a column of JSON text as a structure."""
    with suppress(ValueError):
        return isinstance(stored, str) and isinstance(exported, list | dict) and json.loads(stored) == exported
    return False


FACTS = {"exported": Exported()}
