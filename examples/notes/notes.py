"""A small program for `compare` to be tried on. It keeps notes in SQLite, and settings in JSON."""

import argparse
import json
import os
import sqlite3
import sys
import time
import uuid
from pathlib import Path

FOLDER = Path.home() / ".notes"
SETTINGS = FOLDER / "settings.json"


def connect():
    FOLDER.mkdir(exist_ok=True)
    database = sqlite3.connect(FOLDER / "notes.db")
    database.execute("CREATE TABLE IF NOT EXISTS notes (id TEXT PRIMARY KEY, name TEXT, text TEXT, created REAL)")
    return database


def add(options):
    with connect() as database:
        row = uuid.uuid4().hex[:8], options.name, options.text, time.time()
        database.execute("INSERT INTO notes VALUES (?, ?, ?, ?)", row)
    print("Added.")


def remove(options):
    if not options.yes and input(f"Remove {options.name}? [y/N] ") != "y":
        sys.exit(1)
    with connect() as database:
        removed = database.execute("DELETE FROM notes WHERE name = ?", (options.name,)).rowcount
    sys.exit(0 if removed else f"There is no note {options.name}.")


def export(options):
    rows = connect().execute("SELECT name, text FROM notes").fetchall()
    Path(options.output).write_text(json.dumps([{"name": name, "text": text} for name, text in rows]))


def set_value(options):
    FOLDER.mkdir(exist_ok=True)
    try:
        settings = json.loads(SETTINGS.read_text())
    except FileNotFoundError:
        settings = {}
    draft = SETTINGS.with_suffix(".new")
    draft.touch(mode=0o600)
    draft.write_text(json.dumps(settings | {options.key: options.value}))
    os.replace(draft, SETTINGS)


def main():
    parser = argparse.ArgumentParser(prog="notes")
    commands = parser.add_subparsers(required=True)

    def command(name, work, *arguments):
        own = commands.add_parser(name)
        own.set_defaults(work=work)
        for argument in arguments:
            own.add_argument(argument)
        return own

    command("add", add, "name", "text")
    command("remove", remove, "name").add_argument("--yes", action="store_true")
    command("export", export, "output")
    command("set", set_value, "key", "value")
    options = parser.parse_args()
    options.work(options)
