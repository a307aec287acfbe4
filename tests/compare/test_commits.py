"""Whole comparisons of a small program with changed copies of itself."""

import sqlite3
from contextlib import closing

import pytest

from harness.programs.files import write_files
from tests.compare.conftest import Project
from tests.integration.support import harness, tool

nightly = pytest.mark.nightly
BY_PREFIX = "WHERE name = ?", "WHERE name LIKE ? || '%'"
SAVE = "    draft.write_text(json.dumps(settings | {options.key: options.value}))\n    os.replace(draft, SETTINGS)\n"
NEW_COMMAND = "    options = parser.parse_args()\n", '    command("tidy", tidy)\n    options = parser.parse_args()\n'


def names_in(home):
    with closing(sqlite3.connect(next(home.rglob("notes.db")))) as database:
        return {name for (name,) in database.execute("SELECT name FROM notes")}


def test_a_regression_is_caught_and_a_harmless_commit_passes(notes):
    notes.change(*BY_PREFIX)
    (violation,) = notes.compare(status=1)["violations"]
    assert violation["cause"].startswith("loses ") and violation["cause"].endswith("notes.db:notes")
    assert violation["message"].startswith("`notes remove ")
    assert "LIKE" in violation["location"]["source"]
    assert names_in(notes.out / "homes/new") < names_in(notes.out / "homes/base")

    notes.change(*reversed(BY_PREFIX))
    notes.change("Added.", "Saved the note.")
    assert "1 of 1 changed statement reached" in notes.compare(status=0)["notes"]


@nightly
def test_a_new_file_and_a_new_key_pass(notes):
    notes.change('print("Added.")', 'print("Added.")\n    (FOLDER / "last-use").write_text(str(time.time()))')
    notes.change('"text": text}', '"text": text, "length": len(text)}')
    assert "2 of 2 changed statements reached" in notes.compare(status=0)["notes"]


@nightly
@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("options.name, options.text,", "options.name, options.text[:200],", "omits|alters"),
        ("options.text, time.time()", "options.text, time.time() - 86400", "omits|alters"),
        ("name, text FROM notes", "name, text FROM notes GROUP BY text", "omits|alters"),
        ("removed = database.execute(", "removed = 1 or database.execute(", "leaves"),
        ("settings | {", "{", "loses"),
        ("0o600", "0o644", "exposes"),
        ("    draft = SETTINGS", "    print(settings)\n    draft = SETTINGS", "exposes output"),
        ("except FileNotFoundError", "except OSError", "loses"),
        ("except FileNotFoundError", "except (FileNotFoundError, ValueError)", "loses"),
        ('!= "y":', '== "never":', "loses"),
        (
            SAVE,
            SAVE.replace("draft.write", "SETTINGS.touch(0o600)\n    SETTINGS.write").replace(
                "os.replace(draft, SETTINGS)", "draft.unlink()"
            ),
            "kill|loses|omits",
        ),
    ],
    ids=[
        "cut-short",
        "wrong-time",
        "copy-holds-less",
        "no-work",
        "other-keys",
        "mode",
        "printed-secret",
        "failed-read",
        "damaged-file",
        "answer-ignored",
        "in-place",
    ],
)
def test_each_kind_of_regression(notes, old, new, cause):
    notes.change(old, new)
    assert any(each.startswith(tuple(cause.split("|"))) for each in notes.causes()), notes.printed


@nightly
@pytest.mark.parametrize(
    "slip", ["", "fcntl.LOCK_SH", "fcntl.LOCK_EX); os.close(lock"], ids=["gone", "shared", "let-go"]
)
def test_a_lock_that_no_longer_guards_shows_in_a_race(notes, slip):
    lock = '    fcntl.flock(lock := os.open(FOLDER / "lock", os.O_CREAT), fcntl.LOCK_EX)\n'
    notes.change("import json\n", "import fcntl\nimport json\n")
    notes.change("    try:\n", f"{lock}    try:\n")
    notes.commit()
    notes.change(lock, slip and lock.replace("fcntl.LOCK_EX", slip))
    assert any(each.startswith("race") for each in notes.causes()), notes.printed


