"""FTS5 indexes. They are checked by reading alone, since their own `integrity-check` needs the write lock."""

import re
import sqlite3
from contextlib import closing

from hermes_core.database import connections
from hermes_core.database.connections import quoted

_PARTS = ("", "_data", "_idx", "_content", "_docsize", "_config")
_TOTALS_ROW = 1
_CJK = "messages_fts_cjk"
_OF_HERMES = ("messages_fts", "messages_fts_trigram", _CJK)


def names(connection: sqlite3.Connection) -> list[str]:
    """Returns Hermes's search indexes, and any that triggers fill. Another may hold the only copy of its text."""
    schema = connection.execute("SELECT name, sql FROM main.sqlite_master WHERE type = 'table'").fetchall()
    searches = [name for name, sql in schema if re.search(r"(?i)\busing\s+fts5\b", sql or "")]
    # Hermes drops the triggers of an index that it finds damaged, so its own are known by name.
    return [name for name in searches if name in _OF_HERMES or triggers(connection, name)]


def triggers(connection: sqlite3.Connection, name: str) -> list[str]:
    schema = connection.execute("SELECT name, sql FROM main.sqlite_master WHERE type = 'trigger'").fetchall()
    return [trigger for trigger, sql in schema if fills(sql, name)]


def is_unsupported(error: Exception) -> bool:
    """Whether the table needs an extension that is not loaded here, which says nothing against its content."""
    return str(error).startswith(("no such tokenizer", "no such module"))


def needing_extension(connection: sqlite3.Connection) -> list[str]:
    """Returns the virtual tables that cannot be created here. Each is tried in a database of its own."""
    query = "SELECT name, sql FROM main.sqlite_master WHERE type = 'table' AND sql LIKE 'CREATE VIRTUAL %'"
    found = []
    for name, sql in connection.execute(query).fetchall():
        try:
            with closing(sqlite3.connect(":memory:")) as trial:
                trial.execute(sql)
        except sqlite3.Error as error:
            if is_unsupported(error):
                found.append(name)
    return found


def fill_detached(connection: sqlite3.Connection, name: str) -> None:
    """Fills an empty index that has no triggers. Hermes puts those back itself, while its `fts_stale` mark is there."""
    table = quoted(name)
    if connection.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [f"{name}_content"]).fetchone():
        connection.execute(f"INSERT INTO {table} (rowid, content) SELECT id, {indexed_text('messages')} FROM messages")
    else:
        connection.execute(f"INSERT INTO {table} ({table}) VALUES ('rebuild')")


def detach_cjk(connection: sqlite3.Connection) -> None:
    """Lets messages be written without the tokenizer. The mark tells Hermes that the index has fallen behind."""
    connection.execute("INSERT OR REPLACE INTO state_meta (key, value) VALUES ('fts_cjk_stale', '1')")
    for trigger in triggers(connection, _CJK):
        connection.execute(f"DROP TRIGGER {quoted(trigger)}")


def indexed_text(row: str) -> str:
    return " || ' ' || ".join(f"coalesce({row}.{column}, '')" for column in ("content", "tool_name", "tool_calls"))


def fills(trigger_sql: str, name: str) -> bool:
    return re.search(rf"(?i)\binto\s+\W?{re.escape(name)}\b", trigger_sql) is not None


def is_part_of(table: str, searches: list[str]) -> bool:
    return any(table == name + part for name in searches for part in _PARTS)


def is_sound(connection: sqlite3.Connection, name: str) -> bool:
    """Walks the whole index, and compares the tokens found with the total that FTS5 keeps for ranking."""
    try:
        connection.execute(f"SELECT 1 FROM main.{quoted(name)} LIMIT 0")  # Only this names a missing tokenizer.
        connection.execute("DROP TABLE IF EXISTS temp.vocabulary")
        connection.execute(f"CREATE VIRTUAL TABLE temp.vocabulary USING fts5vocab(main, {quoted(name)}, row)")
        # An index made with `detail=none` counts no tokens: its sum is NULL, and only the walk is checked.
        terms, tokens = connection.execute("SELECT count(*), sum(cnt) FROM temp.vocabulary").fetchone()
        row = connection.execute(f"SELECT block FROM {quoted(name + '_data')} WHERE id = ?", [_TOTALS_ROW]).fetchone()
    except sqlite3.DatabaseError as error:
        if connections.may_pass(error):
            raise
        return is_unsupported(error)
    if row is None or not isinstance(row[0], bytes):
        return False
    return (terms > 0 and tokens is None) or (tokens or 0) == sum(_varints(row[0])[1:])


def _varints(data: bytes) -> list[int]:
    numbers, value = [], 0
    for byte in data:
        value = value << 7 | byte & 0x7F
        if byte < 0x80:
            numbers.append(value)
            value = 0
    return numbers
