"""Regressions that show only on data which the search must think of."""

import re

import pytest

pytestmark = pytest.mark.nightly


def test_a_dropped_second_reading_loses_what_came_between(notes):
    again = "    settings = json.loads(SETTINGS.read_text()) if settings else {}\n"
    notes.change("    draft.write_text", f"{again}    draft.write_text")
    notes.commit()
    notes.change(again, "")
    assert notes.causes() and "another process changed it" in notes.printed


def test_a_dropped_condition_shows_on_rows_that_no_command_has_made(notes):
    notes.change("created REAL", "created REAL, pinned INTEGER DEFAULT 0")
    notes.change("notes VALUES", "notes (id, name, text, created) VALUES")
    notes.change("WHERE name = ?", "WHERE name = ? AND NOT pinned")
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))  # The shared homes lack the column.
    notes.change(" AND NOT pinned", "")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "pinned" in notes.printed.partition("edited first")[2]


def test_a_condition_that_only_a_near_copy_of_a_row_can_tell(notes):
    notes.change("WHERE name = ?", "WHERE rowid = (SELECT min(rowid) FROM notes WHERE name = ?)")
    notes.commit()
    notes.change("WHERE rowid = (SELECT min(rowid)", "WHERE (name, created) IN (SELECT name, min(created)")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "edited first" in notes.printed


def test_a_list_that_is_replaced_where_it_was_added_to(notes):
    notes.change("options.value}", "options.value, KEY: sorted({*earlier(settings), 'the set command'})}")
    notes.change("def connect", "KEY = 'writers'\nearlier = lambda settings: settings.get(KEY, [])\n\n\ndef connect")
    notes.commit()
    notes.change("*earlier(settings), ", "")
    assert notes.causes() == ["loses .notes/settings.json:writers"]


def test_a_secret_in_a_text_that_is_no_longer_kept_out_of_a_copy(notes):
    notes.change('"text": text}', '"text": text and text.partition("sk-proj")[0]}')
    notes.commit()
    notes.change('text and text.partition("sk-proj")[0]', "text")
    assert notes.causes() and "sk-proj" in notes.printed


def test_a_file_of_the_users_whose_name_the_code_knows(notes):
    tidy = '    for each in FOLDER.glob("old.json"):\n        each.unlink()\n'
    notes.change("    os.replace(draft, SETTINGS)\n", f"    os.replace(draft, SETTINGS)\n{tidy}")
    notes.commit()
    notes.change("FOLDER.glob", "FOLDER.rglob")
    assert notes.causes()[0].endswith("heron/old.json")


def test_a_file_that_is_only_looked_for(notes):
    guard = '    if SETTINGS.with_suffix(".frozen").exists():\n        sys.exit("They are frozen.")\n'
    notes.change("    draft = SETTINGS", f"{guard}    draft = SETTINGS")
    notes.compare(status=0, minutes=0.2)  # The base has no say on what a new marker means.
    notes.commit()
    notes.change('SETTINGS.with_suffix(".frozen")', 'FOLDER.with_suffix(".frozen")')
    assert notes.causes() and "frozen" in notes.printed.partition("edited first: create")[2]


def test_nested_keys_that_only_an_older_release_wrote(notes):
    moved = """    old = settings.get("sync", {}).get("peer", {})
    if old.get("enabled", False) and "address" in old:
        settings["peer"] = old.pop("address")
"""
    notes.change("    draft = SETTINGS", f"{moved}    draft = SETTINGS")
    notes.commit()
    notes.change('settings["peer"] = old.pop', "old.pop")
    assert notes.causes() == ["omits .notes/settings.json:peer"]