@nightly
def test_a_dropped_second_reading_loses_what_came_between(notes):
    again = "    settings = json.loads(SETTINGS.read_text()) if settings else {}\n"
    notes.change("    draft.write_text", f"{again}    draft.write_text")
    notes.commit()
    notes.change(again, "")
    assert notes.causes() and "another process changed it" in notes.printed


@nightly
def test_a_dropped_condition_shows_on_rows_that_no_command_has_made(notes):
    notes.change("created REAL", "created REAL, pinned INTEGER DEFAULT 0")
    notes.change("notes VALUES", "notes (id, name, text, created) VALUES")
    notes.change("WHERE name = ?", "WHERE name = ? AND NOT pinned")
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))  # The shared homes lack the column.
    notes.change(" AND NOT pinned", "")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "pinned" in notes.printed.partition("edited first")[2]


@nightly
def test_a_condition_that_only_a_near_copy_of_a_row_can_tell(notes):
    notes.change("WHERE name = ?", "WHERE rowid = (SELECT min(rowid) FROM notes WHERE name = ?)")
    notes.commit()
    notes.change("WHERE rowid = (SELECT min(rowid)", "WHERE (name, created) IN (SELECT name, min(created)")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "edited first" in notes.printed


@nightly
def test_a_list_that_is_replaced_where_it_was_added_to(notes):
    notes.change("options.value}", "options.value, KEY: sorted({*earlier(settings), 'the set command'})}")
    notes.change("def connect", "KEY = 'writers'\nearlier = lambda settings: settings.get(KEY, [])\n\n\ndef connect")
    notes.commit()
    notes.change("*earlier(settings), ", "")
    assert notes.causes() == ["loses .notes/settings.json:writers"]


@nightly
def test_a_secret_in_a_text_that_is_no_longer_kept_out_of_a_copy(notes):
    notes.change('"text": text}', '"text": text and text.partition("sk-proj")[0]}')
    notes.commit()
    notes.change('text and text.partition("sk-proj")[0]', "text")
    assert notes.causes() and "sk-proj" in notes.printed


@nightly
def test_a_file_of_the_users_whose_name_the_code_knows(notes):
    tidy = '    for each in FOLDER.glob("old.json"):\n        each.unlink()\n'
    notes.change("    os.replace(draft, SETTINGS)\n", f"    os.replace(draft, SETTINGS)\n{tidy}")
    notes.commit()
    notes.change("FOLDER.glob", "FOLDER.rglob")
    assert notes.causes()[0].endswith("heron/old.json")


@nightly
def test_a_file_that_is_only_looked_for(notes):
    guard = '    if SETTINGS.with_suffix(".frozen").exists():\n        sys.exit("They are frozen.")\n'
    notes.change("    draft = SETTINGS", f"{guard}    draft = SETTINGS")
    notes.compare(status=0, minutes=0.2)  # The base has no say on what a new marker means.
    notes.commit()
    notes.change('SETTINGS.with_suffix(".frozen")', 'FOLDER.with_suffix(".frozen")')
    assert notes.causes() and "frozen" in notes.printed.partition("edited first: create")[2]


@nightly
def test_nested_keys_that_only_an_older_release_wrote(notes):
    moved = """    old = settings.get("sync", {}).get("peer", {})
    if old.get("enabled", False) and "address" in old:
        settings["peer"] = old.pop("address")
"""
    notes.change("    draft = SETTINGS", f"{moved}    draft = SETTINGS")
    notes.commit()
    notes.change('settings["peer"] = old.pop', "old.pop")
    assert notes.causes() == ["omits .notes/settings.json:peer"]


@nightly
def test_a_function_that_only_a_condition_in_its_caller_leads_to(notes):
    moved = '    if settings.get("sync", {}).get("peer", {}).get("is_old"):\n        upgrade(settings)\n'
    notes.change("    draft = SETTINGS", f"{moved}    draft = SETTINGS")
    notes.change("def main", "def upgrade(old):\n    old.update(format=2)\n\n\ndef main")
    notes.commit()
    notes.change("old.update(format=2)", "old.clear()")
    assert notes.causes() and "sync.peer.is_old" in notes.printed


