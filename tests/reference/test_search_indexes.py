"""Search indexes that Hermes has detached, or that need an extension."""

import pytest

from tests.reference.driving import contents, execute, insert, query, rows, smash

OVER_MESSAGES = "content, content='messages', content_rowid='id'"


def detach(database):
    triggers = query(database, "SELECT name FROM sqlite_master WHERE type = 'trigger'")
    execute(database, "".join(f"DROP TRIGGER {name};" for (name,) in triggers))
    execute(database, "INSERT INTO state_meta VALUES ('fts_stale', '1')")


def needs_tokenizer(name):
    changed = "replace(sql, 'unicode61', 'cjk_unicode61')"
    return f"PRAGMA writable_schema=ON; UPDATE sqlite_master SET sql = {changed} WHERE name = '{name}'"


@pytest.mark.parametrize(
    "damage",
    [
        "DELETE FROM messages_fts_config",
        "UPDATE messages_fts_data SET block = zeroblob(length(block)) WHERE id > 10",
        f"""DROP TABLE messages_fts; CREATE VIRTUAL TABLE messages_fts USING fts5({OVER_MESSAGES});
        INSERT INTO messages_fts (messages_fts) VALUES ('rebuild'); DELETE FROM messages_fts_data WHERE id > 10""",
    ],
    ids=["settings", "segments", "external-content"],
)
def test_a_detached_index_is_index_damage(hermes, damage):
    detach(hermes.database)
    execute(hermes.database, f"{damage}; {insert('needle')}")
    before = rows(hermes.database)
    snapshot = hermes("backup", "--quick").says().find(r"created: (\S+)")
    hermes("snapshot", "restore", snapshot).says()
    assert "⚠" not in hermes("sessions", "recover", "-o", "new.db").says().output
    hermes(*hermes("doctor").says("has index damage", status=1).advice).says("Rebuilt the indexes")
    for database in (hermes.database, hermes.scratch / "new.db"):
        assert rows(database) == before
        assert len(query(database, "SELECT 1 FROM messages_fts WHERE messages_fts MATCH 'needle'")) == 1
        assert query(database, "SELECT value FROM state_meta WHERE key = 'fts_stale'") == [("1",)]


def test_an_index_with_hermes_own_tokenizer_is_healthy(hermes):
    execute(
        hermes.database,
        f"""CREATE VIEW spoken AS SELECT id, content FROM messages WHERE role != 'tool';
        CREATE VIRTUAL TABLE messages_fts_cjk
            USING fts5(content, content='spoken', content_rowid='id', tokenize='unicode61');
        INSERT INTO messages_fts_cjk (messages_fts_cjk) VALUES ('rebuild');
        CREATE TRIGGER messages_fts_cjk_insert AFTER INSERT ON messages BEGIN
            INSERT INTO messages_fts_cjk (rowid, content) VALUES (new.id, new.content); END;
        {needs_tokenizer("messages_fts_cjk")}""",
    )
    hermes("doctor").says("All checks passed")
    hermes("sessions", "recover", "-o", "new.db").says("messages_fts_cjk is left out")
    assert rows(hermes.scratch / "new.db") == rows(hermes.database)
    assert query(hermes.scratch / "new.db", "SELECT name FROM sqlite_master WHERE name LIKE '%cjk%'") == []
    hermes.gateway()
    hermes.deliver("hello")
    assert contents(hermes.database).count("hello") == 1
    assert query(hermes.database, "SELECT value FROM state_meta WHERE key = 'fts_cjk_stale'") == [("1",)]


def test_a_table_that_needs_an_extension_and_has_its_own_text_is_recovered_whole(hermes):
    notes = "CREATE VIRTUAL TABLE notes USING fts5(text, tokenize='unicode61'); INSERT INTO notes VALUES ('Mine.')"
    execute(hermes.database, f"{notes}; {needs_tokenizer('notes')}")
    hermes("doctor").says("All checks passed")
    hermes("backup", "--quick").says()
    hermes("sessions", "recover", "-o", "new.db").says()
    for sql in (
        "SELECT sql FROM sqlite_master WHERE name LIKE 'notes%' ORDER BY name",
        "SELECT * FROM notes_content",
        "SELECT * FROM notes_data",
    ):
        assert query(hermes.scratch / "new.db", sql) == query(hermes.database, sql) != []
    smash(hermes.database, "messages")
    hermes("doctor").says("structural corruption (table messages)", status=1)
    hermes("backup", "--quick").says(status=1)
