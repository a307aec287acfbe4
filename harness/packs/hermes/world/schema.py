"""The SQL that makes an empty `state.db`: the one we ship, or the one that a given Hermes really creates."""

import sqlite3
import subprocess
from contextlib import closing
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from harness.backends import backend, layout
from harness.cache import cached, recipe_digest
from harness.errors import CannotJudge
from harness.programs.releases import Program

# The audit hook confines it where the back end cannot, as in Docker.
_CREATE_DATABASE = """
import importlib.util, pathlib, sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.getaddrinfo", "os.kill", "os.killpg", "subprocess.Popen"):
        raise PermissionError(event)

sys.addaudithook(refuse)
if importlib.util.find_spec("hermes_state"):
    import hermes_state
    hermes_state.SessionDB(db_path=pathlib.Path("state.db").absolute()).close()
"""


@cache
def schema_of(program: Program | None) -> str:
    """A program without Hermes's storage module gets the shipped schema, as the reference does."""
    if program is None:
        return Path(__file__).with_name("schema.sql").read_text(encoding="utf-8")
    key = [program.python, program.version, recipe_digest(Path(__file__))]
    with cached("schema", key, lambda folder: _ask(program, folder)) as folder:
        return (folder / "schema.sql").read_text(encoding="utf-8") or schema_of(None)


def _ask(program: Program, folder: Path) -> None:
    with TemporaryDirectory(dir=folder) as home:
        done = subprocess.run(
            [*backend().offline_prefix(), program.python, "-I", "-B", "-c", _CREATE_DATABASE],
            cwd=home,
            env={**layout.NEEDED_TO_START, "USERPROFILE": home, "HOME": home, "HERMES_HOME": home, "TMPDIR": home},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
        if done.returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise CannotJudge(f"{program.name} {program.version} could not create an empty state.db: {cause}")
        database = Path(home, "state.db")
        (folder / "schema.sql").write_text(_dump(database) if database.exists() else "", encoding="utf-8")


def _dump(database: Path) -> str:
    """Definitions, and the rows that a new database starts with. Search indexes make their own shadow tables."""
    with closing(sqlite3.connect(database)) as connection:
        kinds = dict(connection.execute("SELECT name, type FROM pragma_table_list"))
        statements = []
        for name, sql in connection.execute("SELECT name, sql FROM sqlite_master WHERE sql NOTNULL").fetchall():
            if name.startswith("sqlite_") or kinds.get(name) == "shadow":
                continue
            statements.append(sql)
            if kinds.get(name) == "table":
                columns = connection.execute("SELECT name FROM pragma_table_info(?)", [name])
                values = ", ".join(f'quote("{column}")' for (column,) in columns)
                rows = connection.execute(f'SELECT {values} FROM "{name}"')
                statements += [f'INSERT INTO "{name}" VALUES ({", ".join(row)})' for row in rows]
    return "".join(f"{statement};\n" for statement in statements)
