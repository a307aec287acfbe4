"""`hermes-harness probe`: what this machine supports."""

import shutil
import sqlite3
from contextlib import closing

import apsw
import click

from harness.backends import backend
from harness.backends.base import Capability
from harness.running.options import backend_option


@click.command(epilog="Example: hermes-harness probe")
@backend_option
def probe() -> int:
    """Say what this machine supports, and why not. Exits 3 if scenarios cannot run here."""
    git = shutil.which("git")
    capabilities = [
        *backend().probe(),
        Capability("sqlite", True, f"{apsw.sqlite_lib_version()}, from apsw; it reads and judges every database"),
        _can_build_worlds(),
        Capability("git", git is not None, git or "not on PATH; update scenarios need it"),
    ]
    for each in capabilities:
        answer = "yes" if each.works else "NO" if each.required else "no"
        click.echo(f"{each.name:<11} {answer:<4} {each.detail}")
    return 0 if all(each.works or not each.required for each in capabilities) else 3


def _can_build_worlds() -> Capability:
    """Checks Python's own SQLite, with which worlds are written so that a program on the same Python can read them."""
    try:
        with closing(sqlite3.connect(":memory:")) as connection:
            connection.execute("CREATE VIRTUAL TABLE probe USING fts5(content, tokenize=trigram)")
    except sqlite3.Error as error:
        return Capability("worlds", False, f"SQLite {sqlite3.sqlite_version}: {error}; worlds need 3.34 with FTS5")
    return Capability("worlds", True, f"SQLite {sqlite3.sqlite_version}, with FTS5 and the trigram tokenizer")