def test_a_function_that_only_a_condition_in_its_caller_leads_to(notes):
    moved = '    if settings.get("sync", {}).get("peer", {}).get("is_old"):\n        upgrade(settings)\n'
    notes.change("    draft = SETTINGS", f"{moved}    draft = SETTINGS")
    notes.change("def main", "def upgrade(old):\n    old.update(format=2)\n\n\ndef main")
    notes.commit()
    notes.change("old.update(format=2)", "old.clear()")
    assert notes.causes() and "sync.peer.is_old" in notes.printed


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


def test_a_question_that_is_no_longer_asked(notes):
    notes.change("not options.yes and input", "not options.name and input")
    assert notes.causes() == ["loses .notes/notes.db:notes"] and "answered with 'n'" in notes.printed


def test_a_text_is_made_longer_than_a_limit_that_the_change_names(notes):
    notes.change("options.text, time", "options.text[:40_000], time")
    assert notes.causes() and " characters)" in notes.printed and len(notes.printed) < 10_000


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


@pytest.mark.parametrize(
    ("masked", "cause"), [("write(masked(", "exposes .notes/notes.log"), ("print(masked(", "exposes output")]
)
def test_a_pasted_key_that_is_no_longer_masked(notes, masked, cause):
    target = notes.target(logs=[".notes/*.log"])
    notes.change("import sqlite3\n", "import re\nimport sqlite3\n")
    notes.change("def connect", 'def masked(text):\n    return re.sub(r"sk-\\S+", "***", text)\n\n\ndef connect')
    notes.change('    print("Added.")', '    (FOLDER / "notes.log").open("a").write(masked(options.text))')
    shown = '    (log := FOLDER / "notes.log").touch()\n    print(masked(log.read_text()))\n'
    notes.change("    Path(options.output)", f"{shown}    Path(options.output)")
    notes.commit()
    notes.change(masked, masked.replace("masked", "str"))
    assert notes.causes("--target", target) == [cause]


def test_a_dry_run_that_does_the_work(notes):
    guard = "    if options.dry_run:\n        return\n"
    notes.change("    FOLDER.mkdir(exist_ok=True)\n    try", f"{guard}    FOLDER.mkdir(exist_ok=True)\n    try")
    notes.change('"key", "value")', '"key", "value").add_argument("--dry-run", action="store_true")')
    notes.commit()
    notes.change(guard, guard.replace("return", "print()"))
    assert notes.causes() and "--dry-run" in notes.printed


def test_a_copy_that_overlooks_the_wal(notes):
    notes.change("    return database\n", '    database.execute("PRAGMA journal_mode = wal")\n    return database\n')
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change("rows = connect()", """rows = sqlite3.connect(f"file:{FOLDER}/notes.db?immutable=1", uri=True)""")
    assert any(each.startswith(("omits", "alters")) for each in notes.causes())


def test_a_script_that_is_replaced_and_can_no_longer_be_run(notes):
    notes.change("in rows]))\n", "in rows]))\n    Path(options.output).chmod(0o644)\n")
    assert notes.causes() and "chmod" in notes.printed


def test_a_statement_that_is_moved_shows_in_a_run_that_skips_it(notes):
    notes.change("    os.replace(draft", "    if not settings:\n        print('A first one.')\n    os.replace(draft")
    notes.commit()
    notes.change("    os.replace(draft", "        os.replace(draft")
    assert notes.causes()


def test_a_method_that_is_removed_leaves_its_work_to_the_base_class(notes):
    override = "    def __or__(self, other):\n        return {**self, **other}\n"
    careless = "class Careless(dict):\n    def __or__(self, other):\n        return other\n"
    notes.change("def connect", f"{careless}\n\nclass Settings(Careless):\n    kind = 1\n\n{override}\n\ndef connect")
    notes.change("dumps(settings |", "dumps(Settings(settings) |")
    notes.commit()
    notes.change(f"\n{override}", "")
    assert notes.causes()[0].startswith("loses .notes/settings.json")


def test_a_name_that_is_only_begun(notes):
    notes.change("WHERE name = ?", "WHERE name = ?1 OR (length(?1) < 3 AND name LIKE ?1 || '%')")
    assert notes.causes() == ["loses .notes/notes.db:notes"]


