"""Writes a synthetic history into a new database, of a given size if one is asked for."""

import sqlite3
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from math import inf
from pathlib import Path
from random import Random

from harness.cache import needing_space, require_space
from harness.errors import UsageError
from harness.packs.hermes.world.conversations import INDEXED_BYTES_MEAN, Conversations, Lengths, Past, Row
from harness.packs.hermes.world.indexing import Indexer, indexing_in_batches
from harness.world.texts import passage

HALF_A_YEAR = 182 * 86400
SIZE_TOLERANCE = 0.02

_PRAGMAS = "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA temp_store=MEMORY; PRAGMA cache_size=-16000;"

# The proportions of the reported database: 1.19 GB, 531 sessions and 81,500 messages.
_BYTES_PER_MESSAGE = 15_678
_MESSAGES_PER_SESSION = 153
_SMALL_SESSIONS, _SMALL_MESSAGES_PER_SESSION = 12, 8
# What rows cost in the file, roughly. Indexed text is stored three times and indexed twice.
_SESSION_BYTES, _MESSAGE_BYTES, _INDEXED_COST = 1300, 350, 7
_UNSTEERED_MESSAGE_BYTES = 2200
_BYTES_PER_MESSAGE_MAX = 2**21
_BATCH_ROWS_MAX = 4000  # About as much text as FTS5 is set to gather before it writes a segment.


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """Everything that decides a database's rows."""

    schema: str
    history: Past
    size: int | None


def plan_counts(sessions: int | None, messages: int | None, size: int | None) -> tuple[int, int]:
    """Fills in the numbers of sessions and messages that were left open."""
    if messages is None:
        by_size = None if size is None else max(size // _BYTES_PER_MESSAGE, sessions or 2)
        messages = by_size or (sessions or _SMALL_SESSIONS) * _SMALL_MESSAGES_PER_SESSION
    if sessions is None:
        sessions = max(messages // _MESSAGES_PER_SESSION, min(messages // 2, _SMALL_SESSIONS), 1)
    if size is not None and size > (messages + 2) * _BYTES_PER_MESSAGE_MAX:
        raise UsageError(
            f"{messages:,} messages cannot fill {size:,} bytes; ask for {size // _BYTES_PER_MESSAGE_MAX:,} or more"
        )
    if size is not None and size < sessions * _SESSION_BYTES // 2 + messages * _MESSAGE_BYTES // 2:
        raise _too_small(sessions, messages, size)
    return sessions, messages


def synthesize(
    path: Path, recipe: Recipe, *, until: float = inf, progress: Callable[[int], object] = lambda messages: None
) -> None:
    """Writes a database in rollback-journal mode. With `until`, it holds the same rows as far as that time."""
    history = recipe.history
    natural = history.sessions * _SESSION_BYTES + history.messages * _UNSTEERED_MESSAGE_BYTES
    require_space(path.parent, int((recipe.size or natural) * (1 + SIZE_TOLERANCE)))
    with needing_space(path.parent), closing(sqlite3.connect(path, isolation_level=None)) as connection:
        connection.executescript(f"{_PRAGMAS} BEGIN; {recipe.schema}")
        with indexing_in_batches(connection) as indexer:
            loader = _Loader(connection, indexer, recipe)
            for table, row in Conversations(history, loader.lengths).rows(until):
                if loader.add(table, row):
                    progress(loader.written["messages"])
            indexer.catch_up(loader.written["messages"])
        progress(loader.written["messages"])
        if recipe.size is not None and loader.written["sessions"] == history.sessions:
            _top_up(connection, history, recipe.size)
        connection.execute("COMMIT")


def use_wal(path: Path) -> None:
    """Puts a closed database in WAL mode, which is only these two bytes of its header."""
    with path.open("r+b") as file:
        file.seek(18)
        file.write(b"\2\2")


class _Loader:
    """Inserts rows, and after each batch of messages steers the lengths of text towards the size."""

    def __init__(self, connection: sqlite3.Connection, indexer: Indexer, recipe: Recipe) -> None:
        self.lengths = Lengths()
        self.written: Counter[str] = Counter()
        self._connection = connection
        self._indexer = indexer
        self._recipe = recipe
        self._inserts: dict[str, str] = {}
        self._batch_rows = _BATCH_ROWS_MAX
        self._unindexed = 0
        self._steer()

    def add(self, table: str, row: Row) -> bool:
        """Returns whether this row completed a batch."""
        if table not in self._inserts:
            self._inserts[table] = self._insert_statement(table, row)
        if self._inserts[table]:
            self._connection.execute(self._inserts[table], row)
        self.written[table] += 1
        self._unindexed += table == "messages"
        if self._unindexed < self._batch_rows:
            return False
        self._indexer.catch_up(self.written["messages"])
        self._unindexed = 0
        self._steer()
        return True

    def _insert_statement(self, table: str, row: Row) -> str:
        """For the columns that this schema has; empty if it lacks the table."""
        known = {name for (name,) in self._connection.execute("SELECT name FROM pragma_table_info(?)", [table])}
        columns = [name for name in row if name in known]
        return f"INSERT INTO {table} ({', '.join(columns)}) VALUES (:{', :'.join(columns)})" if columns else ""

    def _steer(self) -> None:
        size, history = self._recipe.size, self._recipe.history
        messages_left = history.messages - self.written["messages"]
        if size is None or not messages_left:
            return
        # Merges in the search indexes make the file grow in jumps, so aim short, and top up at the end.
        margin = max(min(size // 5, 2**19) - size * SIZE_TOLERANCE, 0)
        reserve = margin + (history.sessions - self.written["sessions"]) * _SESSION_BYTES
        bytes_left = max(size - reserve - _file_size(self._connection), 0)
        each = max(bytes_left / messages_left - _MESSAGE_BYTES, 0)
        indexed = min(each / 2, INDEXED_BYTES_MEAN * _INDEXED_COST)
        self.lengths.indexed_scale = indexed / (INDEXED_BYTES_MEAN * _INDEXED_COST)
        self.lengths.reasoning_mean = (each - indexed) * 2  # Half the messages are the assistant's.
        self.lengths.allowance = bytes_left
        self._batch_rows = max(min(messages_left // 6, _BATCH_ROWS_MAX), 1)


def _file_size(connection: sqlite3.Connection) -> int:
    return int(
        connection.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
    )


def _top_up(connection: sqlite3.Connection, history: Past, size: int) -> None:
    """Lengthens the last session's prompt, which no trigger watches, until the file is near enough the size."""
    set_prompt = "UPDATE sessions SET system_prompt = ? WHERE rowid = (SELECT max(rowid) FROM sessions)"
    length = 0
    while (short := size - _file_size(connection)) > max(size * SIZE_TOLERANCE / 4, 2048):
        length += max(short // 2, 1024)
        connection.execute(set_prompt, [""])  # Or SQLite would make room for both texts at once.
        connection.execute(set_prompt, [passage(Random(history.seed), "reasoning", length)])
    if _file_size(connection) > size * (1 + SIZE_TOLERANCE):
        raise _too_small(history.sessions, history.messages, size)


def _too_small(sessions: int, messages: int, size: int) -> UsageError:
    enough = 400_000 + 2 * (sessions * _SESSION_BYTES + messages * _MESSAGE_BYTES)
    return UsageError(
        f"{size:,} bytes is too small for {sessions:,} sessions and {messages:,} messages with their search indexes; "
        f"ask for about {enough // 1024:,}KB or more"
    )
