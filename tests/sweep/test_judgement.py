"""The default judgement on whole programs: each careless one is caught for the right cause, and no careful one is."""

import re
import sqlite3
from contextlib import closing

import pytest

from harness.state.wording import describe_versions
from harness.sweep import sweep
from tests.sweep.recordings import causes, make_database, make_home, python, shell, sql

FILES = {"f": "old\n", "log": "first\n", "d/inner": "inner\n"}
SAVE = """
import time, tempfile, json
def save(path, data, sync=True):
    f, name = tempfile.mkstemp(dir=".")
    with open(f, "wb", closefd=False) as file: file.write(data if isinstance(data, bytes) else data.encode())
    if sync: os.fsync(f)
    os.close(f); os.rename(name, path); os.fsync(os.open(".", os.O_RDONLY))
"""
CONNECT = "import sqlite3, time; db = sqlite3.connect('db', isolation_level=None); run = db.executescript\n"


@pytest.fixture
def home(tmp_path):
    return make_home(tmp_path, FILES)


@pytest.fixture
def database(home):
    with closing(sqlite3.connect(home / "db")) as db, db:
        db.execute("create table t(id integer primary key, body, at)")
        db.execute("create index by_body on t(body)")
        db.executemany("insert into t values (?, ?, 0)", [(n, f"row {n} " * 40) for n in range(30)])
    return home


@pytest.mark.parametrize(
    ("script", "kill", "ext4", "posix"),
    [
        ("echo new > f", "rewritten-in-place:f", "rewritten-in-place:f", "rewritten-in-place:f"),
        ("cp log f", "rewritten-in-place:f", "rewritten-in-place:f", "rewritten-in-place:f"),
        pytest.param(
            "echo new | tee f",
            "rewritten-in-place:f",
            "rewritten-in-place:f",
            "rewritten-in-place:f",
            marks=pytest.mark.nightly,
        ),
        ("sed -i s/old/new/ f", "", "renamed-before-sync:f", "renamed-before-sync:f"),
        pytest.param(
            "t=$(mktemp); echo new > $t; mv $t f",
            "",
            "renamed-before-sync:f",
            "renamed-before-sync:f",
            marks=pytest.mark.nightly,
        ),
        pytest.param("t=$(mktemp); echo new > $t; sync $t; mv $t f", "", "", "", marks=pytest.mark.nightly),
        (
            "echo new > t; sync t; mv f f.bak; mv t f",
            *["name-removed:f"] * 2,
            "name-removed:f removed-before-copied:f",
        ),
        ("echo new > t; sync t; ln -f f f.bak; mv t f", "", "", "removed-before-copied:f"),
        pytest.param(
            "echo new > t; sync t; ln f f.bak; sync .; mv t f", *["cannot-run-again:f"] * 3, marks=pytest.mark.nightly
        ),
        ("echo a >> log; echo b | tee -a log", "", "torn-append:log", "torn-append:log cannot-run-again:log"),
        ("rm -rf e; cp -r d e; sync e/inner e; mv d old; mv e d", *["name-removed:d"] * 3),
        ("test ! -d d || mv d e; cp f g; rm -f log; ln -sf f link", "", "", ""),
        ("ln -f f twin; echo new > twin", "rewritten-in-place:f", "rewritten-in-place:f", "rewritten-in-place:f"),
        ("for x in a b; do echo $x > t; sync t; mv t f; done", "", "", ""),
    ],
)
def test_files_under_kills_and_power_cuts(home, script, kill, ext4, posix):
    assert causes(home, shell(script), "kill") == set(kill.split())
    assert causes(home, shell(script), "power") == set(ext4.split())
    assert causes(home, shell(script), "power", disk="posix") == set(posix.split())


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("echo new > t; sync t; mv t f", "name-not-synced:f"),
        ("echo new > t; sync t; mv t f; sync .", ""),
        ("echo more >> log", "data-not-synced:log"),
        ("echo more >> log; sync log", ""),
        ("rm f", "name-not-synced:f"),
        ("mkdir -p e; sync .; echo new > e/f; sync e/f e; echo scrap > t; sync t; rm t", ""),
        ("echo new > t; sync t; mv t f; sync .; echo left > f.tmp", "data-not-synced:f.tmp"),
        ("echo new > template", "data-not-synced:template"),
        ("date +%N > t; sync t; mv t f", "name-not-synced:f"),
    ],
)
def test_durable_work_survives_a_power_cut_after_the_exit(home, script, found):
    disk = "xfs" if ">>" in script else "ext4"  # On ext4, an append that is cut can leave a tail of zeros.
    assert causes(home, shell(script), "power", disk=disk) == set()
    assert causes(home, shell(script), "power", disk=disk, durable=True) == set(found.split())


