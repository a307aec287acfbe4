"""The verdicts of whole comparisons, of a small program with changed copies of itself."""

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
            SAVE.replace("draft.write", "SETTINGS.touch()\n    SETTINGS.chmod(0o600)\n    SETTINGS.write").replace(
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
def test_a_lock_that_no_longer_guards_a_read_shows_beside_a_writer(notes):
    lock = "    fcntl.flock(os.open(Path.home(), os.O_RDONLY), fcntl.LOCK_EX)\n"
    reads = '    rows += [(each.name, each.read_text()) for each in sorted(FOLDER.glob("*.json"))]\n'
    notes.change("import json\n", "import fcntl\nimport json\n")
    notes.change("    try:\n", f"{lock}    try:\n")
    notes.change(
        "draft, SETTINGS)\n", 'draft, SETTINGS)\n    (FOLDER / "mirror.json").write_text(SETTINGS.read_text())\n'
    )
    notes.change("    Path(options.output)", f"{lock}{reads}    Path(options.output)")
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change(lock + reads, reads + lock)
    assert any(each.startswith("race") for each in notes.causes()), notes.printed


@nightly
def test_a_race_has_a_rival_though_the_cache_remembers_a_command_that_is_gone(notes):
    # It changes both files whose calls will differ, and so looks like the best rival.
    both = '    command("put", lambda o: (add(o), set_value(o)), "name", "text", "key", "value")\n'
    target = notes.target(compare={"history": {"today": ["notes put wren sings size 3", "notes put kite flies age 2"]}})
    notes.change("    options = parser", f"{both}    options = parser")
    notes.change("import json\n", "import fcntl\nimport json\n")
    notes.commit()
    notes.compare("--target", target, status=0, minutes=0.2)
    notes.change(both, "")
    notes.commit()
    locks = '    connect().executescript("BEGIN IMMEDIATE; COMMIT")\n'
    locks += "    SETTINGS.exists() and fcntl.flock(os.open(SETTINGS, os.O_RDONLY), fcntl.LOCK_SH)\n"
    notes.change("    rows = connect()", f"{locks}    rows = connect()")
    swept = notes.compare("--target", target, status=0, minutes=0.3)["notes"]
    assert (
        any(each.startswith("swept race on `notes export") for each in swept) and "beside `notes put" in notes.printed
    )


@nightly
def test_a_link_may_come_to_be_followed_but_not_to_be_replaced(notes):
    replaced, followed = "os.replace(draft, SETTINGS)", "os.replace(draft, SETTINGS.resolve())"
    notes.change(replaced, followed)
    notes.compare(status=0)
    notes.commit()
    notes.change(followed, replaced)
    assert notes.causes() and next((notes.out / "homes/before").rglob("settings.json")).is_symlink()


@nightly
def test_a_link_that_comes_to_be_followed_excuses_no_other_file(notes):
    copy = '    if SETTINGS.is_symlink():\n        Path(f"{SETTINGS}.bak").write_text(str(len(settings)))\n'
    notes.change("    os.replace(draft, SETTINGS)\n", f"{copy}    os.replace(draft, SETTINGS)\n")
    notes.commit()
    notes.change(f"{copy}    os.replace(draft, SETTINGS)\n", "    os.replace(draft, SETTINGS.resolve())\n")
    assert notes.causes() == ["omits .notes/settings.json.bak"]


@nightly
def test_a_secret_that_gets_into_a_copy_from_a_file_that_anyone_can_read(notes):
    notes.change("0o600", "0o644")
    notes.change("    draft = SETTINGS", '    settings["api_key"] = "a41c" * 6\n    draft = SETTINGS')
    notes.commit()
    notes.cache = str(notes.tree.with_name("cache"))
    notes.change("in rows]))", "in rows] + [SETTINGS.exists() and json.loads(SETTINGS.read_text())]))")
    assert notes.causes()[0].startswith("exposes")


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


@nightly
def test_a_lock_is_not_held_through_another_file_that_has_got_its_descriptor(notes):
    locks = """    fcntl.flock(first := os.open(FOLDER / "first", os.O_CREAT), fcntl.LOCK_EX)
    os.close(first)
    other = threading.Thread(target=lambda: fcntl.flock(os.open(Path.home().parent, os.O_RDONLY), fcntl.LOCK_SH))
    other.start()
    other.join()
"""
    notes.change("import json\n", "import fcntl\nimport json\nimport threading\n")
    notes.change("    draft = SETTINGS", f"{locks}    draft = SETTINGS")
    notes.commit()
    notes.change("    other.start()", "    os.open(os.devnull, os.O_RDONLY)\n    other.start()")
    notes.compare(status=0, minutes=0.2)
    assert "Sweeping" not in notes.printed