def test_a_value_that_is_cut_at_a_mark(notes):
    notes.change("options.key: options.value", 'options.key: options.value.split("|")[0]')
    assert notes.causes() and re.search(r"; base [^|\n]*\|[^\n]*; new [^|\n]*$", notes.printed, re.MULTILINE)


def test_a_prompt_is_answered_while_another_thread_keeps_waking(notes):
    poll = "threading.Thread(target=lambda: [time.sleep(0.05) for _ in range(10**6)], daemon=True).start()"
    notes.change("import time\n", "import threading\nimport time\n")
    notes.change("    if not options.yes and input", f"    {poll}\n    if input")
    notes.commit()
    notes.change('!= "y":', '== "never":')
    assert notes.causes() == ["loses .notes/notes.db:notes"]


def test_an_optional_value_that_only_another_record_has(notes):
    hosts = 'settings.setdefault("hosts", {"first": {"port": 1}, "second": {"port": 2, "skips": ["a"]}})'
    kept = '    settings["hosts"]["first"] = {**settings["hosts"]["first"], "port": options.value}\n'
    notes.change("    draft = SETTINGS", f"    {hosts}\n{kept}    draft = SETTINGS")
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change('"port": options.value}', '"port": options.value, "skips": []}')
    assert notes.causes() == ["loses .notes/settings.json:hosts.first.skips"]


def first_used_on_an_empty_home(notes, line):
    """The corpus then has that command only on a home in which it has nothing to harm."""
    return "--target", notes.target(compare={"history": {"today": [line]}})


def test_a_folder_that_only_the_new_version_looks_into(notes):
    tidy = "    for (id,) in connect().execute('SELECT id FROM notes WHERE 0'):\n"
    tidy += "        shutil.rmtree(FOLDER / id, ignore_errors=True)\n"
    notes.change("import sqlite3\n", "import shutil\nimport sqlite3\n")
    notes.change('    print("Added.")', f'{tidy}    print("Added.")')
    notes.commit()
    notes.change("WHERE 0", "WHERE 1")
    causes = notes.causes(*first_used_on_an_empty_home(notes, "notes add wren sings"))
    assert causes[0].startswith("loses") and "edited first: create" in notes.printed


def test_a_kill_is_swept_where_the_file_has_something_to_lose(notes):
    notes.change('SETTINGS.with_suffix(".new")', "SETTINGS")
    notes.change("os.replace(draft, SETTINGS)", "draft.chmod(0o600)")
    assert notes.causes(*first_used_on_an_empty_home(notes, "notes set size 3"))[0].startswith("kill")


def test_settings_that_come_to_be_printed_hold_a_secret(notes):
    notes.change("in rows]))\n", "in rows]))\n    print(SETTINGS.exists() and SETTINGS.read_bytes())\n")
    assert notes.causes(*first_used_on_an_empty_home(notes, "notes set sound on")) == ["exposes output"]


def test_a_part_of_a_text_that_comes_to_match_two(notes):
    forget = """def forget(options):
    lines = (FOLDER / "facts.txt").read_text().splitlines()
    found = [line for line in lines if options.text in line]
    if len(found) != 1:
        sys.exit("It must match one.")
    (FOLDER / "facts.txt").write_text("".join(f"{line}\\n" for line in lines if line not in found))


def main"""
    history = "mkdir .notes; echo Herons eat fish > .notes/facts.txt; echo Kites fly >> .notes/facts.txt"
    uses = {"history": {"today": [history]}, "examples": ["notes forget 'Herons eat fish'"]}
    target = notes.target(compare=uses)
    notes.change("def main", forget)
    notes.change("    options = parser", '    command("forget", forget, "text")\n    options = parser')
    notes.commit()
    notes.change("len(found) != 1", "len({each[:9] for each in found}) != 1")
    assert notes.causes("--target", target) == ["loses .notes/facts.txt"] and "edited first: twin" in notes.printed


