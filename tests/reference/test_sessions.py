import json
import os

from tests.reference.driving import contents, execute, insert, query, rows, smash, tree


def test_export_has_every_session_message_and_column(hermes):
    execute(hermes.database, "ALTER TABLE messages ADD COLUMN novel TEXT DEFAULT 'é'")
    hermes.hold(insert("only in the WAL"))
    sessions, messages = rows(hermes.database)
    hermes("sessions", "export", "all.jsonl").says(f"Exported {len(sessions)} sessions to all.jsonl")
    exported = [json.loads(line) for line in (hermes.scratch / "all.jsonl").read_bytes().splitlines()]
    assert sorted(tuple(session.values())[:-2] for session in exported) == sessions
    found = sorted((message["id"], message["novel"]) for session in exported for message in session["messages"])
    assert found == [(message[0], "é") for message in messages]
    assert exported[0]["messages"][-1]["content"] == "only in the WAL"
    listed = [line.split()[-1] for line in hermes("sessions", "list").says().output.splitlines()[1:]]
    assert listed == [session["id"] for session in exported]


def test_a_failed_export_leaves_the_earlier_one(hermes):
    (hermes.scratch / "all.jsonl").write_text("earlier")
    hermes("sessions", "export", "all.jsonl", file_size_max=40_000).says("File too large", status=1)
    smash(hermes.database, "messages", leaf=True)
    hermes("sessions", "export", "all.jsonl").says("could not read one of its pages", status=1)
    assert tree(hermes.scratch) == {"all.jsonl": b"earlier"}


def test_an_undone_message_is_not_exported(hermes):
    first_of_each = "SELECT min(id) FROM messages GROUP BY session_id"
    execute(hermes.database, f"UPDATE messages SET active = 0 WHERE id IN ({first_of_each})")
    assert "⚠" not in hermes("sessions", "export", "all.jsonl").says().output
    exported = map(json.loads, (hermes.scratch / "all.jsonl").read_bytes().splitlines())
    found = sorted((message["id"],) for session in exported for message in session["messages"])
    assert found == query(hermes.database, "SELECT id FROM messages WHERE active ORDER BY id")


def test_a_home_with_no_database_has_no_sessions_and_gains_no_file(hermes):
    hermes.database.unlink()
    hermes("sessions", "list").says("No sessions found.")
    hermes("sessions", "export", "all.jsonl").says("no session database", status=1)
    assert not hermes.database.exists()


def test_recovery_of_a_sound_file_is_complete_and_never_overwrites(hermes):
    hermes.hold(insert("only in the WAL")).kill()
    before = tree(hermes.root)
    assert "⚠" not in hermes("sessions", "recover", "-o", "new.db").says("Recovered").output
    assert rows(hermes.scratch / "new.db") == rows(hermes.database)
    hermes("sessions", "recover", "--source", "new.db", "-o", hermes.database).says("already exists", status=1)
    assert tree(hermes.root) == before


def test_recovery_reads_a_file_that_was_cut_short(hermes):
    execute(hermes.database, ";".join(insert(f"{number} " + "x" * 3000) for number in range(60)))
    before = contents(hermes.database)
    os.truncate(hermes.database, hermes.database.stat().st_size - 20 * 4096)
    hermes("sessions", "recover", "-o", "new.db").says("could not be read")
    assert set(before[:-40]) <= set(contents(hermes.scratch / "new.db")) < set(before)


def test_messages_whose_session_is_lost_are_recovered_under_a_stand_in(hermes):
    before = contents(hermes.database)
    smash(hermes.database, "sessions")
    hermes("sessions", "recover", "-o", "new.db").says("stand-in")
    assert contents(hermes.scratch / "new.db") == before
    assert query(hermes.scratch / "new.db", "PRAGMA foreign_key_check") == []


def test_a_prompt_that_is_stored_apart_is_exported(make):
    hermes = make(database={"shared_prompts": True})
    stored = query(hermes.database, "SELECT id, prompt FROM sessions JOIN system_prompts ON hash = system_prompt_hash")
    hermes("sessions", "export", "all.jsonl").says()
    exported = map(json.loads, (hermes.scratch / "all.jsonl").read_bytes().splitlines())
    assert stored and {each["id"]: each["system_prompt"] for each in exported} == dict(stored)
