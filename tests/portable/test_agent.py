"""What the supervisor sees of a Python program, what it can do to it, and that the program is otherwise the same."""

import errno
import subprocess
import sys
import textwrap

import pytest

from harness.backends import backend
from harness.backends.events import Hold, Watcher, ops
from harness.errors import CannotJudge
from tests.portable.watching import Failing, printed_by, supervised

TRYING = """
import os, pathlib, shutil, sqlite3, sys
pathlib.Path("a").write_bytes(b"text")
for statement in sys.argv[1:]:
    try:
        exec(statement)
        print("done")
    except (OSError, sqlite3.Error) as error:
        print(getattr(error, "sqlite_errorname", None) or error.errno)
"""
TABLE = "sqlite3.connect('b', timeout=0).execute('CREATE TABLE t (x)')"


@pytest.mark.parametrize(
    ("op", "code", "statements", "in_sqlite"),
    [
        (
            "open",
            errno.EROFS,
            ["open('b')", "os.open('b', os.O_CREAT)", "pathlib.Path('b').touch()"],
            "SQLITE_CANTOPEN",
        ),
        ("write", errno.ENOSPC, ["pathlib.Path('b').write_text('x')", "shutil.copy2('a', 'b')"], "SQLITE_FULL"),
        ("lock", errno.EAGAIN, [], "SQLITE_BUSY"),
    ],
)
def test_a_call_fails_however_it_is_spelt_and_in_sqlite_too(case, op, code, statements, in_sqlite):
    watchers = [Failing(op, "b", code), *([Failing("copy", "b", code)] if op == "write" else [])]
    assert printed_by(case, TRYING, *statements, TABLE, watchers=watchers) == [str(code)] * len(statements) + [
        in_sqlite
    ]


def test_a_failed_rename_or_removal_changes_nothing(case):
    statements = ["os.replace('a', 'b')", "pathlib.Path('a').unlink()", "os.remove(b'a')", "open('a').read()"]
    watchers = [Failing(op, "a", errno.EACCES) for op in ("rename", "unlink", "read")]
    assert printed_by(case, TRYING, *statements, watchers=watchers) == [str(errno.EACCES)] * 4
    assert [path.name for path in case.iterdir()] == ["a"]


@pytest.mark.parametrize(
    "printing", ["print('saved')", "os.write(1, b'saved\\n')", "sys.stderr.buffer.write(b'saved\\n')"]
)
def test_a_program_is_held_at_its_line(case, printing):
    with supervised(case) as run:
        run.hold_at = "saved"
        process = run.start(f"import os, sys; {printing}; open('late', 'w').close()")
        run.until(lambda: run.held and run.supervisor.at_rest())
        assert process.status is None and not (case / "late").exists()
        run.supervisor.release(run.held)
        run.finish(process)
    assert (case / "late").exists() and process.status == 0


def test_a_childs_start_is_held_then_failed_and_a_child_with_no_environment_is_watched(case):
    class Saboteur(Watcher):
        ops, held = ops("exec"), None

        def before(self, call):
            if "first" in call.command_line():
                call.exit_instead(9)
                self.held = call
                return Hold()
            return None

    script = """
        import subprocess, sys
        for name in ("first", "second"):
            print(subprocess.run([sys.executable, "-c", "open('b', 'w')", name], env={}, stderr=-3).returncode)
    """
    with supervised(case, saboteur := Saboteur(), Failing("open", "b", errno.EIO)) as run:
        process = run.start(script)
        run.until(lambda: saboteur.held)
        assert run.supervisor.living() == [process]
        run.supervisor.release(saboteur.held)
        assert run.finish(process) == ["9", "1"]


def test_open_files_and_their_locks_are_followed(case):
    script = """
        import sqlite3
        connection = sqlite3.connect("b", isolation_level=None)
        for statement in ("CREATE TABLE t (x)", "BEGIN EXCLUSIVE", "COMMIT"):
            connection.execute(statement)
            print(statement)
        connection.close()
        print("closed")
    """
    seen = []
    with supervised(case) as run:
        process = run.start(script)
        for run.hold_at in ("BEGIN EXCLUSIVE", "COMMIT", "closed"):
            run.until(lambda: run.held and run.supervisor.is_held(run.held))
            seen.append([(file.path, file.is_locked()) for file in process.open_files()])
            run.supervisor.release(run.held)
    assert seen == [[((case / "b").as_posix(), True)], [((case / "b").as_posix(), False)], []]


