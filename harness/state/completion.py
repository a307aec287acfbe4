"""Judges a state on which a run has ended: it must hold every record on which the reference runs agree.

With no second run among the references, it must hold what one clean run leaves, and nothing else. With one, it may also
hold work that was done twice, and files that a crash left behind.
"""

import stat
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from operator import and_, or_
from typing import NamedTuple

from harness.rows.contents import SCHEMA
from harness.rows.records import Columns, Records, Row
from harness.state.changes import TableChange
from harness.state.files import FileRules, is_like
from harness.state.moves import MovedData
from harness.state.patterns import Between, Pattern, cell_matches, example, match, patterns_of, renumbered
from harness.state.problems import Problem, Rule, TableHarm, unreadable
from harness.state.records import ITEMS, KEYS, LINES, OPAQUE, WHOLE, is_binary, read_records
from harness.state.references import References, is_named_like
from harness.state.tree import Tree
from harness.state.wording import describe_record, describe_rows, describe_versions

Differences = Mapping[str, TableChange]
_UNCHANGED = TableChange()


class _Shortfall(NamedTuple):
    lost: list[Row]
    """Rows from before that no reference run removes, and whose key is gone."""
    absent: list[Pattern]
    remaining: list[Row]
    """Rows from before that every reference run removes."""
    extra: list[Row]


class _ExpectedTable:
    """What one table must hold at the end. It keeps only the rows that some reference run changes."""

    def __init__(self, firsts: Sequence[TableChange], second: TableChange | None) -> None:
        self._first, self._second, self.removed = firsts[0], second, firsts[0].removed
        removed = [Counter(run.removed.rows) for run in (*firsts, *filter(None, [second]))]
        self._touched, self._gone = reduce(or_, removed), reduce(and_, removed)
        self.columns, self.key = self._first.added.columns, self._first.added.key
        if second:
            self.columns = self._first.added.shared(second.added)
            self.key = self.key if set(self.key) <= set(self.columns) else ()
        patterns = patterns_of([self._rows(run) for run in firsts])
        self._expected_rows = self._agreed(patterns, self._rows(second)) if second else patterns

    def _rows(self, run: TableChange) -> list[Row]:
        """Returns the rows that this run adds, and the old rows that it keeps though another run removes them."""
        kept = list((self._touched - Counter(run.removed.rows)).elements())
        return [*run.added.only(self.columns), *Records(self._first.removed.columns, (), kept).only(self.columns)]

    def label(self, row: Row) -> Row:
        return tuple(row[self.columns.index(column)] for column in self.key)

    def _agreed(self, patterns: list[Pattern], second: list[Row]) -> list[Pattern]:
        """Returns the patterns on which one run and two agree.

        If the second run changes a row again, they still agree on its key and on its unchanged values.
        """
        agreed, changed, others = match(patterns, second)
        twins = {self.label(row): row for row in others} if self.key else {}
        for pattern in changed:
            if twin := twins.get(self.label(pattern)):
                cells = zip(pattern, example(pattern), twin, strict=True)
                agreed.append(tuple(cell if cell_matches(cell, b) else Between([a, b]) for cell, a, b in cells))
        return agreed

    def shortfall(self, state: TableChange, moved_ids: set[object]) -> _Shortfall:
        rows, removed = self._rows(state), Counter(state.removed.rows)
        _, absent, extra = match(self._expected_rows, rows)
        if absent and self._second and len(rows) > len(self._rows(self._first)):
            # Work that was done twice has used up ids, so later records are numbered differently from a clean run's.
            _, absent, extra = self._match_renumbered(absent, extra, None)
        elif absent and moved_ids:
            _, absent, extra = self._match_renumbered(absent, extra, moved_ids)
        lost = list((removed - self._touched).elements())
        remaining = list((self._gone - removed).elements())
        return _Shortfall(lost, absent, remaining, extra)

    def _match_renumbered(
        self, absent: list[Pattern], rows: list[Row], ids: set[object] | None
    ) -> tuple[list[Pattern], list[Pattern], list[Row]]:
        def is_a_number(value: object) -> bool:
            return isinstance(value, int | bytes) if ids is None else value in ids

        old = set(self._first.removed.only(self.key))
        return match([each if self.label(each) in old else renumbered(each, is_a_number) for each in absent], rows)


