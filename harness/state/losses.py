"""Finds the data that a whole run has removed or overwritten, and left nowhere else in the home."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby

from harness.rows.contents import SCHEMA
from harness.rows.records import Records
from harness.state.content import Content
from harness.state.lost_records import Loss, Place, lost_records, without_copies
from harness.state.problems import Problem, TableHarm, unreadable
from harness.state.records import BYTES_MAX, ITEMS, KEYS, LINES, MEMBERS, OPAQUE, WHOLE, digest_row, read_records
from harness.state.references import References
from harness.state.tree import Tree
from harness.state.wording import counted, describe_record, describe_rows, describe_versions, listed

FOLLOWED_MAX = 2_000
"""At most this many removed records are looked for elsewhere, unless a verdict depends on the answer."""
_SEARCHED_BYTES_MAX = 64 << 20
_TEXT = re.compile(rb"[0-9A-Za-z]{4,}")
_WHOLE_FILE_COLUMNS = Records(("size",))


class Losses:
    """`tree` is what a run has left. With `is_thorough`, the records that it has not changed are searched too."""

    def __init__(self, references: References, tree: Tree, *, is_thorough: bool) -> None:
        self._references, self._tree = references, tree
        self._gone: dict[Place, Records] = {}
        self._arrived: dict[Place, Records] = {}
        self._unread: dict[str, Content] = {}
        self._whole_files: list[Loss] = []
        changed = references.changed(tree)
        written = [path for path in changed if path in tree and tree[path].kind == "file"]
        sources = [path for path in changed if self._held_data(path)]
        self.is_followed, self._room = True, math.inf if is_thorough else FOLLOWED_MAX
        if sources:
            self._read(sources, written)
        unread = [each.read(0, _SEARCHED_BYTES_MAX) for each in self._unread.values()] if self._gone else []
        found = lost_records(self._gone, self._arrived, unread) if self.is_followed else []
        found = without_copies(found, self._all_tables()) if is_thorough else found
        self.found = [*found, *self._whole_files]

    def _held_data(self, path: str) -> bool:
        references, old = self._references, self._references.before.get(path)
        return bool(old and old.kind == "file" and old.content.size) and path not in references.dataless

    def _read(self, sources: list[str], written: list[str]) -> None:
        references, tree, reader = self._references, self._tree, self._references.reader
        plain = [path for path in written if not reader.has_tables(tree, path)]
        digests = {digest_row(tree[path].content) for path in written}
        digests.update(row for path in plain for row in read_records(tree[path].content)[WHOLE].rows)
        for path in sources:
            old = references.before[path].content
            is_store = reader.has_tables(references.before, path)
            if digest_row(old) in digests and not (is_store and path in tree):
                continue
            if not is_store and OPAQUE in read_records(old):
                is_appended_to = path in tree and tree[path].content.starts_with(old)
                self._whole_files += (
                    [] if is_appended_to else [Loss(path, WHOLE, _WHOLE_FILE_COLUMNS, (old.size,), ("size",), None)]
                )
                continue
            for table, (removed, _) in reader.differences(tree, path).items():
                if removed.rows and table not in (SCHEMA, WHOLE):
                    self._gone[path, table] = removed
        self.is_followed = sum(len(each.rows) for each in self._gone.values()) <= self._room
        for path in written if self.is_followed and (self._gone or self._whole_files) else ():
            if path in plain and OPAQUE in read_records(tree[path].content):
                self._unread[path] = tree[path].content
                continue
            for table, (_, added) in reader.differences(tree, path).items():
                if added.rows and table not in (SCHEMA, WHOLE):
                    self._arrived[path, table] = added

    def _all_tables(self) -> Iterator[Records]:
        references = self._references
        for path, node in self._tree.items():
            if node.kind == "file" and node.content.size <= _SEARCHED_BYTES_MAX and references.is_judged(path):
                tables = references.reader.tables(self._tree, path)
                yield from (table for name, table in tables.items() if name not in (SCHEMA, WHOLE, OPAQUE))

    def summary(self) -> str:
        if not self.is_followed:
            parts = [_amount(len(table.rows), *place) for place, table in self._gone.items()]
            return f"removed, overwrote or moved {listed(parts)}"
        sides = {"removed": list[str](), "overwrote": list[str]()}
        gone = [each.path for each in self.found if each.path not in self._tree]
        if files := list(dict.fromkeys(gone)):
            sides["removed"].append(f"{counted(len(files), 'file')} ({listed(files)})")
        for (path, table, is_overwritten), losses in _grouped(each for each in self.found if each.path in self._tree):
            sides["overwrote" if is_overwritten or table == WHOLE else "removed"].append(
                _amount(len(losses), path, table)
            )
        said = [f"{verb} {listed(parts)}" for verb, parts in sides.items() if parts]
        return ", and ".join(said) or "removed and overwrote nothing"

    def problems(self, losses: Iterable[Loss]) -> list[Problem]:
        found = []
        for (path, table, _), group in _grouped(losses):
            problem = loss_problem(group)
            if table == WHOLE:
                node = self._tree.get(path)
                is_plain = (not node or node.content.is_blank) and not self._unread and not self._arrived
                problem = problem._replace(doubt="" if is_plain else unreadable(path))
            elif self._unread:
                problem = problem._replace(doubt=unreadable(next(iter(self._unread))))
            elif column := _recoded_column(group):
                words = f"every value of {column} in {path} has changed, each in a way of its own"
                problem = problem._replace(
                    doubt=f"{words}; print them in one form with --view, or {ignore_hint(group[0])}"
                )
            found.append(problem)
        return found


def texts_in(content: Content) -> Records:
    """Returns the fragments of text in a binary file, which are all that we can follow out of it."""
    return Records(("text",), (), [(text,) for text in dict.fromkeys(_TEXT.findall(content.read(0, BYTES_MAX)))])


def _grouped(losses: Iterable[Loss]) -> Iterator[tuple[tuple[str, str, bool], list[Loss]]]:
    def key(loss: Loss) -> tuple[str, str, bool]:
        return loss.path, loss.table, loss.successor is not None

    return ((name, list(group)) for name, group in groupby(sorted(losses, key=key), key))


def _amount(count: int, path: str, table: str) -> str:
    if table == WHOLE:
        return path
    return f"{describe_rows(count, table, table not in (KEYS, ITEMS, LINES, MEMBERS, OPAQUE))} in {path}"


def loss_problem(losses: Sequence[Loss]) -> Problem:
    """Makes one problem of the losses in one table. They must be all removals or all overwrites."""
    first, details = losses[0], list[str]()
    for loss in losses[:3] if first.table != WHOLE else ():
        if loss.successor and loss.successor.keys() == loss.record.keys() and loss.shape.key:
            label, before, _, found = describe_versions(loss.shape.key, loss.record, loss.record, loss.successor)
            details += [label, before, found]
        else:
            lacking = f", and has lost {listed(loss.columns)}" if loss.successor and len(loss.row) > 2 else ""
            details.append(f"was: {describe_record(loss.shape, loss.row)}{lacking}")
    verb = "removes" if first.successor is None else "overwrites"
    message = f"{verb} {_amount(len(losses), first.path, first.table)}"
    harm = TableHarm(first.table, "are missing" if first.successor is None else "are overwritten", len(losses))
    tables = () if first.table == WHOLE else (harm,)
    return Problem("destroyed", first.path, message, tuple(details), tables=tables)


def loss_problems(losses: Iterable[Loss]) -> list[Problem]:
    return [loss_problem(group) for _, group in _grouped(losses)]


def names_of(loss: Loss) -> list[str]:
    """Returns the names by which `--ignore` can excuse the loss, widest first. A row has one for each lost column."""
    if loss.table in (KEYS, ITEMS):
        return [f"{loss.path}:{_text(loss.row[0])}"]
    if loss.table == LINES:
        return [f"{loss.path}:{_text(re.split(rb'[ =:]', bytes(_text(loss.row[0]).strip(), 'utf-8'))[0])}"]
    return [f"{loss.path}:{loss.table}", *(f"{loss.path}:{loss.table}.{column}" for column in loss.columns)]


def ignore_hint(loss: Loss) -> str:
    names = names_of(loss)
    return f"add --ignore '{names[-1] if loss.successor else names[0]}' if it may go"


def _text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _recoded_column(losses: Sequence[Loss]) -> str:
    """Names the columns whose values may only have been recoded, because the old and new ones pair up one to one."""
    if len({loss.columns for loss in losses}) > 1 or not all(loss.successor for loss in losses):
        return ""
    news: dict[str, list[object]] = defaultdict(list)
    for loss in losses:
        successor: Mapping[str, object] = loss.successor or {}
        for column, value in successor.items():
            if value not in (None, b"") and loss.record.get(column, ()) != value:
                news[column].append(value)

    def is_recoded(olds: list[object], new: list[object]) -> bool:
        pairs = set(zip(olds, new, strict=False))
        is_cut = any(isinstance(a, bytes) and isinstance(b, bytes) and a.startswith(b) for a, b in pairs)
        return len(new) == len(olds) and 1 < len(set(olds)) == len(set(new)) == len(pairs) and not is_cut

    columns = losses[0].columns if losses[0].table not in (KEYS, ITEMS, LINES) else ()
    olds = [[loss.record[column] for loss in losses] for column in columns]
    return listed(columns) if all(any(is_recoded(old, new) for new in news.values()) for old in olds) else ""
