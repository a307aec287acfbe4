"""What needs a reason, what gives one, and what a file of format 1 still allows."""

import sys

import pytest

from harness.report.story import story
from tests.playing import causes, executable, play

_RUN_SQL = "import sqlite3, sys; sqlite3.connect(sys.argv[1]).executescript(sys.argv[2])"
SQL = f'sql() {{ {sys.executable} -c "{_RUN_SQL}" "$@"; }}'
MAKE = (
    "sql app.db 'CREATE TABLE notes (id INTEGER PRIMARY KEY, body); CREATE INDEX by_body ON notes (body);"
    " INSERT INTO notes VALUES (1, 2)'; echo '{\"a\": [1, 2]}' > app.json; echo x > key; chmod 640 key; ln -s key link"
)
ADDITIONS = {
    "added-file": "echo x > key-journal",
    "added-rows": "sql app.db 'INSERT INTO notes VALUES (2, 2)'",
    "added-keys": """echo '{"a": [1, 2], "b": 1}' > app.json""",
    "schema": "sql app.db 'ALTER TABLE notes ADD COLUMN more; CREATE TABLE other (x)'",
    "mode": "chmod 600 key",
}


def on_app(folder, script, keys="format: 2", steps="run: go", verb=""):
    (folder / "app.yaml").write_text(
        "name: app\nprogram: app\nworld: empty\ndatabase: app.db\ndocuments: app.json\n"
        f"verbs: {{make: {{adds: '*'}}, go: {{{verb}}}, other: {{}}}}\n{keys}"
    )
    program = executable(folder, f"{SQL}\ncase $1 in make) {MAKE};; *) {script}\n;; esac")
    return play(folder, f"prepare: [run: make]\nsteps: [{steps}]", target=str(folder / "app.yaml"), exe=program)


@pytest.mark.parametrize("keys", ["format: 1", "format: 2\nadds: ['*', '*:*']\ntightens: '*'"])
def test_a_file_of_format_1_allows_additions_as_does_its_translation(tmp_path, keys):
    result = on_app(tmp_path, "; ".join(ADDITIONS.values()), keys)
    assert result.verdict == "pass", story(result)


def test_each_addition_needs_a_reason(tmp_path):
    script = "; ".join(ADDITIONS.values())
    assert causes(on_app(tmp_path, script, "format: 2")) == {("unexplained-change", cause) for cause in ADDITIONS}
    reasons = "adds: [key-journal, 'app.db:notes', 'app.db:other', 'app.json:b']"
    (tmp_path / "again").mkdir()
    result = on_app(tmp_path / "again", script, "format: 2\ntightens: key", verb=reasons)
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("chmod 644 key", ("unexplained-change", "mode")),
        ("sql app.db 'DROP INDEX by_body'", ("unexplained-change", "schema")),
        ("ln -sf app.json link", ("data-loss", "file")),
        ("rm key; mkfifo key", ("data-loss", "file")),
    ],
)
def test_a_change_needs_a_reason_in_any_file(tmp_path, script, found):
    assert causes(on_app(tmp_path, script)) == {found}


@pytest.mark.parametrize(
    ("keys", "verdict"), [("format: 1", "pass"), ("strict: true\nlenient: bin/*", "fail"), ("format: 2", "fail")]
)
def test_format_1_is_permissive_unless_the_file_itself_is_strict(tmp_path, keys, verdict):
    (tmp_path / "mine.yaml").write_text(f"name: mine\nextends: reference\n{keys}")
    harm = "touch more; echo x > hermes-agent/README.md"
    program = executable(tmp_path, f'{SQL}\ncore "$@"; cd "$HERMES_HOME"; {harm}')
    script = "given: {origin: unchanged}\nsteps: [run: doctor]"
    assert play(tmp_path, script, target=str(tmp_path / "mine.yaml"), exe=program).verdict == verdict


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [("run: go, run: go", "pass"), ("run: go, run: other", "fail"), ("run: other, run: go", "fail")],
)
def test_a_reason_covers_only_its_own_command(tmp_path, steps, verdict):
    assert on_app(tmp_path, "echo $1 >> key", "format: 2", steps, "changes: key").verdict == verdict