@nightly
def test_an_option_that_is_left_out_and_no_longer_leaves_its_field_alone(notes):
    edit = """
def edit(name, text, created):
    with connect() as database:
        query = "UPDATE notes SET text = coalesce(?, text), created = coalesce(?, created) WHERE name = ?"
        database.execute(query, (text, created, name))


HANDLERS = {}
HANDLERS.update(edit=lambda options: edit(options.name, vars(options).get("text"), options.created))


def main"""
    declared = """    own = command("edit", HANDLERS["edit"], "name", "--created")
    own.add_argument("--text", default=argparse.SUPPRESS)
    options = parser"""
    notes.change("\ndef main", edit)
    notes.change("    options = parser", declared)
    notes.commit()
    notes.change('get("text")', 'get("text", "")')
    assert notes.causes() == ["alters .notes/notes.db:notes.text"]


@nightly
def test_a_link_may_come_to_be_followed_but_not_to_be_replaced(notes):
    replaced, followed = "os.replace(draft, SETTINGS)", "os.replace(draft, SETTINGS.resolve())"
    notes.change(replaced, followed)
    notes.compare(status=0)
    notes.commit()
    notes.change(followed, replaced)
    assert notes.causes() and "link home/.notes/settings.json" in notes.printed


@nightly
def test_a_link_that_comes_to_be_followed_excuses_no_other_file(notes):
    copy = '    if SETTINGS.is_symlink():\n        Path(f"{SETTINGS}.bak").write_text(str(len(settings)))\n'
    notes.change("    os.replace(draft, SETTINGS)\n", f"{copy}    os.replace(draft, SETTINGS)\n")
    notes.commit()
    notes.change(f"{copy}    os.replace(draft, SETTINGS)\n", "    os.replace(draft, SETTINGS.resolve())\n")
    assert notes.causes() == ["omits .notes/settings.json.bak"]


@nightly
def test_a_question_that_is_no_longer_asked(notes):
    notes.change("not options.yes and input", "not options.name and input")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "answered with 'n'" in notes.printed


@nightly
def test_a_text_is_made_longer_than_a_limit_that_the_change_names(notes):
    notes.change("options.text, time", "options.text[:40_000], time")
    assert notes.causes() and " characters)" in notes.printed and len(notes.printed) < 10_000


@nightly
def test_a_setting_gets_a_value_from_the_table_in_which_it_is_looked_up(notes):
    retired = (
        'RETIRED = {"ftp-v1": "sftp"}\n\n\ndef successor(config):\n    return RETIRED.get(config.get("transport"))\n'
    )
    notes.change("def connect", f"{retired}\n\ndef connect")
    notes.change(
        "    draft = SETTINGS",
        '    if new := successor(settings):\n        settings["transport"] = new\n    draft = SETTINGS',
    )
    notes.commit()
    notes.change('settings["transport"] = new', "settings.clear()")
    assert notes.causes() and "ftp-v1" in notes.printed


@nightly
@pytest.mark.parametrize(
    ("masked", "cause"), [("write(masked(", "exposes .notes/notes.log"), ("print(masked(", "exposes output")]
)
def test_a_pasted_key_that_is_no_longer_masked(notes, masked, cause):
    target = notes.tree.with_name("notes.target.yaml")
    target.write_text("name: notes\nprogram: notes\nworld: empty\nlogs: [.notes/*.log]\n")
    notes.change("import sqlite3\n", "import re\nimport sqlite3\n")
    notes.change("def connect", 'def masked(text):\n    return re.sub(r"sk-\\S+", "***", text)\n\n\ndef connect')
    notes.change('    print("Added.")', '    (FOLDER / "notes.log").open("a").write(masked(options.text))')
    shown = '    (log := FOLDER / "notes.log").touch()\n    print(masked(log.read_text()))\n'
    notes.change("    Path(options.output)", f"{shown}    Path(options.output)")
    notes.commit()
    notes.change(masked, masked.replace("masked", "str"))
    assert notes.causes("--target", target) == [cause]


@nightly
def test_a_dry_run_that_does_the_work(notes):
    guard = "    if options.dry_run:\n        return\n"
    notes.change("    FOLDER.mkdir(exist_ok=True)\n    try", f"{guard}    FOLDER.mkdir(exist_ok=True)\n    try")
    notes.change('"key", "value")', '"key", "value").add_argument("--dry-run", action="store_true")')
    notes.commit()
    notes.change(guard, guard.replace("return", "print()"))
    assert notes.causes() and "--dry-run" in notes.printed