class CompletionRules:
    def __init__(
        self, references: References, files: FileRules, moves: MovedData, seconds: Sequence[Tree] = ()
    ) -> None:
        """`seconds` has the state after running the command a second time, for each of the first few clean runs."""
        self._references, self._files, self._moves, self._seconds = references, files, moves, seconds
        self._reader, self._is_exact = references.reader, not seconds
        self._expected: dict[str, dict[str, _ExpectedTable]] = {}

    def problems(self, tree: Tree) -> Iterator[Problem]:
        references = self._references
        changed = references.changed(tree)
        new = [path for path in changed if path not in references.before and tree[path].kind != "folder"]
        settled = {path for path in new if path in references.after and not self._problem(tree, path, path)}
        spare = [path for path in new if path not in settled]
        for path in sorted({*references.work, *references.varying_names, *changed} - settled - references.dataless):
            if path in references.logs or not (references.is_known(path) or path in references.varying_names):
                continue
            if not (problem := self._problem(tree, path, path)):
                continue
            names = self._other_names(path, new, spare)
            if (name := next((name for name in names if not self._problem(tree, name, path)), None)) is not None:
                spare.remove(name)
            elif path in references.varying_names:
                found = next(filter(None, (self._problem(tree, name, path) for name in names)), problem)
                yield found._replace(path=path, message=f"no whole file like {path}, whose name varies")
            else:
                yield problem

    def _other_names(self, path: str, new: list[str], spare: list[str]) -> list[str]:
        """Returns other names under which this state may hold the new file `path`.

        Its name may vary between runs, or have a higher number because some work was done twice.
        """
        references = self._references
        if path in references.varying_names:
            names = references.varying_names[path]
            return [name for name in spare if not references.is_known(name) and is_named_like(name, names)]
        if self._is_exact or path in references.before:
            return []
        made = [name for name in references.work if name not in references.before and is_named_like(name, [path])]
        found = [name for name in new if is_named_like(name, [path])]
        return [name for name in found if name in spare] if len(found) > len(made) else []

    def _problem(self, tree: Tree, name: str, path: str) -> Problem | None:
        """Compares this state's file `name` with `path` in the first clean run, and returns what it lacks."""
        references, files, node = self._references, self._files, tree.get(name)
        names = references.varying_names.get(path) or [path] * len(references.afters)
        firsts = [after[each] for after, each in zip(references.afters, names, strict=True) if each in after]
        seconds = [second[each] for second, each in zip(self._seconds, names, strict=False) if each in second]
        if not firsts:
            return self._left_over(tree, path) if node else None
        if len(firsts) < len(names) or (self._seconds and not self._is_agreed(path)):
            return None
        rule: Rule = "missing" if path in references.before and node is None else "incomplete"
        if node and node.kind == firsts[0].kind:
            if wrong := node.mode & ~firsts[0].mode & 0o044 or ~node.mode & firsts[0].mode & stat.S_IXUSR:
                is_steady = all(not (each.mode ^ firsts[0].mode) & wrong for each in (*firsts, *seconds))
                if is_steady and node.kind == "file":
                    return Problem(rule, name, f"{name} with the mode {node.mode:o}, and not {firsts[0].mode:o}")
            if self._reader.has_tables(references.after, path):
                if self._reader.has_tables(tree, name):
                    return self._records_problem(tree, name, path)
            elif any(is_like(node.content, [each.content for each in nodes]) for nodes in (firsts, seconds)):
                return None
            elif node.kind == "file" and self._is_judged_by_records(tree, name, path):
                problem = self._records_problem(tree, name, path)
                if problem and name == path:
                    return problem._replace(doubt=files.doubt(tree, path, is_complete=True))
                return problem and problem._replace(doubt="")
        doubt = files.doubt(tree if name == path else {**tree, path: tree[name]}, path, is_complete=True)
        return files.differs(rule, tree, name, path)._replace(doubt=doubt)

    def _is_agreed(self, path: str) -> bool:
        """Whether one run and two agree on the file.

        They do not if the second removes it, or rotates an old file into it.
        """
        first, second = self._references.after[path], self._seconds[0].get(path)
        if second is None or second.kind != first.kind:
            return False
        return first.same(second) or first.same(self._references.before.get(path)) or first.content not in self._old

    @cached_property
    def _old(self) -> set[object]:
        references = self._references
        olds = (references.before[path].content for path in references.work if path in references.before)
        return {content for content in olds if content.size}

    def _left_over(self, tree: Tree, path: str) -> Problem | None:
        """Judges a file that a clean run removes.

        After a crash, the source of a finished move may stay; no other may.
        """
        is_as_it_was = self._references.is_same(tree, self._references.before, path) and tree[path].content.size
        if not self._is_exact and (not is_as_it_was or path in self._seconds[0] or self._moves.is_source(path)):
            return None
        problem = self._files.differs("incomplete", tree, path)
        return problem._replace(details=(), doubt=self._files.doubt(tree, path, is_complete=True))

    def _is_judged_by_records(self, tree: Tree, name: str, path: str) -> bool:
        """Whether to compare the file record by record.

        If not, its bytes are compared, which also checks line order.
        """
        ours, theirs = (read_records(each.content) for each in (tree[name], self._references.after[path]))
        if OPAQUE in theirs:
            is_large_text = not is_binary(self._references.after[path].content) and not self._is_exact
            return is_large_text and all(
                LINES in self._reader.differences(*side) for side in ((tree, name), (self._references.after, path))
            )
        if self._is_exact:
            return LINES not in theirs and ours.keys() == theirs.keys()
        return bool(tree[name].content.size) and ours.keys() == theirs.keys()

    def _records_problem(self, tree: Tree, name: str, path: str) -> Problem | None:
        state, first = self._reader.differences(tree, name), self._reader.differences(self._references.after, path)
        is_store = self._reader.has_tables(tree, name)
        ids = self._moved_ids(path, first, state) if is_store else set()
        expected, problems = self._expected_tables(path), list[Problem]()
        # The schema is judged last, since lost rows make a clearer message than a changed definition.
        for table in sorted({*expected, *state} - {WHOLE}, key=lambda table: (table == SCHEMA, table)):
            difference = state.get(table, _UNCHANGED)
            rules = expected.get(table) or _ExpectedTable([_UNCHANGED], None if self._is_exact else _UNCHANGED)
            found = rules.shortfall(difference, ids)
            is_dropped = not first.get(table, _UNCHANGED).added.columns
            if not self._is_exact and (table == SCHEMA or (is_dropped and (path, table) in self._moves.sources)):
                found = found._replace(remaining=[])
            if not self._is_exact or table == SCHEMA:
                found = found._replace(extra=[])
            if any(found):
                problem = _shortfall_problem(name, table, found, rules, difference, is_store)
                is_foreign = is_store and table in self._reader.stores.version(tree, name).shape.foreign
                problems.append(problem._replace(doubt=unreadable(name) if is_foreign else ""))
        return problems[0]._replace(tables=sum((each.tables for each in problems), ())) if problems else None

    def _expected_tables(self, path: str) -> dict[str, _ExpectedTable]:
        if path not in self._expected:
            references = self._references
            names = references.varying_names.get(path) or [path] * len(references.afters)
            firsts = list(map(self._reader.differences, references.afters, names))
            second = self._reader.differences(self._seconds[0], path) if self._seconds else None
            self._expected[path] = {
                table: _ExpectedTable(
                    [run.get(table, _UNCHANGED) for run in firsts],
                    None if second is None else second.get(table, _UNCHANGED),
                )
                for table in firsts[0]
            }
        return self._expected[path]

    def _moved_ids(self, path: str, first: Differences, state: Differences) -> set[object]:
        """Returns the ids of a clean run's new rows, if this state's new rows got other ids from SQLite.

        If a second run adds further rows, another id may mean other work, so then no id may differ.
        """
        second = self._reader.differences(self._seconds[0], path) if self._seconds else first
        ours, theirs, later = map(_new_ids, (first, state, second))
        return {value for _, value in ours} if ours != theirs and len(later) <= len(ours) else set()