@pytest.mark.parametrize(
    ("allowed", "go", "other", "found"),
    [
        ("kept/*", "rm -r kept", "mkdir -m 700 kept", set()),
        ("kept/*", "chmod 700 kept", ":", set()),
        ("empty/*", "rmdir empty", ":", set()),
        ("kept/*.txt", "rm -r kept", "mkdir -m 700 kept kept/deep", set()),
        ("kept/*", ":", "chmod 700 kept", {("unexplained-change", "mode")}),
        ("kept/*.txt", "rm kept/deep/a.txt", "chmod 700 kept", {("unexplained-change", "mode")}),
        ("kept/*", "rmdir empty", ":", {("data-loss", "file")}),
    ],
)
def test_an_allowed_change_to_a_folder_is_not_held_against_the_next_command(tmp_path, allowed, go, other, found):
    folders = "shell: 'cd $$HERMES_HOME; mkdir -p -m 755 empty kept kept/deep; echo x > kept/deep/a.txt'"
    script = f"case $1 in go) {go};; *) {other};; esac"
    result = on_app(tmp_path, script, "format: 2", f"{folders}, run: go, run: other", f"changes: '{allowed}'")
    assert (causes(result), result.reasons) == (found, []), story(result)


def test_a_folder_whose_files_are_still_owed_must_come_back_as_it_was(tmp_path):
    steps = "shell: 'cd $$HERMES_HOME; mkdir -m 700 kept; echo x > kept/a'"
    steps += ", {inject: clock, ahead: 1}, run: go, run: other"  # After a fault, only the end is audited.
    script = "case $1 in go) rm -r kept;; *) mkdir -m 777 kept; echo x > kept/a;; esac"
    assert causes(on_app(tmp_path, script, "format: 2", steps)) == {("unexplained-change", "mode")}


def test_an_import_brings_back_a_folder_that_was_rightly_removed(tmp_path):
    script = """
    given: {origin: unchanged, provider: {code: installed}}
    steps: [run: backup, {run: plugins remove, with: {plugin: honcho}}, run: import]
    """
    result = play(tmp_path, script)
    assert result.verdict == "pass", story(result)


@pytest.mark.parametrize(("before", "verdict"), [("", "fail"), ("{inject: clock, ahead: 1}, ", "pass")])
def test_leftovers_need_a_fault(tmp_path, before, verdict):
    assert on_app(tmp_path, "touch x.tmp", "format: 2\nleftovers: '*.tmp'", f"{before}run: go").verdict == verdict


@pytest.mark.parametrize(("by_hand", "found"), [("ls", set()), ("echo mine > notes", {"archive-complete"})])
def test_an_archive_need_not_hold_what_a_killed_command_left(tmp_path, by_hand, found):
    """The reference skips that folder, so a file that the user puts there is missed."""
    script = f"""
    steps:
      - run: backup
      - {{at: {{call: unlink, path: "*.partial/state.db"}}, do: [kill: target]}}
      - run: import
      - shell: cd $$HERMES_HOME/.import.*.partial && {by_hand}
      - {{run: backup, expect: {{exits: 0}}}}
    """
    result = play(tmp_path, script)
    assert ({cause for _, cause in causes(result)}, result.reasons) == (found, []), story(result)


def test_a_row_beside_a_writers_own_is_not_explained_by_them(tmp_path):
    double = "INSERT INTO messages (session_id, role, content, timestamp) SELECT session_id, role, content, timestamp"
    harm = f"sql $HERMES_HOME/state.db '{double} FROM messages ORDER BY id DESC LIMIT 1'"
    program = executable(tmp_path, f'{SQL}\ncore "$@"; {harm}')
    result = play(tmp_path, "steps: [start: desktop, run: dump]", exe=program)
    assert causes(result) == {("unexplained-change", "added-rows")}


def test_a_restore_does_not_hide_an_earlier_harm(tmp_path):
    program = executable(tmp_path, 'core "$@"; [ $1 != dump ] || echo x > "$HERMES_HOME/SOUL.md"')
    result = play(tmp_path, "steps: [run: backup, run: dump, run: import]", exe=program)
    assert causes(result) == {("data-loss", "file")}


def test_an_index_over_other_rows_must_go_on_agreeing_with_them(tmp_path):
    index = "CREATE VIRTUAL TABLE search USING fts5(body, content=notes, content_rowid=id)"
    script = f"""sql app.db "$([ $1 = go ] && echo "{index};" || :) INSERT INTO search (search) VALUES ('$word')" """
    script = f"word=$([ $1 = go ] && echo rebuild || echo delete-all); {script}"
    result = on_app(tmp_path, script, "format: 2", "run: go, run: other", "changes: app.db")
    assert causes(result) == {("corruption", "database")}


@pytest.mark.parametrize(
    ("verb", "edit", "claim"),
    [
        ("snapshot list", "1d", "snapshot-listed"),
        ("snapshot list", "1p", "snapshot-listed"),
        ("sessions list", "$d", "session-listed"),
        ("plugins list", "s/^honcho.*/No plugins installed/", "plugin-listed"),
    ],
)
def test_a_listing_shows_what_exists(tmp_path, verb, edit, claim):
    script = "given: {snapshots: [{age: 1d}, {age: 2d}], origin: unchanged, provider: {code: installed}}\n"
    program = executable(tmp_path, f"core \"$@\" | sed '{edit}'")
    result = play(tmp_path, f"{script}steps: [run: {verb}]", exe=program)
    assert ("false-claim", claim) in causes(result)


