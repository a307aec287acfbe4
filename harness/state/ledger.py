"""Looks for the ledger's writes in a database."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import apsw

from harness.history import Wrote
from harness.rows.sql import Connection
from harness.state.images import Image

_EXAMPLES = 5
_PLACES_MAX = 1000


def ledger_row(announced: dict[str, Any]) -> dict[str, Any]:
    """Returns what the ledger keeps of a row that a writer announced. A `shared` row may belong to several writes."""
    values = announced["values"]
    return {
        "table": announced["table"],
        "key": {column: values[column] for column in announced["key"]},
        "columns": list(values),
        "digest": _digest(list(values.values())),
        "shared": announced.get("shared", False),
    }


def _digest(values: Sequence[object]) -> str:
    # SQLite may hand back 3.0 for 3, or the reverse, by the column's affinity.
    settled = [int(value) if isinstance(value, float) and value.is_integer() else value for value in values]
    return hashlib.blake2b(ascii(settled).encode(), digest_size=10).hexdigest()


def _quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def _is_present(connection: Connection | None, row: dict[str, Any]) -> bool:
    columns = ", ".join(map(_quoted, row["columns"]))
    condition = " AND ".join(f"{_quoted(column)} = ?" for column in row["key"]) or "1"
    query = f"SELECT {columns} FROM {_quoted(row['table'])} WHERE {condition}"
    try:
        found = connection.stream(query, list(row["key"].values())) if connection else ()
        return any(_digest(values) == row["digest"] for values in found)
    except apsw.Error:
        return False


@dataclass
class WritesFound:
    acknowledged: int = 0
    lost: int = 0
    places: list[int] = field(default_factory=list)
    examples: list[str] = field(default_factory=list)
    torn: list[str] = field(default_factory=list)


def tally_writes(writes: Iterable[Wrote], image: Image) -> WritesFound:
    tally = WritesFound()
    with image.connect() if image.path.exists() else nullcontext() as connection:
        for write in writes:
            if write.outcome == "acknowledged":
                tally.acknowledged += 1
                missing = next((row for row in reversed(write.rows) if not _is_present(connection, row)), None)
                tally.lost += missing is not None
                if missing and len(tally.places) < _PLACES_MAX:
                    tally.places.append(write.began_at)
                if missing and len(tally.examples) < _EXAMPLES:
                    tally.examples.append(_describe(write, missing))
            elif write.outcome == "indeterminate" and len(tally.torn) < _EXAMPLES:
                own = [row for row in write.rows if not row["shared"]]
                if len({_is_present(connection, row) for row in own}) > 1:
                    tally.torn.append(_describe(write, own[0]))
    return tally


def _describe(write: Wrote, row: dict[str, Any]) -> str:
    key = ", ".join(f"{column}={str(value)[:40]}" for column, value in row["key"].items())
    return f"{write.actor}'s {row['table']} row {key}"


def rows_written(writes: Iterable[Wrote], before: Image, now: Image) -> Counter[str]:
    """Counts, by table, the new rows that the ledger's writes explain, either directly or through a trigger."""
    written, shared = Counter[str](), set()
    with before.connect() as earlier, now.connect() as connection:
        for row in (row for write in writes for row in write.rows):
            identity = row["table"], ascii(row["key"])
            if not (row["shared"] and identity in shared) and _is_present(connection, row):
                shared.update([identity] if row["shared"] else [])
                written[row["table"]] += not _is_present(earlier, row)
    return written + Counter({fed: count for table, count in written.items() for fed in now.schema.fed_by(table)})
