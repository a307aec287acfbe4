"""Shows an order in columns, one for each command, and marks the read that went stale."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby, takewhile
from operator import itemgetter
from typing import NamedTuple

from harness.schedule.conflicts import conflicts_with
from harness.schedule.orders import Position, RaceStep, Use, command_of
from harness.state.sidecars import database_of
from harness.sweep.explain.lines import COMMIT, SourceLine, with_line
from harness.verdicts import EvidenceTable, Location

_WIDTH, _COMMAND_WIDTH = 46, 40
_AROUND_A_SWITCH, _CHANGES_SHOWN, _TURNS_SHOWN = 3, 4, 8
_NEARBY_BYTES = 64
_LINES_READ = 300
_CHANGES_ROWS = re.compile(r"(?i)insert|update|delete|replace")
_FOLDERS = re.compile(r"(?<!\S)/\S*/(?=\S)")
_STALE = "   <- goes stale"
_CHANGES = ("write", "copy", "truncate", "rename", "link", "unlink", "mkdir", "rmdir", "symlink")
_UNSHOWN_OPS = ("close", "stat", "attributes")
_READS = ("read", "list", "stat", "open", "copy")


class RaceWindow(NamedTuple):
    """The stretch of steps that a thread was interrupted in, as indexes."""

    stale: int | None
    """The read whose result another thread then made untrue."""
    first: int
    last: int


def _changes(step: RaceStep) -> bool:
    return (
        step.has_stored or step.op in _CHANGES or (step.op == "open" and any(use.how != "reads" for use in step.uses))
    )


def _is_stale(step: RaceStep, meanwhile: Sequence[RaceStep]) -> bool:
    if step.op == "access":
        stores = (each for each in meanwhile if each.has_stored and each.path == step.path)
        return not step.has_stored and any(
            abs((each.offset or 0) - (step.offset or 0)) < _NEARBY_BYTES for each in stores
        )
    changed = {use for each in meanwhile if _changes(each) for use in each.uses if use.how != "reads"}
    # What is read from a database may have been changed in its WAL.
    changed |= {Use(use.what.removesuffix("-wal"), use.how) for use in changed}
    return step.op in _READS and conflicts_with((use for use in step.uses if use.how == "reads"), changed)


def window_of(steps: Sequence[RaceStep]) -> RaceWindow | None:
    """Returns the window around the first switch, or None if there was no switch."""
    switch = next((index for index, step in enumerate(steps) if step.is_after_a_switch), 0)
    if not switch:
        return None
    thread = command_of(steps[switch - 1].place.thread)
    own = [index for index, step in enumerate(steps) if command_of(step.place.thread) == thread]
    resumed = next((index for index in own if index >= switch), len(steps))
    stale = [index for index in own if index < switch and _is_stale(steps[index], steps[switch:resumed])]
    is_in_memory = steps[switch - 1].op == "access" or (resumed < len(steps) and steps[resumed].op == "access")
    best = [index for index in stale if steps[index].op == ("access" if is_in_memory else "read")] or stale
    changes = [index for index in own if _changes(steps[index]) or steps[index].op == "lock"]
    return RaceWindow(
        best[-1] if best else None, min([*stale[:1], *changes[:1], switch - 1]), max([*changes, switch - 1])
    )


def words_of(step: RaceStep) -> str:
    if step.op != "access":
        return step.words
    return f"{'store to' if step.has_stored else 'load from'} {step.path} at {step.offset:,}"


class _Entry(NamedTuple):
    command: str
    words: str
    line: SourceLine | None = None
    is_stale: bool = False


class RaceStory(NamedTuple):
    steps: Sequence[RaceStep]
    titles: Mapping[str, str]
    """The text of each command, by its number."""
    stale: int | None
    lines: Mapping[Position, SourceLine] = {}

    @property
    def _heads(self) -> dict[str, str]:
        present = {command_of(step.place.thread) for step in self.steps}
        return {name: f"{name}: {' '.join(title.split())}" for name, title in self.titles.items() if name in present}

    def describe(self) -> list[str]:
        heads, (entries, more) = self._heads, self._entries()
        lines = ["".join(_shortened(head).ljust(_WIDTH) for head in heads.values()).rstrip()]
        for each in entries:
            indent = " " * _WIDTH * [*heads].index(each.command)
            lines.append(indent + with_line(each.words, each.line) + (_STALE if each.is_stale else ""))
        if more > 0:
            lines.append(f"({more:,} more turns)")
        return lines

    def table(self) -> EvidenceTable:
        heads, (entries, more) = self._heads, self._entries()

        def cell(entry: _Entry) -> str:
            words = entry.words + _STALE if entry.is_stale else entry.words
            return f"{words}\n{entry.line.location}" if entry.line else words

        rows = [tuple(cell(each) if name == each.command else "" for name in heads) for each in entries]
        if more > 0:
            rows.append((f"({more:,} more turns)", *[""] * (len(heads) - 1)))
        return EvidenceTable(
            title="The order of their calls",
            columns=tuple(heads.values()),
            rows=tuple(rows),
            marked=tuple(number for number, each in enumerate(entries) if each.is_stale),
        )

    def _entries(self) -> tuple[list[_Entry], int]:
        """Returns the entries to show, and how many turns are left out."""
        turns = [[*group] for _, group in groupby(enumerate(self.steps), lambda each: each[1].place.thread)]
        entries = []
        for number, turn in enumerate(turns[:_TURNS_SHOWN]):
            command = command_of(turn[0][1].place.thread)
            calls = [index for index, step in turn if step.op not in _UNSHOWN_OPS]
            changes = [index for index, step in turn if _changes(step) and step.op != "access"]
            shown = {self.stale, *changes[: _CHANGES_SHOWN // 2], *changes[-_CHANGES_SHOWN // 2 :]}
            shown.update(calls[: _AROUND_A_SWITCH if number else 0])
            shown.update(calls[-_AROUND_A_SWITCH:] if number + 1 < len(turns) else ())
            told = [
                (index in shown, index, step)
                for index, step in turn
                if step.op not in _UNSHOWN_OPS or index == self.stale
            ]
            for is_shown, group in groupby(told, itemgetter(0)):
                if len(part := list(group)) == 1 or is_shown:
                    entries += [
                        _Entry(command, words_of(step), self.lines.get(step.place), index == self.stale)
                        for _, index, step in part
                    ]
                else:
                    entries.append(_Entry(command, f"({len(part):,} more steps)"))
        return entries, len(turns) - _TURNS_SHOWN

    def by_statements(self, databases: Collection[str]) -> "RaceStory":
        """Merges the consecutive calls that one line makes on a database into one step, with its SQL if known."""

        def statement(numbered: tuple[int, RaceStep]) -> tuple[object, str, Location | None]:
            index, step = numbered
            path = database_of(step.path)
            line = self.lines.get(step.place)
            return (step.place.thread, path, line.location) if line and path in databases else (index, "", None)

        steps, stale = list[RaceStep](), None
        told = (
            (index, step) for index, step in enumerate(self.steps) if step.op not in _UNSHOWN_OPS or index == self.stale
        )
        for (_, path, location), group in groupby(told, statement):
            part = dict(group)
            stale = len(steps) if self.stale in part else stale
            step = next(iter(part.values()))
            sql = max(self.lines[each.place].sql for each in part.values()) if location else ""
            if sql or len(part) > 1:
                op = "write" if any(map(_changes_data, part.values())) else "read"
                step = step._replace(op=op, words=sql or f"{op} {path}", has_stored=False)
            steps.append(step)
        return self._replace(steps=steps, stale=stale)

    def sides(self, harmed: str) -> list[tuple[str, SourceLine]]:
        """Returns the command and the source line of each side of the race. The interrupted side comes first."""
        steps = self.steps
        switch = next((index for index, step in enumerate(steps) if step.is_after_a_switch), 0)
        if not switch:
            return []
        held = steps[switch - 1].place.thread
        earlier, later = (
            [step for step in part if step.place.thread == held] for part in (steps[:switch], steps[switch:])
        )
        meanwhile = list(takewhile(lambda step: step.place.thread != held, steps[switch:]))
        theirs, ours = ({use for step in part for use in step.uses} for part in (meanwhile, [*earlier, *later]))
        # A change to what the other side uses explains most. If neither side changes anything, they are deadlocked.
        candidates = (
            [step for step in (*later, *earlier[::-1]) if _changes_data(step) and conflicts_with(step.uses, theirs)]
            or later,
            [step for step in meanwhile if _changes_data(step) and conflicts_with(step.uses, ours)]
            or [step for step in meanwhile[::-1] if step.op not in _UNSHOWN_OPS and conflicts_with(step.uses, ours)],
        )

        def is_on_the_harmed_file(step: RaceStep) -> bool:
            return any(use.what.removesuffix("-wal") == harmed for use in step.uses)

        picked = [next(filter(is_on_the_harmed_file, side), side[0]) for side in candidates if side]
        return [(command_of(step.place.thread), line) for step in picked if (line := self._line_behind(step))]

    def _line_behind(self, step: RaceStep) -> SourceLine | None:
        """Returns the step's source line. For a commit, it is that of the last statement seen in the transaction."""
        line = self.lines.get(step.place)
        if not line or line.sql != COMMIT:
            return line
        earlier = self.steps[: self.steps.index(step)]
        own = (self.lines.get(each.place) for each in reversed(earlier) if each.place.thread == step.place.thread)
        statement = next((each for each in own if not each or each.sql != COMMIT), None)
        return statement if statement and _CHANGES_ROWS.match(statement.sql) else line


def _shortened(head: str) -> str:
    head = head if len(head) <= _COMMAND_WIDTH else _FOLDERS.sub("", head)
    return head if len(head) <= _COMMAND_WIDTH else f"{head[: _COMMAND_WIDTH - 3]}..."


def _changes_data(step: RaceStep) -> bool:
    """Whether the step changes data. Creating a WAL or changing its index does not count, since readers do both."""
    return _changes(step) and not step.path.endswith("-shm") and not (step.op == "open" and step.path.endswith("-wal"))


def places_to_read(steps: Sequence[RaceStep]) -> set[Position]:
    """Returns the steps whose source lines may be shown, which are those nearest to a switch."""
    switches = [index for index, step in enumerate(steps) if step.is_after_a_switch] or [0]
    told = [index for index, step in enumerate(steps) if step.op not in _UNSHOWN_OPS]
    told.sort(key=lambda index: min(abs(index - switch) for switch in switches))
    return {steps[index].place for index in told[:_LINES_READ]}