@pytest.mark.parametrize(
    ("code", "found"),
    [
        ("save('f', 'new')", ""),
        ("save('f', json.dumps({'at': time.time(), 'id': os.urandom(9).hex(), 'text': 'new'}))", ""),
        ("save('f', os.urandom(16) + b'\\0fixed' * 9)", ""),
        pytest.param("import gzip; save('f', gzip.compress(os.urandom(200), mtime=0))", "", marks=pytest.mark.nightly),
        ("save(f'backup-{time.time()}', 'copy'); open(tempfile.mkstemp(dir='.')[0]).close()", ""),
        ("f = open('log', 'ab'); f.write(b'%f\\n' % time.time()); f.flush(); os.fsync(f)", ""),
        ("try: save('f', 'new')\nexcept OSError: pass", "error-ignored:f short-write-ignored:f sync-error-ignored:f"),
        pytest.param(
            "try: save(f'backup-{time.time()}', 'copy')\nexcept OSError: pass",
            "error-ignored:* short-write-ignored:* sync-error-ignored:*",
            marks=pytest.mark.nightly,
        ),
        ("save('f', (open('f').read() if os.path.exists('f') else '') + 'x')", "unreadable-taken-for-empty:f"),
        ("with open('f', 'w') as f: f.write('new')", "error-leaves-damage:f"),
        (
            "f = os.open('t', os.O_WRONLY | os.O_CREAT); os.write(f, b'n')\n"
            "try: os.fsync(f)\nexcept OSError: os.fsync(f)\nos.rename('t', 'f')",
            "sync-error-ignored:f",
        ),
        (
            "f = os.open('t', os.O_WRONLY | os.O_CREAT); os.write(f, b'%f' % time.time())\n"
            "try: os.write(f, b' and the data')\nexcept OSError: pass\nos.rename('t', 'f')",
            "error-ignored:f short-write-ignored:f",
        ),
    ],
)
def test_files_under_errors(home, code, found):
    prelude = SAVE if "save(" in code else "import time\n"
    assert causes(home, python(prelude + code), "errno") == set(found.split())


def test_a_timestamp_in_whole_seconds_is_no_violation_in_a_later_rerun(home):
    script = 'echo "saved $(date)" > t; sleep 0.2; mv t f'
    assert causes(home, shell(script), "errno", limit=8) == set()


def test_saves_that_differ_only_in_a_timestamp_are_one_save(home):
    (home / "f").write_text("at: 1.5\ntext: old\n")
    code = "for text in ('old', 'new', 'new'): save('f', f'at: {time.time()}\\ntext: {text}\\n')"
    assert causes(home, python(SAVE + code), "kill", rerun=False) == set()
    by_way_of_another = python(SAVE + code.replace("'old'", "'other'"))
    assert causes(home, by_way_of_another, "kill") == set()


def test_a_script_in_the_home_is_not_blamed_for_its_interpreter(home):
    (home / "save.py").write_text("import os\nos.rename('log', 'f')\n")
    assert causes(home, [*python("")[:3], "save.py"], "errno") == set()


@pytest.mark.parametrize(
    ("script", "found"),
    [
        ("replace into t values (40, 'a', 0); update t set body = 'b' where id = 1; delete from t where id = 2", ""),
        ("pragma journal_mode=wal; pragma synchronous=normal; insert into t values (40, 'a', 0); vacuum", ""),
        ("create virtual table if not exists s using fts5(x); insert into s values ('a')", ""),
        ("alter table t add column more; create table u(x)", "cannot-run-again:db"),
        ("begin; create table u as select * from t; drop table t; alter table u rename to t; commit", ""),
        (
            "create table u as select *, 1 from t; drop table t; alter table u rename to t",
            "split-transaction:db cannot-run-again:db",
        ),
        (
            "create temp table u as select * from t; delete from t; insert into t select * from u",
            "split-transaction:db",
        ),
        (
            "create temp table u as select * from t; delete from t; insert into t select id, body, random() from u",
            "split-transaction:db",
        ),
        ("pragma journal_mode=off; update t set body = body || body", "database-unprotected:db"),
        ("pragma synchronous=off; update t set body = body || body", "database-not-synced:db"),
        ("attach 'two' as two; begin; create table two.u(x); update t set body = body || body; commit", ""),
    ],
)
def test_databases_under_crashes(database, script, found):
    command = python(f"{CONNECT}run({script!r}); db.close()")
    assert causes(database, command, "kill,power", disk="posix", limit=250) == set(found.split())


