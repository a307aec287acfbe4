"""Judges commands that ran at once, against what they leave when they run one after another in each order.

What every order leaves must be there, and what no order leaves must not. New rows may have other ids.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, reduce
from itertools import product
from operator import and_, or_

from harness.rows.contents import SCHEMA
from harness.rows.records import Records, Row
from harness.state.changes import RecordReader, TableChange
from harness.state.judge import Judge
from harness.state.patterns import AnyNumber, Pattern, Varying, example, match, patterns_of
from harness.state.problems import Problem, TableHarm
from harness.state.records import ITEMS, KEYS, LINES, OPAQUE, WHOLE, read_records, words_in
from harness.state.references import CleanRun, References
from harness.state.rows import RowRules
from harness.state.tree import Tree
from harness.state.wording import describe_record, describe_rows, describe_versions, listed

_UNCHANGED = TableChange()
_OF_RECORDS = ("incomplete", "rows-lost")
_DIGITS = re.compile(rb"\d+")
_VARIES = "*"

Differences = dict[str, TableChange]
_Numbered = dict[object, Row]
"""Maps the id of each new row of a table to the rest of the row."""


class SerialJudge:
    def __init__(
        self, reader: RecordReader, orders: Sequence[Sequence[CleanRun]], ignores: Callable[[str], bool]
    ) -> None:
        """`orders` has a few runs of each serial order."""
        self._reader, self.judges = reader, [Judge(References(reader, runs, ignores)) for runs in orders]

    def problems(self, tree: Tree, *, is_exact: bool = False, allows_more: bool = False) -> list[Problem]:
        """Returns what no serial order explains.

        With `is_exact`, the state must be the whole result of one order. `allows_more` permits extra rows, which a
        command that failed half-way may have left.
        """
        found = [judge.unfinished_work(tree) for judge in self.judges]
        if not all(found) or is_exact:
            return min(found, key=len)
        by_path = [
            {_VARIES if each.path in judge.references.varying_names else each.path: each for each in reversed(own)}
            for judge, own in zip(self.judges, found, strict=True)
        ]
        problems = []
        for path in sorted({path for own in by_path for path in own}):
            # An order that does not create this file has no say in its content.
            heard = [
                own.get(path)
                for judge, own in zip(self.judges, by_path, strict=True)
                if path not in tree or path in own or judge.references.is_known(path)
            ]
            if len(faults := [each for each in heard if each]) == len(heard):
                worst = max(faults, key=lambda each: (each.rule not in _OF_RECORDS, bool(each.doubt)))
                is_a_mix = worst.rule in _OF_RECORDS and self._has_records(tree, path)
                problems += self._mixed(tree, path, allows_more) if is_a_mix else [worst]
        return problems or list(self._lost_words(tree))

    def _ends(self) -> Iterator[Tree]:
        return (after for judge in self.judges for after in judge.references.afters)

    def _has_records(self, tree: Tree, path: str) -> bool:
        """Whether the file is of the kind that the serial orders leave, and can be read as records."""
        node, ends = tree.get(path), [end for end in self._ends() if path in end]
        if not node or node.kind != "file" or not any(end[path].mode == node.mode for end in ends):
            return False
        if self._reader.has_tables(tree, path):
            return all(self._reader.has_tables(end, path) for end in ends)
        kinds = read_records(node.content).keys()
        return OPAQUE not in kinds and any(read_records(end[path].content).keys() == kinds for end in ends)

    def _mixed(self, tree: Tree, path: str, allows_more: bool) -> list[Problem]:
        reader, is_store = self._reader, self._reader.has_tables(tree, path)
        if is_store and (broken := self._broken_invariant(tree, path)):
            return [broken]
        state = reader.differences(tree, path)
        orders = [[reader.differences(end, path) for end in judge.references.afters] for judge in self.judges]
        ids = {number for runs in orders for change in runs[0].values() for number in _numbered(change)}
        problems = []
        for name in sorted({*state, *orders[0][0]} - {WHOLE}, key=lambda name: (name == SCHEMA, name)):
            ours = state.get(name, _UNCHANGED)
            table = _MixedTable([[run.get(name, _UNCHANGED) for run in runs] for runs in orders], ours, ids)
            lacking, extra = table.shortfall()
            wrong = [] if lacking or extra else _misdirected(name, table.loose, state, [runs[0] for runs in orders])
            extra = [] if allows_more or name == SCHEMA else extra or wrong
            if lacking or extra:
                is_a_table = is_store or name not in (KEYS, ITEMS, LINES)
                problems.append(table.as_problem(path, name, lacking, extra, is_a_table))
        return [first._replace(tables=sum((each.tables for each in problems), ())) for first in problems[:1]]

    def _broken_invariant(self, tree: Tree, path: str) -> Problem | None:
        """Checks a database that the commands create. Each row may be some order's, and yet lack its parent."""
        makers = [judge for judge in self.judges if all(path in end for end in judge.references.afters)]
        if any(judge.has_rows(path) for judge in makers):
            return None  # That judge has checked it.
        found = [RowRules(judge.references, path).broken_invariant(tree) for judge in makers]
        return found[0] if found and all(found) else None

    @cached_property
    def _common_words(self) -> set[bytes]:
        return reduce(and_, map(self._new_words, self._ends()))

    def _new_words(self, tree: Tree) -> set[bytes]:
        """Returns the words that the commands have added, apart from ids and what is in temporary files and logs."""
        every, words = [judge.references for judge in self.judges], set[bytes]()
        for path in every[0].changed(tree):
            is_data = any(each.holds_data(path) for each in every) and not any(path in each.logs for each in every)
            if is_data and path in tree and tree[path].kind == "file":
                for name, change in self._reader.differences(tree, path).items():
                    rows = _numbered(change).values() if _numbered(change) else change.added.rows
                    if name not in (SCHEMA, WHOLE, OPAQUE):
                        words |= words_in(value for row in (*rows, *_updated(change)) for value in row)
        return words

    def _lost_words(self, tree: Tree) -> Iterator[Problem]:
        """Finds data that every order saves, each in a different place, and that this state has in none of them."""
        if lost := sorted(self._common_words - self._new_words(tree)):
            shown = listed([describe_record(Records(("word",)), (word,)).partition("=")[2] for word in lost])
            yield Problem("missing", "", f"the home without {shown}, which every serial order leaves in it")


