"""Fills a schema's search indexes a batch at a time, with the schema's own triggers.

FTS5 writes a segment for each statement, so indexing row by row is several times slower. During a load the triggers
therefore sit on a view, and one statement feeds it a whole batch of messages that are already stored.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import product

_ON_INSERT = re.compile(r"AFTER\s+INSERT\s+ON\s+messages\b", re.IGNORECASE)
# Fewer, larger merges. With no merging at all, the first writer to come would stall while FTS5 caught up.
_SETTINGS = {"hashsize": 2**23, "automerge": 0, "usermerge": 12}
# Each step frees the pages that it has merged. FTS5's own, larger steps would make the file's size jump.
_MERGE_STEP_PAGES = 32


class Indexer:
    def __init__(self, connection: sqlite3.Connection, columns: str) -> None:
        self._connection = connection
        self._columns = columns
        self._indexed = 0

    def catch_up(self, last_id: int) -> None:
        self._connection.execute(f"INSERT INTO feed SELECT {self._columns} FROM messages WHERE id > ?", [self._indexed])
        self._indexed = last_id
        # A savepoint makes FTS5 write out what it has gathered.
        self._connection.execute("SAVEPOINT batch")
        self._connection.execute("RELEASE batch")
        for index in _search_indexes(self._connection):
            while self._merge_step(index):
                pass

    def _merge_step(self, index: str) -> bool:
        """Returns whether there was anything to merge, by the test that FTS5 documents."""
        changes = self._connection.total_changes
        self._connection.execute(f"INSERT INTO {index} ({index}, rank) VALUES ('merge', {_MERGE_STEP_PAGES})")
        return self._connection.total_changes - changes >= 2


@contextmanager
def indexing_in_batches(connection: sqlite3.Connection) -> Iterator[Indexer]:
    """Afterwards the triggers and settings are again as the schema made them."""
    listed = connection.execute("SELECT name, sql FROM sqlite_master WHERE type = 'trigger'")
    triggers = {name: sql for name, sql in listed if _ON_INSERT.search(sql)}
    # Only what the triggers read: the rest is most of the bytes.
    read = re.findall(r"\bnew\.(\w+)", " ".join(triggers.values()).lower())
    columns = ", ".join(sorted({"id", *read}))
    connection.execute(f"CREATE TEMP VIEW feed ({columns}) AS SELECT {columns} FROM messages")
    connection.execute("CREATE TRIGGER accept INSTEAD OF INSERT ON feed BEGIN SELECT NULL; END")
    for name, sql in triggers.items():
        connection.execute(f"DROP TRIGGER {name}")
        connection.execute(_ON_INSERT.sub("INSTEAD OF INSERT ON feed", sql))
    with _tuned(connection):
        yield Indexer(connection, columns)
    connection.execute("DROP VIEW feed")
    for sql in triggers.values():
        connection.execute(sql)


@contextmanager
def _tuned(connection: sqlite3.Connection) -> Iterator[None]:
    changed = []
    for index, (name, value) in product(_search_indexes(connection), _SETTINGS.items()):
        if not connection.execute(f"SELECT 1 FROM {index}_config WHERE k = ?", [name]).fetchone():
            connection.execute(f"INSERT INTO {index} ({index}, rank) VALUES (?, ?)", [name, value])
            changed.append((index, name))
    yield
    for index, name in changed:
        connection.execute(f"DELETE FROM {index}_config WHERE k = ?", [name])


def _search_indexes(connection: sqlite3.Connection) -> list[str]:
    return [name for (name,) in connection.execute("SELECT name FROM sqlite_master WHERE sql LIKE '%USING fts5%'")]