def test_an_empty_value_that_is_taken_for_none(notes):
    notes.change("options.key: options.value", 'options.key: options.value if options.value is not None else "unset"')
    notes.commit()
    notes.change("options.value is not None", "options.value")
    assert notes.causes() and "''`" in notes.printed


def test_a_loop_that_ends_after_the_first_value(notes):
    drop = """def drop(options):
    for name in options.names:
        with connect() as database:
            database.execute("DELETE FROM notes WHERE name = ?", (name,))


def main"""
    notes.change("def main", drop)
    notes.change('    command("add"', '    command("drop", drop).add_argument("names", nargs="+")\n    command("add"')
    notes.commit()
    notes.change("in options.names:", "in options.names[:2]:")
    assert notes.causes() == ["leaves .notes/notes.db:notes"]


def test_a_file_that_only_the_old_pattern_matches(notes):
    tidy = '    for each in FOLDER.glob(f"dump_{options.name}_*.json"):\n        each.unlink()\n'
    notes.change("    sys.exit(0 if", f"{tidy}    sys.exit(0 if")
    notes.commit()
    notes.change("}_*.json", "}.json")
    assert notes.causes() and "edited first: create home/.notes dump_" in notes.printed


def test_a_setting_that_a_caller_passes_gets_the_number_that_it_is_compared_with(notes):
    helpers = """def how_many(config):
    return config.get("history", {}).get("length", 5000)


def trimmed(record, most):
    if most <= 7:
        return record
    return dict(list(record.items())[:5000 if most > 7 else 0])


def main"""
    notes.change("def main", helpers)
    notes.change("    draft = SETTINGS", "    settings = trimmed(settings, how_many(settings))\n    draft = SETTINGS")
    notes.commit()
    notes.change("most <= 7", "most < 7")
    assert notes.causes() and "history.length 7" in notes.printed


def test_an_input_gets_each_line_twice(notes):
    load = """def load(options):
    runs = []
    for line in Path(options.file).read_text().splitlines():
        if runs and runs[-1] == line:
            runs[-1] += line
        else:
            runs.append(line)
    SETTINGS.write_text(json.dumps(runs))


def main"""
    uses = {"history": {"today": ["mkdir .notes; (echo ab; echo cd) > in.log"]}, "examples": ["notes load in.log"]}
    target = notes.target(compare=uses)
    notes.change("def main", load)
    notes.change('    command("add"', '    command("load", load, "file")\n    command("add"')
    notes.commit()
    notes.change("] += line", "] = line")
    assert notes.causes("--target", target) and "edited first: twin home/in.log" in notes.printed


def test_a_file_that_only_the_base_removes(notes):
    tidy = '    (FOLDER / f"{options.name}.draft").unlink(missing_ok=True)\n'
    notes.change("    sys.exit(0 if", f"{tidy}    sys.exit(0 if")
    notes.commit()
    notes.change(tidy, "")
    assert notes.causes()[0].startswith("leaves") and ".draft" in notes.printed


def test_a_folder_that_is_no_longer_made(notes):
    copy = """    with contextlib.suppress(OSError):
        (FOLDER / "copies/last").mkdir(parents=True, exist_ok=True)
        (FOLDER / "copies/last/settings.json").write_text(json.dumps(settings))
"""
    uses = {"given": {"files": {".notes/copies/last/settings.json": "{}", ".notes/settings.json": "{}"}}}
    target = notes.target(compare=uses)
    notes.change("import json\n", "import contextlib\nimport json\n")
    notes.change("    draft = SETTINGS", f"{copy}    draft = SETTINGS")
    notes.commit()
    notes.change("parents=True, ", "")
    assert notes.causes("--target", target) and "edited first: remove home/.notes/copies." in notes.printed
