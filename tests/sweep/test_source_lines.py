"""A finding names the program's own line, and its state is kept."""

import json
import os
import re
import shlex
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from harness.report.github import annotations
from harness.sweep import sweep
from harness.sweep.explain.output import telling_lines
from tests.integration.support import tool
from tests.playing import cli
from tests.sweep.recordings import make_database, make_home, python, shell

nightly = pytest.mark.nightly
SAVE = """\
from pathlib import Path
def save(text):
    Path("f").write_text(text)
save("new text")
"""
CONNECT = "import sqlite3\ndb = sqlite3.connect('db', isolation_level=None)\n"
TABLE = "CREATE TABLE t (id INTEGER PRIMARY KEY, v); INSERT INTO t VALUES (1, 'old')"


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return make_home(tmp_path, {"f": "old text\n"})


def script(text, name="app.py"):
    Path(name).write_text(text)
    return [sys.executable, "-I", "-S", os.path.abspath(name)]


def finding(home, command, fault="kill", **options):
    (case,) = sweep(home, command, faults=[fault], workers=1, **options).cases
    (violation,) = case.violations
    return violation


def story(violation):
    return "\n".join(" ".join(line.split()) for line in violation.details)


@pytest.mark.parametrize("fault", ["kill", *(pytest.param(each, marks=nightly) for each in ("errno:ENOSPC", "signal"))])
def test_the_line_is_the_programs_and_not_the_standard_librarys(home, fault):
    found = finding(home, script(SAVE), fault, rerun=False)
    assert story(found).startswith('At app.py:3, in save:\nPath("f").write_text(text)\n')


def test_a_functions_line_gets_githubs_annotation(home, monkeypatch):
    def save(copy):
        (copy / "f").write_text("new text")

    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path(__file__).parents[2]))
    results = sweep(home, save, faults=["kill"], workers=1, rerun=False)
    (line,) = annotations(results, None)
    place = f"file=tests/sweep/test_source_lines.py,line={save.__code__.co_firstlineno + 1}"
    assert line.startswith(f"::error {place},title=")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(home))
    assert next(annotations(results, None)).startswith("::error title=")


@nightly
@pytest.mark.parametrize("name", ["home/app.py", "home/tool"])
def test_a_script_in_the_home_is_named_as_the_user_knows_it(home, name):
    script(SAVE, name)
    assert str(finding(home, [sys.executable, "-I", "-S", name[5:]], rerun=False).location) == f"{name}:3"


@nightly
def test_a_module_that_a_line_of_code_imports_has_lines(home):
    script(SAVE)
    command = python(f"import sys; sys.path.append({os.getcwd()!r}); import app")
    assert str(finding(home, command, rerun=False).location) == "app.py:3"


@nightly
def test_a_power_cut_blames_the_rename_that_came_before_any_sync(home):
    command = script("import os\nwith open('new', 'w') as f: f.write('new text')\nos.rename('new', 'f')")
    assert str(finding(home, command, "power", disk="posix", rerun=False).location) == "app.py:3"


@nightly
def test_a_damaged_file_blames_the_line_that_overwrites_it(home):
    (home / "f.json").write_text(json.dumps({"theme": "dark", "font": "mono", "shell": "fish"}))
    code = "import json\ntry: old = json.load(open('f.json'))\nexcept ValueError: old = {}\n"
    found = finding(home, script(code + "with open('f.json', 'w') as f: json.dump(old | {'a': 1}, f)"), "damage")
    assert str(found.location) == "app.py:4"


C = '#include <stdio.h>\nint main(void) {\n FILE *f = fopen("f", "w");\n fputs("new text", f);\n return fclose(f);\n}\n'
RUST = 'fn main() {\n let text = "new text";\n std::fs::write("f", text).unwrap();\n}\n'


@pytest.mark.parametrize(
    ("name", "compiler", "line"),
    [
        ("app.c", "gcc -g -O2", 3),
        pytest.param("app.c", "gcc -O2", None, marks=nightly),
        pytest.param("app.cc", "g++ -g", 3, marks=nightly),
        pytest.param("app.rs", "rustc -g", 3, marks=nightly),
    ],
)
def test_native_code_has_a_line_if_it_has_debug_information(home, name, compiler, line):
    Path(name).write_text(RUST if name.endswith(".rs") else C)
    program, *flags = compiler.split()
    tool(program)
    subprocess.run([program, *flags, name, "-o", "app"], check=True)
    location = finding(home, [os.path.abspath("app")], rerun=False).location
    assert (location and str(location)) == (line and f"{name}:{line}")