class _MixedTable:
    def __init__(self, orders: Sequence[Sequence[TableChange]], state: TableChange, ids: set[object]) -> None:
        self._state, self._shape = state, state.added if state.added.columns else orders[0][0].added
        removed = [Counter(run.removed.rows) for runs in orders for run in runs]
        self._touched = reduce(or_, removed) | Counter(state.removed.rows)
        self._old_labels = set(Records(state.removed.columns, (), [*self._touched]).only(self._shape.key))
        alike = [runs for runs in orders if runs[0].added.columns == self._shape.columns] or orders
        self._orders = [patterns_of([self._rows(run) for run in runs]) for runs in alike]
        self.loose = self._loose_columns()
        self._ids = ids

    def _rows(self, run: TableChange) -> list[Row]:
        """Returns the rows that this run adds, and the old rows that it keeps though another run removes them."""
        kept = Records(run.removed.columns, (), [*(self._touched - Counter(run.removed.rows)).elements()])
        return [*run.added.only(self._shape.columns), *kept.only(self._shape.columns)]

    def _label(self, row: Row) -> Row:
        return tuple(row[self._shape.columns.index(column)] for column in self._shape.key)

    def _loose_columns(self) -> dict[int, bool]:
        """Maps each column whose values depend on the order to whether the orders only permute the same numbers."""
        most = max(map(len, self._orders))
        orders = [[tuple(map(_steady, row)) for row in rows] for rows in self._orders if len(rows) == most]

        def agree(form: Callable[[Row], object]) -> bool:
            return all(Counter(map(form, rows)) == Counter(map(form, orders[0])) for rows in orders)

        def numbers(rows: list[Row], index: int) -> Counter[bytes]:
            return Counter(number for row in rows for number in _DIGITS.findall(repr(row[index]).encode()))

        def rank(index: int) -> tuple[bool, bool]:
            return self._shape.columns[index] in self._shape.key, any(isinstance(row[index], int) for row in orders[0])

        steady, loose = list[int](), {}
        for index in sorted(range(len(self._shape.columns)), key=rank):
            if agree(lambda row, index=index: tuple(row[each] for each in (*steady, index))):  # type: ignore[misc]
                steady.append(index)
            else:
                loose[index] = all(numbers(rows, index) == numbers(orders[0], index) for rows in orders)
        return loose

    def _loosened(self, pattern: Pattern) -> Pattern:
        is_new = self._label(pattern) not in self._old_labels

        def is_free(index: int, cell: object) -> bool:
            if self._shape.columns[index] in self._shape.key:
                return is_new and len(self._shape.key) == 1 and isinstance(cell, int)
            return index in self.loose and (self.loose[index] or cell in self._ids) and not isinstance(cell, Varying)

        return tuple(AnyNumber([cell]) if is_free(index, cell) else cell for index, cell in enumerate(pattern))

    def _identity(self, pattern: Pattern) -> Row:
        label = self._label(pattern)
        return label if label and not any(isinstance(each, Varying) for each in label) else tuple(map(_steady, pattern))

    def shortfall(self) -> tuple[list[Row], list[Row]]:
        """Returns the rows that every order leaves and the state lacks, and the state's rows that no order leaves."""
        rows = self._rows(self._state)
        results = [match(map(self._loosened, patterns), rows) for patterns in self._orders]
        absent, extra = [each[1] for each in results], [each[2] for each in results]
        expected = reduce(and_, (Counter(map(self._identity, each)) for each in absent))
        lacking = [example(each) for each in absent[0] if self._identity(each) in expected]
        # Which record is written over may depend on the order, but not how many records there are.
        if not lacking and len(rows) < min(map(len, self._orders)):
            lacking = [example(each) for each in min(absent, key=len)]
        unexplained = [*reduce(and_, map(Counter, extra)).elements()]
        if not unexplained and len(rows) > max(map(len, self._orders)):
            unexplained = min(extra, key=len)
        return lacking, unexplained

    def as_problem(self, path: str, name: str, lacking: list[Row], extra: list[Row], is_a_table: bool) -> Problem:
        shape, rows = self._shape, lacking or extra
        count = describe_rows(len(rows), name, is_a_table)
        details = tuple(f"{'wanted' if lacking else 'found'}: {describe_record(shape, row)}" for row in rows[:3])
        olds, now = (
            dict(
                zip(
                    side.only(shape.key), (dict(zip(side.columns, row, strict=True)) for row in side.rows), strict=False
                )
            )
            for side in (
                Records(self._state.removed.columns, (), [*self._touched]),
                Records(shape.columns, (), self._rows(self._state)),
            )
        )
        if changed := [row for row in lacking[:3] if self._label(row) in olds]:
            sides = (
                (olds[self._label(row)], dict(zip(shape.columns, row, strict=True)), now.get(self._label(row)))
                for row in changed
            )
            details = tuple(line for each in sides for line in describe_versions(shape.key, *each))
        if lacking:
            message = f"{path} without {count} that every serial order leaves"
            return Problem("rows-lost", path, message, details, tables=(TableHarm(name, lost=len(rows)),))
        tables = (TableHarm(name, "are as no serial order leaves them"),)
        return Problem("incomplete", path, f"{path} with {count} that no serial order leaves", details, tables=tables)