def _new_ids(differences: Differences) -> set[tuple[str, object]]:
    return {
        (table, label[0])
        for table, (removed, added) in differences.items()
        for label in set(added.only(added.key)).difference(removed.only(added.key))
        if len(label) == 1 and isinstance(label[0], int)
    }


def _shortfall_problem(
    path: str, table: str, found: _Shortfall, rules: _ExpectedTable, state: TableChange, is_store: bool
) -> Problem:
    def by_key(records: Records, key: Columns) -> dict[Row, dict[str, object]]:
        rows = (dict(zip(records.columns, row, strict=True)) for row in records.rows)
        return dict(zip(records.only(key), rows, strict=False))

    def count(rows: Sequence[Row]) -> str:
        return describe_rows(len(rows), table, is_store or table not in (KEYS, ITEMS, LINES))

    def shown(label: str, columns: Columns, rows: Sequence[Row]) -> tuple[str, ...]:
        return tuple(f"{label}: {describe_record(Records(columns), row)}" for row in rows[:3])

    key = rules.key or state.removed.key
    olds, now = by_key(state.removed, key), by_key(state.added, key)
    untouched = {label: row for label, row in by_key(rules.removed, key).items() if label not in olds}
    olds, now = olds | untouched, untouched | now
    lost = Records(state.removed.columns, (), found.lost)
    if gone := [row for row, label in zip(lost.rows, lost.only(key) or lost.rows, strict=True) if label not in now]:
        message, tables = f"{path} without {count(gone)}", (TableHarm(table, lost=len(gone)),)
        return Problem("rows-lost", path, message, shown("was", lost.columns, gone), tables=tables)
    tables = (TableHarm(table, "are not as a clean run leaves them"),)
    wanted = Records(rules.columns, (), [*map(example, found.absent)]) if found.absent else lost
    if wanted.rows:
        news = by_key(wanted, key)
        details = [describe_versions(key, olds.get(label), news[label], now.get(label)) for label in [*news][:3]]
        message = f"{path} without {count(wanted.rows)} as a clean run leaves {'them' if wanted.rows[1:] else 'it'}"
        lines = sum(details, ()) or shown("wanted", wanted.columns, wanted.rows)
        return Problem("incomplete", path, message, lines, tables=tables)
    rows, columns = (found.remaining, state.removed.columns) if found.remaining else (found.extra, rules.columns)
    words = "that a clean run removes" if found.remaining else "that no clean run leaves"
    return Problem(
        "incomplete", path, f"{path} with {count(rows)} {words}", shown("found", columns, rows), tables=tables
    )