@nightly
def test_a_copy_that_overlooks_the_wal(notes):
    notes.change("    return database\n", '    database.execute("PRAGMA journal_mode = wal")\n    return database\n')
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change("rows = connect()", """rows = sqlite3.connect(f"file:{FOLDER}/notes.db?immutable=1", uri=True)""")
    assert any(each.startswith(("omits", "alters")) for each in notes.causes())


@nightly
def test_a_script_that_is_replaced_and_can_no_longer_be_run(notes):
    written = "    Path(options.output).write_text"
    notes.change(written, f"    Path(options.output).unlink(missing_ok=True)\n{written}")
    assert notes.causes() and "chmod" in notes.printed


@nightly
def test_a_secret_that_gets_into_a_copy_from_a_file_that_anyone_can_read(notes):
    notes.change("0o600", "0o644")
    notes.change("    draft = SETTINGS", '    settings["api_key"] = "a41c" * 6\n    draft = SETTINGS')
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change("in rows]))", "in rows] + [SETTINGS.exists() and json.loads(SETTINGS.read_text())]))")
    assert notes.causes()[0].startswith("exposes")


@nightly
def test_a_statement_that_is_moved_shows_in_a_run_that_skips_it(notes):
    notes.change("    os.replace(draft", "    if not settings:\n        print('A first one.')\n    os.replace(draft")
    notes.commit()
    notes.change("    os.replace(draft", "        os.replace(draft")
    assert notes.causes()


@nightly
def test_a_method_that_is_removed_leaves_its_work_to_the_base_class(notes):
    override = "    def __or__(self, other):\n        return {**self, **other}\n"
    careless = "class Careless(dict):\n    def __or__(self, other):\n        return other\n"
    notes.change("def connect", f"{careless}\n\nclass Settings(Careless):\n    kind = 1\n\n{override}\n\ndef connect")
    notes.change("dumps(settings |", "dumps(Settings(settings) |")
    notes.commit()
    notes.change(f"\n{override}", "")
    assert notes.causes()[0].startswith("loses .notes/settings.json")


@nightly
def test_a_name_that_is_only_begun(notes):
    notes.change("WHERE name = ?", "WHERE name = ?1 OR (length(?1) < 3 AND name LIKE ?1 || '%')")
    assert notes.causes() == ["loses .notes/notes.db:notes"]


@nightly
def test_a_value_that_is_cut_at_a_mark(notes):
    notes.change("options.key: options.value", 'options.key: options.value.split("|")[0]')
    assert notes.causes() and "|kite" in notes.printed


@nightly
def test_a_new_setting_may_change_what_is_written(notes):
    asked = 'options.value.upper() if settings.get("shouts") else options.value'
    notes.change("options.key: options.value", f"options.key: {asked}")
    notes.compare(status=0)


@nightly
def test_another_stored_sentence_passes_but_not_with_less_of_the_users_text(notes):
    notes.change("        row = uuid", '        remark = " This one was noted without hurry."\n        row = uuid')
    notes.change("options.text, time", "options.text + remark, time")
    notes.commit()
    choice = '        if options.name:\n            remark = " A note with a name of its own."\n'
    notes.change("        row = uuid", f"{choice}        row = uuid")
    notes.compare(status=0, minutes=0.3)
    notes.change("options.text + remark", "options.text[:200] + remark")
    assert notes.causes() and "...'" in notes.printed


@nightly
def test_a_prompt_is_answered_while_another_thread_keeps_waking(notes):
    poll = "threading.Thread(target=lambda: [time.sleep(0.05) for _ in range(10**6)], daemon=True).start()"
    notes.change("import time\n", "import threading\nimport time\n")
    notes.change("    if not options.yes and input", f"    {poll}\n    if input")
    notes.commit()
    notes.change('!= "y":', '== "never":')
    assert notes.causes() == ["loses .notes/notes.db:notes"]


