"""Describes the steps that lead to a crash state."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from harness.state.sidecars import all_parts
from harness.sweep.disk.recording import Step, describe
from harness.sweep.disk.states import CrashState, fate
from harness.sweep.explain.findings import Trace
from harness.sweep.explain.lines import SourceLine, with_line
from harness.sweep.explain.locating import NO_LINES, StepLines
from harness.sweep.explain.transactions import Transaction

_TRANSACTIONS_SHOWN, _STATEMENTS_SHOWN = 2, 3
_OF_THE_TRANSACTION_ITSELF = re.compile(r"(?i)(begin|commit|end)\b[\w\s]*;?")

Locate = Callable[[Collection[int], Sequence[range]], StepLines]


class CrashStory(NamedTuple):
    steps: Sequence[Step]
    state: CrashState
    ending: str
    path: str
    shown: Sequence[int]
    """The indexes of the steps to show. One may lie after the crash."""
    blamed: int | None

    def describe(self, transactions: Sequence[Transaction] = (), lines: StepLines = NO_LINES) -> list[str]:
        position, lost = self.state.position, self.state.lost
        entries = {index: [with_line(describe(self.steps[index]), lines.by_step.get(index))] for index in self.shown}
        for each in transactions:
            words, *statements = describe_commit(each, self.path, lines)
            own = [f"by the step: {describe(self.steps[each.commit])}"] if each.commit in lost else []
            entries[each.commit] = [words, *own, *statements]
        made, not_made = list[str](), list[str]()
        for index, (first, *rest) in sorted(entries.items()):
            if index in lost:
                first += f"   <- {fate(lost[index])}"
            if index < position:
                made += numbered(index, [first, *rest])
            else:
                not_made += numbered(index, [f"(not made) {first}", *rest])
        return [*made, f"{'':>5}  {self.ending}", *not_made]

    def traced(self, transactions: Sequence[Transaction], is_torn: bool, locate: Locate) -> Trace:
        """Returns the steps with their source lines.

        A database's page writes are shown as transactions, unless torn.
        """
        position, story = self.state.position, self
        committed = [each for each in transactions if each.commit < position]
        transactions = [*committed[-_TRANSACTIONS_SHOWN:], *transactions[len(committed) :]]
        if transactions and not is_torn:
            shown = [index for index in self.shown if index in self.state.lost or not self._is_of_the_database(index)]
            is_a_page = self.blamed is not None and self.blamed not in shown
            blamed = (committed[-1].commit if committed else self.blamed) if is_a_page else self.blamed
            story = self._replace(shown=shown, blamed=blamed)
        lines = locate({*story.shown, *(each.commit for each in transactions)}, [each.steps for each in transactions])
        guilty = None if story.blamed is None else lines.by_step.get(story.blamed)
        return Trace.at(guilty, story.describe(transactions, lines))

    def _is_of_the_database(self, index: int) -> bool:
        return getattr(self.steps[index], "path", "") in (".", *all_parts(self.path))


def numbered(index: int, entry: Sequence[str]) -> list[str]:
    return [f"{index + 1:>5}  {entry[0]}", *(f"{'':>9}{line}" for line in entry[1:])]


def describe_commit(transaction: Transaction, path: str, lines: StepLines) -> list[str]:
    words = with_line(f"commit to {path}: {transaction.changes}", lines.by_step.get(transaction.commit))
    return [words, *_statements(transaction, path, lines)]


def _statements(transaction: Transaction, path: str, lines: StepLines) -> list[str]:
    """Returns the statements that were seen in the transaction. It began at the last write lock before its commit."""
    begun = [at for at, name in lines.beginnings if name == path and transaction.after < at <= transaction.commit]
    first = max(begun, default=transaction.commit)
    seen = [lines.beginnings.get((first, path)), *map(lines.by_step.get, range(first, transaction.commit + 1))]
    found: dict[str, SourceLine] = {}
    for line in seen:
        if line and line.sql and not _OF_THE_TRANSACTION_ITSELF.fullmatch(line.sql):
            found.setdefault(line.sql, line)
    return [with_line(sql, line) for sql, line in found.items()][:_STATEMENTS_SHOWN]