def test_a_program_behaves_as_it_does_unwatched(case, tmp_path):
    script = """
        import asyncio, concurrent.futures, io, os, pickle, shutil, signal, sqlite3, subprocess, sys, tempfile, zipfile
        def show(action):
            try:
                print(ascii(action()))
            except Exception as error:
                print(type(error).__name__, ascii(str(error)))
        for mode in ("w", "x", "a+", "rb", "r+b", "rt", "rw", "bt"):
            show(lambda: [(f.mode, f.name, type(f).__name__, f.tell(), f.close()) for f in [open("a", mode)]])
        show(lambda: open("missing/a", "w"))
        show(lambda: os.rename("missing", "b"))
        show(lambda: open("a", "wb", 0).write(memoryview(b"12345678").cast("I")))
        with tempfile.NamedTemporaryFile("w+", dir=".", encoding="utf-16", newline="") as file:
            show(lambda: (file.write("é\\r\\n"), file.seek(0), file.read(), file.truncate(2)))
        os.makedirs("d/e")
        with zipfile.ZipFile("d/z", "w") as archive:
            archive.write("a")
        show(lambda: (zipfile.ZipFile(shutil.copy("d/z", "z")).read("a"), shutil.rmtree("d"), sorted(os.listdir())))
        class Flags(int):
            pass
        os.close(os.open("a", Flags(os.O_RDWR)))
        with open("z", "wb") as log:
            show(lambda: subprocess.run([sys.executable, "-c", "print(end='logged')"], stdout=log).returncode)
        show(lambda: open("z").read())
        class Keeper:
            remove = os.remove
        show(lambda: (Keeper().remove("a"), io.open is open, signal.getsignal(signal.SIGTERM), sys.stdout.isatty()))
        def save(number):
            with sqlite3.connect("db", timeout=60) as connection:
                connection.execute("CREATE TABLE IF NOT EXISTS t (x)")
                connection.execute("INSERT INTO t VALUES (?)", [number])
        list(concurrent.futures.ThreadPoolExecutor(3).map(save, range(6)))
        show(lambda: sqlite3.connect("db").execute("SELECT sum(x) FROM t").fetchall())
        show(lambda: asyncio.run(asyncio.sleep(0, "ran")))
        show(lambda: sys.modules["sitecustomize"].OWN)
        unclosed = open("last", "w")
        unclosed.write("flushed at exit")
    """
    (tmp_path / "site").mkdir()
    (tmp_path / "site/sitecustomize.py").write_text("OWN = 'the program keeps its own'")
    (tmp_path / "plain").mkdir()
    code = f"import sys; sys.path.insert(0, {str(tmp_path / 'site')!r}); import site; "
    code += "sys.modules.pop('sitecustomize', 0); import sitecustomize\n" + textwrap.dedent(script)
    plain = subprocess.run([sys.executable, "-c", code], cwd=tmp_path / "plain", capture_output=True, check=True)
    with supervised(case, ops=backend().sees) as run:
        assert run.finish(run.start(script, PYTHONPATH=str(tmp_path / "site"))) == plain.stdout.decode().splitlines()
    assert (case / "last").read_text() == "flushed at exit"


def test_a_handler_that_raises_inside_sqlite_does_not_spoil_its_call(case):
    class Interrupter(Watcher):
        ops, held = ops("write"), None

        def before(self, call):
            if self.held or not call.path.endswith("/b"):
                return None
            self.held = call
            return Hold()

    script = """
        import signal, sqlite3, time
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        connection = sqlite3.connect("b")
        try:
            connection.execute("CREATE TABLE t (x)")
            while True:
                time.sleep(0.01)
        except KeyboardInterrupt:
            print(connection.execute("SELECT count(*) FROM t").fetchone())
    """
    with supervised(case, interrupter := Interrupter()) as run:
        process = run.start(script)
        run.until(lambda: interrupter.held)
        run.supervisor.signal(process, "stop")
        run.supervisor.release(interrupter.held)
        assert run.finish(process) == ["(0,)"]


def test_calls_that_cannot_be_seen_are_not_promised():
    with pytest.raises(CannotJudge, match="cannot see `stat`"):
        backend().supervisor(ops=["stat"])


def test_the_probe_works():
    assert [each.works for each in backend().probe()] == [True]


def test_a_sqlite_that_cannot_be_watched_matters_only_once_it_is_used(case):
    assert printed_by(case, "import apsw; print('imported')") == ["imported"]
    with pytest.raises(CannotJudge, match="hides its functions"):
        printed_by(case, "import apsw; apsw.Connection('db')")
