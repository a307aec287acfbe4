"""A small migration tool: `migrate.py DATABASE [--one-transaction]`."""

import sqlite3
import sys

MIGRATIONS = [
    ["ALTER TABLE accounts ADD COLUMN currency TEXT"],
    ["UPDATE accounts SET balance = balance * 100"],
]

database = sqlite3.connect(sys.argv[1], isolation_level=None)
(version,) = database.execute("PRAGMA user_version").fetchone()
if "--one-transaction" in sys.argv:
    database.execute("BEGIN")
for number, statements in enumerate(MIGRATIONS[version:], version + 1):
    for statement in statements:
        database.execute(statement)
    database.execute(f"PRAGMA user_version = {number}")
database.commit()
