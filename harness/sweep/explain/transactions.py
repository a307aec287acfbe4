"""Describes a database's steps as the transactions that they commit, each with the rows that it changes."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from harness.rows.contents import SCHEMA
from harness.rows.records import Row
from harness.state.changes import ChangeTracker, RecordReader, Surplus
from harness.state.wording import describe_rows, listed
from harness.sweep.disk.commits import Commits
from harness.sweep.disk.recording import Recording, Rename, Resize, Step, Write
from harness.sweep.disk.replay import Replay

_ENDS_READ, _CHANGES_SHOWN = 40, 4
_FRAME_HEADER_BYTES = 24


class Transaction(NamedTuple):
    after: int
    """It began after this step."""
    commit: int
    """The step with which it took effect."""
    changes: str
    tables: frozenset[str]
    """The tables in which it removes or changes rows."""

    @property
    def steps(self) -> range:
        return range(self.after + 1, self.commit + 1)


def transactions_near(recording: Recording, commits: Commits, reader: RecordReader, position: int) -> list[Transaction]:
    """Returns the last few transactions before the position, and the next. A file that is replaced whole has none."""
    steps, path = recording.steps, commits.path
    if any(_replaces(step, path) for step in steps):
        return []
    ends = [end for end in commits.ends if _may_commit(steps, end, path)]
    earlier = [end for end in ends if end <= position][-_ENDS_READ:]
    replay, tracker, found = Replay(recording), ChangeTracker(reader, path), list[Transaction]()
    replay.advance(earlier[0])
    tracker.move_to(replay.tree())
    for end in [*earlier[1:], *[end for end in ends if end > position][:_ENDS_READ]]:
        replay.advance(end)
        tables = dict(tracker.new)
        if reader.has_tables(tree := replay.tree(), path) and (changes := tracker.move_to(tree)):
            columns = {name: (table.columns, table.key) for name, table in {**tables, **tracker.new}.items()}
            reshaped = {name for name, table in tables.items() if table.columns != columns[name][0]}
            descriptions = list(_describe_changes(changes, columns, reshaped))
            harmed = frozenset(table for (table, _), copies in changes.items() if copies < 0)
            after = found[-1].commit if found else earlier[0] - 1
            found.append(Transaction(after, end - 1, listed(descriptions, _CHANGES_SHOWN), harmed))
            if end > position:
                break
    return found


def _replaces(step: Step, path: str) -> bool:
    if isinstance(step, Rename):
        return step.verb != "create" and path in (step.path, step.source)
    return isinstance(step, Resize) and step.path == path and not step.size


def _may_commit(steps: Sequence[Step], end: int, path: str) -> bool:
    """Whether a commit can end here. In a WAL, only the page after a frame header with the database's size ends one."""
    if not end or getattr(steps[end - 1], "path", "") != f"{path}-wal" or not isinstance(steps[end - 1], Write):
        return True
    header = steps[end - 2]
    return isinstance(header, Write) and len(header.data) == _FRAME_HEADER_BYTES and any(header.data[4:8])


def _describe_changes(
    changes: Surplus, columns: dict[str, tuple[tuple[str, ...], tuple[str, ...]]], reshaped: set[str]
) -> Iterator[str]:
    """Describes the changes: tables' definitions first, then rows, then indexes.

    A row that keeps its key is "changed".
    """
    sides: dict[str, tuple[Counter[Row], Counter[Row]]] = defaultdict(lambda: (Counter(), Counter()))
    for (table, row), copies in changes.items():
        names, key = columns[table]
        label = () if table in reshaped else tuple(row[names.index(name)] for name in key or names[:1])
        sides[table][copies > 0][label] += abs(copies)
    old, new = sides.pop(SCHEMA, (Counter[Row](), Counter[Row]()))
    definitions = {
        label: f"{'creates' if label not in old else 'alters' if label in new else 'drops'} {_words(label)}"
        for label in {**old, **new}
    }
    yield from (words for label, words in definitions.items() if label[0] == b"table")
    for table, (old, new) in sorted(sides.items()):
        counts = {
            "removes": old - new,
            "changes": Counter[Row]() if table in reshaped else old & new,
            "adds": new - old,
        }
        yield from (f"{verb} {describe_rows(rows.total(), table)}" for verb, rows in counts.items() if rows)
    yield from (words for label, words in definitions.items() if label[0] != b"table")


def _words(label: Row) -> str:
    return " ".join(each.decode(errors="replace") if isinstance(each, bytes) else str(each) for each in label)