@pytest.mark.parametrize("mode", ["DELETE", pytest.param("WAL", marks=nightly)])
def test_a_databases_steps_are_transactions_with_their_sql_and_a_row_has_its_three_values(home, mode):
    make_database(home, f"PRAGMA journal_mode = {mode}; {TABLE}")
    code = "db.execute('DELETE FROM t')\ndb.execute('INSERT INTO t VALUES (1, ?)', ['new'])"
    found = finding(home, script(CONNECT + code), rerun=False)
    assert str(found.location) == "app.py:3"
    assert "commit to db: removes 1 row of table t (app.py:3)\nDELETE FROM t (app.py:3)\nKILLED" in story(found)
    assert "(not made) commit to db: adds 1 row of table t (app.py:4)\nINSERT INTO t VALUES (1, ?)" in story(found)
    assert "id=1:\nbefore: v='old'\nafter: v='new'\nfound: no such row" in story(found)


def test_sql_that_is_held_in_a_variable_is_shown(home):
    make_database(home, TABLE)
    code = "def run(sql):\n    db.execute(sql)\nrun('DELETE FROM t')"
    assert "DELETE FROM t (app.py:4)" in story(finding(home, script(CONNECT + code), keeps_data=True, rerun=False))


def test_both_sides_of_a_race_are_named(home):
    code = "import os\nold = open('f').read()\nwith open('{0}', 'w') as f: f.write(old + '{0}\\n')\n"
    code += "os.rename('{0}', 'f')"
    first, second = script(code.format("one"), "one.py"), script("\n" + code.format("two"), "two.py")
    found = finding(home, first, "race", beside=[shlex.join(second)], switches=1, limit=8)
    assert "Command 1 at one.py:4:" in story(found) and "Command 2 at two.py:5:" in story(found)
    assert "goes stale\none.py:2" in "\n".join(cell for row in found.tables[0].rows for cell in row)


@pytest.mark.parametrize(
    "code", ["db.execute('DELETE FROM t')", pytest.param("open('f', 'w').close()", marks=nightly)], ids=["row", "file"]
)
def test_what_a_clean_run_drops_has_its_line(home, code):
    make_database(home, TABLE)
    assert str(finding(home, script(CONNECT + code), keeps_data=True, rerun=False).location) == "app.py:3"


@nightly
def test_a_secret_in_the_source_or_the_sql_is_hidden(home):
    make_database(home, TABLE)
    code = "db.execute(\"UPDATE t SET v = 'hunter2' -- the password\")"
    found = finding(home, script(CONNECT + code), keeps_data=True, rerun=False)
    assert "UPDATE t" in story(found) and "hunter2" not in story(found).partition("id=1")[0]


@nightly
def test_a_long_name_is_shown_and_a_token_is_not(home):
    found = finding(home, script('open("f", "w").write("trial_intermediate_values" + "sk-0123456789abcdef")'))
    assert found.location.source == 'open("f", "w").write("trial_intermediate_values" + "<hidden>")'


@pytest.mark.parametrize("namespaces", ["on", pytest.param("off", marks=nightly)])
def test_a_reader_of_stacks_that_dies_changes_no_verdict(home, monkeypatch, namespaces):
    from harness.backends.linux import isolation

    if namespaces == "off":
        monkeypatch.setattr(isolation, "namespaces", lambda: (0, "they are off"))
    monkeypatch.setattr("harness.backends.linux.stacks.stack_of", lambda *_: os._exit(1))
    cases = sweep(home, script(SAVE), faults=["kill", "damage"], workers=1, rerun=False).cases
    assert [case.verdict for case in cases] == ["fail", "pass"]
    assert [(each.cause, each.location) for each in cases[0].violations] == [("rewritten-in-place:f", None)]


def test_no_run_is_spent_on_lines_by_a_pass_or_by_a_program_that_has_none(home, tmp_path, monkeypatch):
    monkeypatch.setattr("harness.sweep.side_runs.run_in_fork", lambda *_: (tmp_path / "looked").touch())
    careful = script("import os\nwith open('new', 'w') as f: f.write('new text')\nos.rename('new', 'f')")
    assert sweep(home, careful, faults=["kill"], workers=1, rerun=False).cases[0].verdict == "pass"
    for command in (shell("/bin/echo new text > f"), python(SAVE)):
        finding(home, command, rerun=False)
    assert not (tmp_path / "looked").exists()
    finding(home, script(SAVE), rerun=False)
    assert (tmp_path / "looked").exists()


