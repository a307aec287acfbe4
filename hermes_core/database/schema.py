"""Creates `state.db` in schema 11, which Hermes 0.13.0 uses and later releases upgrade."""

from pathlib import Path

from hermes_core import files
from hermes_core.database import connections, search_index, wal
from hermes_core.system import syncing

VERSION = 11

_SESSION_COLUMNS = {
    "TEXT": "user_id model model_config system_prompt end_reason title billing_provider billing_base_url billing_mode "
    "cost_status cost_source pricing_version handoff_state handoff_platform handoff_error",
    "INTEGER DEFAULT 0": "message_count tool_call_count api_call_count input_tokens output_tokens cache_read_tokens "
    "cache_write_tokens reasoning_tokens",
    "REAL": "ended_at estimated_cost_usd actual_cost_usd",
}
_MESSAGE_COLUMNS = {
    "TEXT": "content tool_call_id tool_calls tool_name finish_reason reasoning reasoning_content reasoning_details "
    "codex_reasoning_items codex_message_items",
    "INTEGER": "token_count",
}


def create(path: Path) -> None:
    """Creates the file atomically, so that an empty `state.db` always means damage."""
    with files.partial(path) as draft:
        with connections.creating(draft) as connection:
            search = _search("messages_fts", "content") + _search("messages_fts_trigram", "content, tokenize='trigram'")
            mode = "DELETE" if wal.has_reset_bug() else "WAL"
            connection.executescript(f"BEGIN; {_tables()} {search} COMMIT; PRAGMA journal_mode={mode}")
        syncing.sync_file(draft)
        files.rename_to_new(draft, path)


def _columns(by_type: dict[str, str]) -> str:
    return ", ".join(f"{name} {kind}" for kind, names in by_type.items() for name in names.split())


def _tables() -> str:
    return f"""
        CREATE TABLE schema_version (version INTEGER NOT NULL);
        INSERT INTO schema_version VALUES ({VERSION});
        CREATE TABLE state_meta (key TEXT PRIMARY KEY, value TEXT);
        CREATE TABLE sessions (id TEXT PRIMARY KEY, source TEXT NOT NULL, started_at REAL NOT NULL,
            parent_session_id TEXT REFERENCES sessions(id), {_columns(_SESSION_COLUMNS)});
        CREATE TABLE messages (id INTEGER PRIMARY KEY AUTOINCREMENT, session_id TEXT NOT NULL REFERENCES sessions(id),
            role TEXT NOT NULL, timestamp REAL NOT NULL, {_columns(_MESSAGE_COLUMNS)});
        CREATE INDEX idx_sessions_source ON sessions(source);
        CREATE INDEX idx_sessions_parent ON sessions(parent_session_id);
        CREATE INDEX idx_sessions_started ON sessions(started_at DESC);
        CREATE UNIQUE INDEX idx_sessions_title_unique ON sessions(title) WHERE title IS NOT NULL;
        CREATE INDEX idx_messages_session ON messages(session_id, timestamp);
    """


def _search(name: str, definition: str) -> str:
    text = search_index.indexed_text("new")
    add = f"INSERT INTO {name}(rowid, content) VALUES (new.id, {text});"
    drop = f"DELETE FROM {name} WHERE rowid = old.id;"
    return f"""
        CREATE VIRTUAL TABLE {name} USING fts5({definition});
        CREATE TRIGGER {name}_insert AFTER INSERT ON messages BEGIN {add} END;
        CREATE TRIGGER {name}_delete AFTER DELETE ON messages BEGIN {drop} END;
        CREATE TRIGGER {name}_update AFTER UPDATE ON messages BEGIN {drop} {add} END;
    """