def _steady(cell: object) -> object:
    if isinstance(cell, AnyNumber) and isinstance(cell.samples[0], bytes):
        return _DIGITS.sub(b"0", cell.samples[0])
    return Varying if isinstance(cell, Varying) else cell


def _numbered(change: TableChange) -> _Numbered:
    removed, added = change
    if len(added.key) != 1:
        return {}
    at, old = added.columns.index(added.key[0]), set(removed.only(added.key))
    new = (row for row in added.rows if isinstance(row[at], int) and (row[at],) not in old)
    return {row[at]: row[:at] + row[at + 1 :] for row in new}


def _updated(change: TableChange) -> list[Row]:
    old = set(change.removed.only(change.added.key))
    return [
        row for row, label in zip(change.added.rows, change.added.only(change.added.key), strict=False) if label in old
    ]


def _misdirected(name: str, loose: dict[int, bool], state: Differences, orders: Sequence[Differences]) -> list[Row]:
    """Returns the rows that refer to the wrong parent.

    If a row refers to the same parent in every serial order, under whatever id, it must do so here too.
    """

    def links(run: Differences, index: int, parent: str) -> dict[Row, object]:
        added, parents = run.get(name, _UNCHANGED).added, _numbered(run.get(parent, _UNCHANGED))
        own = [at for at, column in enumerate(added.columns) if at not in loose and column not in added.key]
        return {row: (tuple(row[at] for at in own), parents.get(row[index], row[index])) for row in added.rows}

    table = state.get(name, _UNCHANGED).added
    columns = [index for index in loose if table.columns and table.columns[index] not in table.key]
    parents = [parent for parent, change in orders[0].items() if parent != name and _numbered(change)]
    for index, parent in product(columns, parents):
        wanted, *others = (Counter(links(run, index, parent).values()) for run in orders)
        wrong = [row for row, link in links(state, index, parent).items() if link not in wanted]
        if wrong and all(each == wanted for each in others):
            return wrong
    return []