@pytest.mark.parametrize(("guard", "found"), [("if is_new", {"cannot-run-again:db"}), ("if True", set())])
def test_a_new_search_index_must_be_filled_by_the_end_of_the_next_run(database, guard, found):
    code = f"""{CONNECT}
is_new = not db.execute("pragma table_info(s)").fetchall()
run("create virtual table if not exists s using fts5(body, content=t)")
{guard}: run("insert into s(s) values ('rebuild')")
"""
    assert causes(database, python(code), "kill") == found


NUMBERED_EVENTS = """
import time
number, worker = open("log").read().count("begin"), os.urandom(8).hex()
for event in "begin", "end":
    with open("log", "a") as log: log.write(f'{{"event":"{event}","by":"{worker}","at":{time.time()},"n":{number}}}\\n')
"""


def test_lines_with_a_time_may_stop_early_and_be_numbered_anew(home):
    assert causes(home, python(NUMBERED_EVENTS), "kill") == set()
    assert causes(home, python(NUMBERED_EVENTS), "errno:EACCES", rerun=False) == set()


def test_a_row_that_was_never_updated_is_shown_as_it_was(database):
    code = f"{CONNECT}if db.execute('update t set at = 1 where id = 1 and at = 0').rowcount:"
    (case,) = sweep(database, python(f"{code} run('update t set at = 2 where id = 2')"), faults=["kill"]).cases
    assert re.search(r"before: +at=0\s+after: +at=2\s+found: +at=0", "\n".join(case.violations[0].details))


def test_long_values_are_shown_from_where_they_differ():
    start = "create table notes (id integer primary key, title text"
    old, new = ({"id": 1, "sql": f"{start}{end})".encode()} for end in ("", ", author text"))
    assert describe_versions(("id",), old, new, old)[1:3] == (
        "  before: sql='...title text)'",
        "  after:  sql='...title text, author text)'",
    )


def test_a_database_that_is_copied_over_is_caught_and_a_partial_new_copy_is_not(database):
    assert causes(database, shell("cp db copy"), "kill,power") == set()
    assert causes(database, shell("cp db copy; cp copy db"), "kill") == {"rewritten-in-place:db"}


@pytest.mark.parametrize(("synchronous", "found"), [("full", {"commit-not-synced:db"}), ("extra", set())])
def test_a_durable_commit(database, synchronous, found):
    command = python(f"{CONNECT}run('pragma synchronous={synchronous}; insert into t values (40, random(), 0)')")
    assert causes(database, command, "power", durable=True) == found


INSERT = "db.execute('insert into t values (null, ?, ?)', [f'new at {time.time()}', os.urandom(4)])"


@pytest.mark.parametrize(
    ("code", "caught"),
    [
        (INSERT, False),
        pytest.param(f"run('pragma journal_mode=wal'); {INSERT}; db.close()", False, marks=pytest.mark.nightly),
        (f"try: {INSERT}\nexcept sqlite3.Error: pass", True),
        ("try: run('delete from t where id = 1')\nexcept sqlite3.Error: pass", True),
    ],
)
def test_databases_under_errors(database, code, caught):
    found = causes(database, python(CONNECT + code), "errno", limit=40)
    assert "error-ignored:db" in found if caught else found == set()


def test_a_database_that_needs_its_programs_collation_is_still_judged(home):
    setup = f"{CONNECT}db.create_collation('back', lambda a, b: (a < b) - (a > b))\n"
    with closing(sqlite3.connect(home / "db")) as db:
        db.create_collation("back", lambda a, b: (a < b) - (a > b))
        db.executescript("create table t(x collate back unique); insert into t values ('a'), ('b')")
    assert causes(home, python(setup + "run(\"insert into t values ('c')\")"), "kill") == set()
    script = "delete from t; insert into t values ('a'), ('b')"
    assert causes(home, python(f"{setup}run({script!r})"), "kill") == {"split-transaction:db"}