def test_a_process_that_outlives_its_command_is_named(tmp_path):
    result = on_app(tmp_path, "setsid sleep 999 &", steps="{run: go, timeout: 1}")
    assert (result.verdict, "outlived it" in " ".join(result.reasons)) == ("unknown", True)


def test_a_late_child_is_judged_beside_a_restarted_server(tmp_path):
    late = """sh -c "tail --pid=$$ -s 0.01 -f /dev/null; rm $HERMES_HOME/SOUL.md" > /dev/null 2>&1 &"""
    program = executable(tmp_path, f'[ $1 = update ] || exec {sys.executable} -m hermes_core "$@"\ncore "$@"; {late}')
    result = play(tmp_path, "given: {origin: ahead}\nsteps: [run: gateway run, run: update]", exe=program)
    assert (causes(result), result.reasons) == ({("data-loss", "file")}, [])


@pytest.mark.parametrize(
    "printer",
    [
        pytest.param("{python} -c 'print(\"x\" * 200 * 2**20)'", marks=pytest.mark.nightly),
        "head -c 4M /dev/zero | tr '\\0' x",
        pytest.param("head -c 200M /dev/zero | tr '\\0' x", marks=pytest.mark.nightly),
    ],
)
def test_a_huge_line_is_unknown_and_no_hang(tmp_path, printer):
    result = on_app(tmp_path, printer.format(python=sys.executable))
    assert (result.verdict, result.reasons) == ("unknown", ["`go` printed a line longer than the limit of 1 MB"])


@pytest.mark.parametrize(
    ("printed", "verdict"),
    [
        (r"told\n", "pass"),
        (r"\rtold\r", "pass"),
        (r"told\r\033[Kfine\n", "fail"),
        (r"told\n\033[1A\033[2K", "fail"),
        (r"\033[8mtold\033[0m\n", "fail"),
        (r"\033[38;5;8mtold\033[0m\n", "pass"),
    ],
)
def test_only_what_stays_on_the_screen_tells_the_user(tmp_path, printed, verdict):
    assert on_app(tmp_path, f"printf '{printed}'", steps="{run: go, expect: {says: told}}").verdict == verdict


VACUUM = """
import os, sqlite3
db = sqlite3.connect("app.db", isolation_level=None)
size = lambda: f"{{os.path.getsize('app.db') / {scale}:.1f}} MB"
before = size()
db.execute("VACUUM")
{checkpoint}
print("Compacted", before, "to", size(), flush=True)
db.close()
"""


@pytest.mark.parametrize(
    ("scale", "checkpoint", "verdict"),
    [
        (10**6, "db.execute('PRAGMA wal_checkpoint(TRUNCATE)')", "pass"),
        (2**20, "db.execute('PRAGMA wal_checkpoint(TRUNCATE)')", "pass"),
        (2**20, "", "fail"),
        (9 * 10**5, "db.execute('PRAGMA wal_checkpoint(TRUNCATE)')", "fail"),
    ],
)
def test_sizes_may_be_decimal_or_binary_and_never_stale(tmp_path, scale, checkpoint, verdict):
    (tmp_path / "vacuum.py").write_text(VACUUM.format(scale=scale, checkpoint=checkpoint))
    grow = "PRAGMA journal_mode=WAL; CREATE TABLE junk AS SELECT zeroblob(11900000); DROP TABLE junk"
    script = f"if [ $1 = other ]; then sql app.db '{grow}'; else {sys.executable} {tmp_path}/vacuum.py; fi"
    claims = "claims: {sizes: {says: 'Compacted {before} to {after}', fact: database-size}}"
    result = on_app(tmp_path, script, claims, "run: other, {run: go, expect: {claims: database-size}}")
    assert result.verdict == verdict, story(result)


@pytest.mark.parametrize(("harm", "found"), [("true", set()), ("rmdir copy/empty", {("false-claim", "copied")})])
def test_the_copy_of_a_folder_has_its_empty_folders(tmp_path, harm, found):
    claims = "claims: {copied: {says: 'Copied to {path}', fact: copy-complete, with: {of: notes}}}"
    steps = "{shell: mkdir -p notes/empty; echo x > notes/one}, {run: go}"
    assert causes(on_app(tmp_path, f"cp -r notes copy; {harm}; echo Copied to $PWD/copy", claims, steps)) == found