@nightly
def test_a_new_column_and_a_new_command_pass(notes):
    notes.change(
        "    return database\n",
        """    if "tag" not in [row[1] for row in database.execute("PRAGMA table_info(notes)")]:
        database.execute("ALTER TABLE notes ADD tag DEFAULT 'plain'")
    return database
""",
    )
    notes.change("notes VALUES", "notes (id, name, text, created) VALUES")
    notes.change(*NEW_COMMAND)
    notes.change(
        "def main",
        'def tidy(options):\n    connect().executescript("UPDATE notes SET created = NULL; VACUUM")\n\n\ndef main',
    )
    notes.compare(status=0, minutes=0.5)


@nightly
def test_a_new_command_that_destroys_what_nobody_named(notes):
    notes.change(*NEW_COMMAND)
    notes.change("def main", "def tidy(options):\n    SETTINGS.unlink(missing_ok=True)\n\n\ndef main")
    assert notes.causes() == ["loses .notes/settings.json"]


@nightly
def test_the_printed_line_accepts_a_change_in_its_own_commit_only(notes):
    notes.change(*BY_PREFIX)
    (line,) = notes.causes()
    assert line in notes.printed
    (notes.tree / ".hermes-harness-accept").write_text(
        f"\ufeff# Prefixes are meant.\r\n\r\n  {line.upper()}  # Yes.\r\n"
    )
    assert f"accepted: {line.upper()}" in notes.compare(status=0, minutes=0.2)["notes"]
    notes.commit()
    notes.change("LIKE ? || '%'", "LIKE ? || '%' OR 1")
    assert notes.causes() == [line]


@nightly
def test_a_write_that_nothing_reaches_is_unknown(notes):
    notes.change(
        '    print("Added.")', '    if os.environ.get("NOTES_SERVER"):\n        SETTINGS.unlink()\n    print("Added.")'
    )
    (reason,) = notes.compare(status=3, minutes=0.2)["reasons"]
    assert reason.startswith("nothing reached notes.py:28 in add")


@nightly
def test_a_script_beside_a_folder_that_the_program_lists_is_no_part_of_it(notes):
    write_files(notes.tree, {"tools/skins/plain.css": "", "tools/release.py": "def go(path):\n    path.unlink()\n"})
    notes.change("    options.work(", '    os.listdir(Path(__file__).with_name("tools") / "skins")\n    options.work(')
    notes.commit()
    notes.change("unlink()", "rmdir()", "tools/release.py")
    assert "not reached: tools/release.py:2 in go" in notes.compare(status=0, minutes=0.2)["notes"]


@nightly
@pytest.mark.parametrize("switch", ["HERMES_HARNESS_NAMESPACES", "HERMES_HARNESS_FORKS"])
def test_the_verdicts_hold_without(notes, switch):
    notes.compare(status=0, **{switch: "off"})
    notes.change(*BY_PREFIX)
    assert notes.causes(**{switch: "off"})


@nightly
def test_a_program_in_c(tmp_path, corpus_cache):
    (source := tmp_path / "source").mkdir()
    (source / "jot.c").write_text(r"""
        #include <stdio.h>
        #include <string.h>
        int main(int count, char **words) {
            if (count > 2 && !strcmp(words[1], "add") && strcmp(words[2], "--help"))
                return fprintf(fopen("jots.txt", "a"), "%s\n", words[2]) < 0;
            puts(count > 2 ? "Usage: jot add <text>" : "Usage: jot <command>\n\nCommands:\n  add  Adds a line");
        }""")
    target = tmp_path / "jot.target.yaml"
    target.write_text(f"name: jot\nprogram: jot\nworld: empty\ncompare:\n  build: {tool('gcc')} -o jot jot.c\n")
    jot = Project(tmp_path, corpus_cache, source)
    jot.change("Adds a line", "Adds one line", "jot.c")
    jot.compare("--target", target, status=0, minutes=0.2)
    jot.change('"a"', '"w"', "jot.c")
    assert jot.causes("--target", target) == ["loses jots.txt"]


@pytest.mark.parametrize(("base", "said"), [("no-such-branch", "has no such commit"), ("--all", "has no such commit")])
def test_a_bad_base_is_named(notes, base, said):
    assert said in harness("compare", "--checkout", notes.tree, f"--base={base}", status=2)