def test_recovery_runs_on_each_state_first(home):
    save = shell("mv f f.bak; echo new > t; mv t f; rm f.bak")
    assert causes(home, save, "kill", recover="test -f f || mv f.bak f") == set()
    assert causes(home, save, "kill", recover="test -f f.bak && mv f.bak f") == set()
    assert causes(home, save, "kill", recover="true") == {"name-removed:f"}
    assert causes(home, shell("touch new"), "kill", recover="rm log") == {"harmed-by-recovery:log"}
    assert causes(home, shell("touch lock; rm lock"), "kill", recover="test ! -e lock") == {"steps-not-atomic:*"}
    assert "failed on every state" in causes(home, shell("touch new"), "kill", recover="false").pop()


def test_a_check_replaces_the_judgement(home):
    assert causes(home, shell("echo new > f"), "kill,power,errno", check="test -f f") == set()
    pair = shell("echo new > t; mv t f; echo new > t; mv t log")
    assert causes(home, pair, "kill", check="grep -q old f || grep -q new log") == {"steps-not-atomic:f"}
    finished = "test $HERMES_HARNESS_FINISHED = 0 || grep -q more log"
    assert causes(home, shell("echo more >> log"), "power", durable=True, check=finished) == {"data-not-synced:log"}
    assert "died of signal" in causes(home, pair, "kill", check="kill -9 $$").pop()


def test_a_check_that_rejects_the_finished_work_is_no_pass(home):
    check = "test $HERMES_HARNESS_FINISHED = 0 || grep -q more log"
    assert "fails after a run with no fault" in causes(home, shell("echo less >> log"), "kill", check=check).pop()


@pytest.mark.parametrize("glob", ["d", "d/", "./d/*", "inner", "**/inn*", "d/**"])
def test_an_ignored_path_is_exempt(home, glob):
    assert causes(home, shell("echo new > d/inner; echo new > f"), "kill", ignore=[glob]) == {"rewritten-in-place:f"}


def test_a_folder_that_speaks_for_a_lost_file_is_lost_too(tmp_path):
    (tmp_path / "own").mkdir()
    home = make_home(tmp_path / "own", {"d/a": "precious data\n"})
    (case,) = sweep(home, shell("x=$(cat d/a); mv d gone; rm -r gone; mkdir d; echo $x > d/a"), faults=["kill"]).cases
    assert ("a kill leaves d missing" in {each.message for each in case.violations}, case.reasons) == (True, [])


def test_a_journal_that_is_copied_before_its_database(tmp_path):
    (tmp_path / "own").mkdir()
    home = make_home(tmp_path / "own", {})
    make_database(home, "create table t(a)")
    assert causes(home, shell("echo x > $$-journal; cp db draft; mv draft $$; rm $$-journal"), "kill") == set()


@pytest.mark.parametrize(
    ("filling", "verdict"),
    [("(select body from kept)", "fail"), pytest.param("'a note'", "pass", marks=pytest.mark.nightly)],
)
def test_a_second_run_that_fails_half_way_excuses_no_lost_value(tmp_path, filling, verdict):
    home = make_home(tmp_path, {})
    make_database(home, "create table t(id integer primary key, body); insert into t values (1, 'a note')")
    blank = "create temp table kept as select body from t; update t set body = null where id = 1"
    fill = f"begin; update t set body = {filling} where id = 1; insert into t values (2, 'new'); commit"
    (case,) = sweep(home, sql(f"{blank}; {fill}"), faults=["kill"]).cases
    assert case.verdict == verdict, (case.reasons, case.violations)


HARMFUL_SECOND_RUN = "delete from parent where exists (select 1 from done); insert or ignore into done values (1, {})"


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (HARMFUL_SECOND_RUN.format("0"), set()),
        (HARMFUL_SECOND_RUN.format("random()"), set()),
        (
            HARMFUL_SECOND_RUN.format("random()") + "; insert or ignore into done values (2, 0)",
            {"signal-leaves-damage:db"},
        ),
    ],
    ids=["steady", "varying", "unfinished"],
)
def test_what_a_clean_second_run_breaks_is_excused_only_on_finished_work(tmp_path, script, found):
    home = make_home(tmp_path, {})
    make_database(home, "create table parent(id primary key); insert into parent values (1)")
    make_database(home, "create table child(id references parent); insert into child values (1)")
    make_database(home, "create table done(step unique, stamp)")
    assert causes(home, sql(script), "signal", limit=24) == found


def test_a_view_that_fails_after_a_clean_second_run_is_excused_on_finished_work(home):
    command = shell("if [ -e stamp ]; then rm f; fi; date +%N > draft; mv draft stamp; test -e stamp")
    assert causes(home, command, "signal", view="cat f") == set()
