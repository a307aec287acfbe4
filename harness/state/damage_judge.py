"""Judges a run that began with one damaged file.

It must keep all that was still readable there, if a clean run does.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from harness.rows.contents import SCHEMA
from harness.rows.records import Records, Row
from harness.state.content import Content
from harness.state.databases import files_of
from harness.state.files import is_like
from harness.state.losses import Losses, loss_problems, texts_in
from harness.state.lost_records import Loss, Place, lost_records, without_copies
from harness.state.problems import Problem, unreadable
from harness.state.records import LINES, OPAQUE, WHOLE, digest_row, read_records
from harness.state.references import FileUsage, References
from harness.state.salvage import looks_like_a_database, salvaged_tables
from harness.state.timestamps import is_a_timestamp
from harness.state.tree import Tree, changed_paths
from harness.state.values import words_of

_DATA_BYTES_MIN = 32  # A smaller binary file holds only a number or two, and damage leaves nothing of it.

Cell = tuple[str, str, Row, str]
"""A path, a table, a row and a column."""


class DamageJudge:
    def __init__(self, references: References, scratch: Path) -> None:
        self._references, self._scratch = references, scratch

    def problems(self, path: str, start: Tree, end: Tree, usage: FileUsage) -> list[Problem]:
        """`start` is the home with the damaged file, and `end` is what the run has made of it."""
        written = [each for each in self._written(start, end) if each in end]
        is_unseen = self._is_plain_text(path)
        found = [] if self._is_kept_whole(path, start, end, written) else self._in_the_file(path, start, end, usage)
        # No program can tell that a list has been cut short, so what it then does with the other files is no fault.
        return found if is_unseen else [*found, *self._in_other_files(path, end, usage)]

    def _written(self, start: Tree, end: Tree) -> list[str]:
        references = self._references
        changed = references.owners(changed_paths(start, end))
        return sorted(path for path in changed if not references.is_same(end, start, path))

    def _is_plain_text(self, path: str) -> bool:
        return path not in self._references.databases and LINES in read_records(self._references.before[path].content)

    def _is_kept_whole(self, path: str, start: Tree, end: Tree, written: list[str]) -> bool:
        """Whether the damaged file was left alone, appended to, or set aside together with its WAL."""
        if path in end and path not in written:
            return True
        names = [each for each in {*written, *end.keys() - start.keys()} if end[each].kind == "file"]
        if path not in self._references.databases and any(
            end[n].content.starts_with(start[path].content) for n in names
        ):
            return True
        digests = {row for name in names for row in read_records(end[name].content)[WHOLE].rows}
        return all(digest_row(part) in digests for part in files_of(start, path)[:2] if part and part.size)

    def _in_the_file(self, path: str, start: Tree, end: Tree, usage: FileUsage) -> list[Problem]:
        references = self._references
        if path in end and is_like(
            end[path].content, [after[path].content for after in references.afters if path in after]
        ):
            return []  # The command has rebuilt the file correctly.
        old = self._records(references.before, path)
        never_there = _cells(self._lacking(old, start, [path]))
        dropped = self._dropped_from(path, old)
        lost = self._lacking(old, end, {path, *self._written(start, end)})
        lost = _beyond(lost, never_there)
        if self._is_plain_text(path):
            lost = self._without_the_entry_that_was_hit(lost, path, start[path].content)
            # A program that pops the last line of a queue will pop a different line from a truncated file.
            if references.before[path].content.starts_with(start[path].content) and len(lost) <= len(dropped):
                return []
        lost = _beyond(lost, _cells(dropped))
        lost = without_copies([each for each in lost if not is_a_timestamp(each, lost, usage)], self._tables_of(end))
        if (path, OPAQUE) in old:
            expected = len(_cells(_all_of(old)) - never_there - _cells(dropped))
            return self._in_a_binary_file(path, start, end, len(lost), expected)
        return loss_problems(lost)

    def _dropped_from(self, path: str, old: dict[Place, Records]) -> list[Loss]:
        """Returns the records that a clean run drops from the file.

        Binary files are not searched, and lines must match whole, since words turn up there by chance.
        """
        references, after = self._references, self._references.after
        written = [each for each in {path, *self._written(references.before, after)} if each in after]
        tables = {each: self._records(after, each) for each in written if after[each].kind == "file"}
        readable = [each for each in tables if each == path or (each, OPAQUE) not in tables[each]]
        if (path, LINES) in old and (path, LINES) in tables.get(path, ()):
            kept = [
                row
                for each in readable
                for place, table in tables[each].items()
                if place[1] == LINES
                for row in table.rows
            ]
            return _all_of({(path, LINES): _less(old[path, LINES], Records(rows=kept))})
        return self._lacking(old, after, readable)

    def _in_a_binary_file(self, path: str, start: Tree, end: Tree, lost: int, expected: int) -> list[Problem]:
        """Judges a binary file by its fragments of text and its size, which are all that we can follow."""
        sizes = [tree[path].content.size if path in tree else 0 for tree in (start, self._references.after, end)]
        if min(sizes[:2]) < _DATA_BYTES_MIN or (expected and lost * 10 <= expected):
            return []
        is_plain = lost * 2 > expected if expected else sizes[2] * 2 < min(sizes[:2])
        details = (f"It had {sizes[0]:,} bytes and has {sizes[2]:,}; a clean run leaves {sizes[1]:,}.",)
        return [
            Problem("destroyed", path, f"drops what {path} still held", details, "" if is_plain else unreadable(path))
        ]

    def _without_the_entry_that_was_hit(self, lost: list[Loss], path: str, damaged: Content) -> list[Loss]:
        """Excuses the damaged line, and the neighbouring lines that are other fields of the same entry."""
        old = bytes(self._references.before[path].content)
        at = next(
            (index for index, (a, b) in enumerate(zip(old, bytes(damaged), strict=False)) if a != b), damaged.size
        )
        lines, rows = old.splitlines(), {loss.row[0] for loss in lost}
        hit = min(len(old[: at + 1].splitlines()), len(lines)) - 1
        labels = [(words_of(line) or [b""])[0] for line in lines]
        recurring = {label for label, count in Counter(labels).items() if count > 1}
        entry, seen = {lines[hit]}, {labels[hit]}
        for neighbours in (range(hit - 1, -1, -1), range(hit + 1, len(lines))):
            for number in neighbours:
                if labels[number] and (lines[number] not in rows or labels[number] not in recurring - seen):
                    break
                entry.add(lines[number])
                seen.add(labels[number])
        return [loss for loss in lost if loss.row[0] not in entry]

    def _in_other_files(self, path: str, end: Tree, usage: FileUsage) -> list[Problem]:
        """Checks that the damage does not spread to rows that a clean run keeps, or to files that it leaves alone."""
        references = self._references
        alone = {each for each in changed_paths(references.before, end) if each not in references.work}
        others = {each for each in references.owners(alone) | references.databases if each in references.before} - {
            path
        }
        if all(references.is_same(end, references.before, each) for each in others):
            return []
        whole = {each: node for each, node in end.items() if references.owners({each}) != {path}}
        whole |= {each: node for each, node in references.before.items() if references.owners({each}) == {path}}
        losses = Losses(references, whole, is_thorough=True)
        lost = [each for each in _beyond(losses.found, self._dropped_by_a_clean_run) if each.path in others]
        lost = [each for each in lost if not each.successor and not is_a_timestamp(each, lost, usage)]
        # Copies of the damaged file's own records are derived data, and may be lost with it.
        return losses.problems(without_copies(lost, self._records(references.before, path).values()))

    @cached_property
    def _dropped_by_a_clean_run(self) -> set[Cell]:
        return _cells(Losses(self._references, self._references.after, is_thorough=True).found)

    def _records(self, tree: Tree, path: str) -> dict[Place, Records]:
        if looks_like_a_database(tree, path):
            tables = salvaged_tables(tree, path, self._scratch)
        elif OPAQUE in (tables := read_records(tree[path].content)):
            tables = {OPAQUE: texts_in(tree[path].content)}
        return {(path, name): table for name, table in tables.items() if name not in (WHOLE, SCHEMA)}

    def _tables_of(self, tree: Tree) -> Iterator[Records]:
        for path, node in tree.items():
            if node.kind == "file" and self._references.is_judged(path):
                yield from (table for (_, name), table in self._records(tree, path).items() if name != OPAQUE)

    def _lacking(self, old: dict[Place, Records], tree: Tree, paths: Iterable[str]) -> list[Loss]:
        """Returns the old records that these files of the tree do not hold."""
        files = [path for path in sorted(paths) if path in tree and tree[path].kind == "file"]
        new = {place: table for path in files for place, table in self._records(tree, path).items()}
        unread = [bytes(tree[path].content) for path, name in new if name == OPAQUE]
        gone = {place: _less(table, new.get(place)) for place, table in old.items()}
        return lost_records(gone, {place: _less(table, old.get(place)) for place, table in new.items()}, unread)


def _less(table: Records, other: Records | None) -> Records:
    rows = Counter(table.rows) - Counter(other.rows if other else ())
    return Records(table.columns, table.key, list(rows.elements()))


def _all_of(tables: dict[Place, Records]) -> list[Loss]:
    return [Loss(*place, table, row, table.columns, None) for place, table in tables.items() for row in table.rows]


def _cells(losses: Iterable[Loss]) -> set[Cell]:
    return {(loss.path, loss.table, loss.row, column) for loss in losses for column in loss.columns}


def _beyond(losses: Sequence[Loss], excused: set[Cell]) -> list[Loss]:
    """Returns the losses without their excused columns. A loss with no column left is dropped."""
    kept = (
        loss._replace(columns=tuple(c for c in loss.columns if (loss.path, loss.table, loss.row, c) not in excused))
        for loss in losses
    )
    return [loss for loss in kept if loss.columns]