def kept(folder):
    cases = json.loads(Path(folder, "results.json").read_text())["cases"]
    return [Path(folder, each["kept"]) for case in cases for each in case["violations"]]


def test_a_stuck_migration_shows_the_line_that_names_its_error_and_leaves_a_state_to_open(home):
    make_database(home, TABLE)
    code = """\
import atexit, sys
atexit.register(print, *range(9), sep="\\n", file=sys.stderr)
print("the first words, and token=" + "sk-4f1c9e27" + "b8d3a605")
if not db.execute("PRAGMA user_version").fetchone()[0]:
    db.execute("ALTER TABLE t ADD COLUMN w")
    db.execute("PRAGMA user_version = 1")
"""
    done = cli("sweep", "--home", home, "--faults=kill", "--rerun", "-n1", "--out=out", "--", *script(CONNECT + code))
    assert "it said: sqlite3.OperationalError: duplicate column name: w" in done.stdout
    (state,) = kept("out")
    assert f"The state is kept in {state}\n" in done.stdout
    with closing(sqlite3.connect(state / "home/db")) as db:
        assert db.execute("SELECT w, user_version FROM t, pragma_user_version").fetchall() == [(None, 0)]
    output = (state / "output.txt").read_text().partition("== the next run exited 1\n")[2]
    assert "the first words" in output and "Traceback" in output
    assert "sk-4f1c9e27b8d3a605" not in output and state.parent.stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("options", "command", "left"),
    [
        (["--faults=errno:ENOSPC"], "echo new text > f", ""),
        (["--faults=kill"], "rm f; exit 1", None),
        pytest.param(["--faults=kill", "--keeps-data"], "rm f", None, marks=nightly),
        pytest.param(
            ["--faults=race", "--switches=1"], "echo $(($(cat n) + 1)) > $$; mv $$ n", "1\n", marks=nightly, id="race"
        ),
    ],
)
def test_each_cause_keeps_its_state(home, options, command, left):
    (home / "n").write_text("0\n")
    assert cli("sweep", "--home", home, *options, "-n1", "--out=out", "--", *shell(command)).returncode == 1
    (state,) = kept("out")
    file = state / "home" / ("n" if "--faults=race" in options else "f")
    assert (file.read_text() if file.exists() else None) == left
    assert (state / "home/n").exists() and (state / "output.txt").read_text().startswith("== ")


def test_a_merge_brings_the_states_and_the_next_sweep_removes_them_and_nothing_else(home):
    arguments = ("sweep", "--home", home, "--faults=kill", "--no-rerun", "-n1", "--out=out", "--")
    cli(*arguments, *shell("echo new text > f"))
    merged = cli("merge", "out", "--out=all")
    (state,) = kept("all")
    assert (state / "home/f").read_text() == "" and str(state) in merged.stdout
    Path("out/states/mine").touch()
    assert cli(*arguments, *shell("echo new text > new; mv new f")).returncode == 0
    assert os.listdir("out/states") == ["mine"]


@pytest.mark.parametrize(
    "error",
    [
        "Traceback (most recent call last):\n  File 'a'\n    b()\napp.Refused: no",
        "thread 'main' panicked at src/main.rs:2:5:",
        "fatal: bad object HEAD",
        'Exception in thread "main" java.io.IOException: full',
    ],
)
def test_the_line_that_names_an_error_is_shown_however_much_follows(error):
    shown = telling_lines(f"starting\n{error}\n" + "more\n" * 9 + "see the manual on this error\n", 3)
    assert shown == [error.splitlines()[-1], "more", "see the manual on this error"]


def test_a_packages_own_line_is_named_though_a_framework_calls_it(home, tmp_path):
    (packages := tmp_path / "site-packages/app").mkdir(parents=True)
    (packages / "__init__.py").write_text(
        "import frame\nmain = frame.command(lambda: open('f', 'w').write('new') and 0)\n"
    )
    (packages.parent / "frame.py").write_text("def command(work):\n    return lambda: work()\n")
    (launcher := tmp_path / "launch").write_text(
        "import sys\nfrom app import main\nif __name__ == '__main__':\n    sys.argv[0] = 'app'\n    sys.exit(main())\n"
    )
    options = "--faults=kill", "--no-rerun", "-n1", f"--env=PYTHONPATH={packages.parent}"
    done = cli("sweep", "--home", home, *options, "--", sys.executable, launcher)
    assert re.search(r"At \S*app/__init__.py:2", done.stdout), done.stdout
