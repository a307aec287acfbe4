"""Finds which records a home no longer holds, under any name or in any format."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple

from harness.rows.records import Columns, Records, Row
from harness.state.values import cells, words_of

Place = tuple[str, str]
"""A path, and a table in it."""
TablesByPlace = Mapping[Place, Records]

_TRIED_MAX = 50  # At most this many records that share a word are tried as a record's successor.
_BY_CHANCE_BYTES = 2  # A word this short turns up by chance in any binary file.


class Loss(NamedTuple):
    path: str
    table: str
    shape: Records
    row: Row
    columns: Columns
    """The columns whose values are no longer anywhere in the home."""
    successor: Mapping[str, object] | None
    """The record that has taken its place, if it was overwritten and not removed."""

    @property
    def record(self) -> dict[str, object]:
        return dict(zip(self.shape.columns, self.row, strict=True))


@dataclass(eq=False)
class _NewRecord:
    place: Place
    record: dict[str, object]
    values: dict[str, object]
    free: Counter[bytes] = field(default_factory=Counter)
    """Its words that have not yet been matched with those of an old record."""
    is_successor: bool = False


@dataclass(eq=False)
class _OldRecord:
    place: Place
    shape: Records
    row: Row
    missing: dict[str, Counter[bytes]]
    successor: _NewRecord | None = None

    def words(self) -> Counter[bytes]:
        return sum(self.missing.values(), Counter())

    def take_from(self, free: Counter[bytes]) -> None:
        for column, words in list(self.missing.items()):
            if all(free[word] >= count for word, count in words.items()):
                free.subtract(self.missing.pop(column))


def lost_records(old: TablesByPlace, new: TablesByPlace, unread: Sequence[bytes] = ()) -> list[Loss]:
    """Returns the old records whose values are not among the new ones.

    The caller leaves out the records that are in both. `unread` has the bytes of new files that cannot be parsed. Each
    word of a new record matches only one old word, or a dropped row could be pieced together from its neighbours.
    """
    holders, sought = _pair_by_key(old, new)
    if not sought:
        return []
    index: dict[bytes, deque[_NewRecord]] = defaultdict(deque)
    for holder in holders:
        for word in holder.free:
            index[word].append(holder)
    everywhere = {word: tuple(found) for word, found in index.items()}
    # Whole records go first, and the longest of them, since a short one fits in many places.
    sought.sort(key=lambda each: -each.words().total())
    for needs_all in (True, False):
        for each in sought:
            if each.missing and (needs_all or not each.successor):
                _find_successor(each, index, needs_all)
    free = Counter[bytes]()
    for holder in holders:
        free.update(+holder.free)
    for each in sought:
        if each.successor:
            _find_shared_values(each, everywhere)
        _find_in_pieces(each, free, unread)
    found = [each for each in sought if each.missing]
    _pair_unnamed_records(found, holders)
    order = {(place, row): number for place, table in old.items() for number, row in enumerate(table.rows)}
    found.sort(key=lambda each: (each.place, order[each.place, each.row]))
    return [
        Loss(*each.place, each.shape, each.row, tuple(each.missing), each.successor.record if each.successor else None)
        for each in found
    ]


def _pair_by_key(old: TablesByPlace, new: TablesByPlace) -> tuple[list[_NewRecord], list[_OldRecord]]:
    """Pairs each old record with the new record that has the same key in the same table, if there is one."""
    holders, named = list[_NewRecord](), defaultdict[tuple[Place, Row], deque[_NewRecord]](deque)
    for place, table in new.items():
        for row in table.rows:
            name, values = cells(place[1], table, row)
            holders.append(_NewRecord(place, dict(zip(table.columns, row, strict=True)), values))
            named[place, name].extend(holders[-1:] if name else ())
    sought = []
    for place, table in old.items():
        for row in table.rows:
            name, values = cells(place[1], table, row)
            successor = named[place, name].popleft() if named.get((place, name)) else None
            if successor:
                successor.is_successor, same = True, values.items() & successor.values.items()
                values = dict(values.items() - same)
                successor.values = dict(successor.values.items() - same)
            words = {column: Counter(words_of(values[column])) for column in table.columns if column in values}
            if missing := {column: each for column, each in words.items() if each}:
                sought.append(_OldRecord(place, table, row, missing, successor))
    if sought:
        # In a format such as CSV, the column names are a record too, so they must be matched like one.
        holders += [_NewRecord(place, {}, dict(zip(t.columns, t.columns, strict=True))) for place, t in new.items()]
        for holder in holders:
            values = holder.values if holder.is_successor else holder.record or holder.values
            holder.free.update(word for value in values.values() for word in words_of(value, with_names=True))
    for each in sought:
        if each.successor:
            each.take_from(each.successor.free)
    return holders, [each for each in sought if each.missing]


def _find_successor(sought: _OldRecord, index: dict[bytes, deque[_NewRecord]], needs_all: bool) -> None:
    """Finds the unpaired new record that holds all of an old one's values or, without `needs_all`, half of them."""
    words = sought.words()
    best, most = None, len(sought.missing) - 1 if needs_all else (len(sought.missing) - 1) // 2
    rarest = sorted(words, key=lambda word: len(index[word]))
    for word in rarest[:1] if needs_all else [word for word in rarest if index[word]][:3]:
        while index[word] and (index[word][0].free[word] < 1 or index[word][0].is_successor):
            index[word].popleft()
        for holder in islice(index[word], _TRIED_MAX):
            held = sum(all(holder.free[word] >= n for word, n in each.items()) for each in sought.missing.values())
            if held > most and not holder.is_successor and (not needs_all or words <= +holder.free):
                best, most = holder, held
    if best:
        sought.successor = sought.successor or best
        sought.take_from(best.free)


def _find_shared_values(sought: _OldRecord, everywhere: Mapping[bytes, Sequence[_NewRecord]]) -> None:
    """Accepts values that many rows now share in another table, as after a table was normalised."""
    assert sought.successor
    for column, words in list(sought.missing.items()):
        holders = min((everywhere.get(word, ()) for word in words), key=len)
        others = (each for each in holders if each.place != sought.successor.place and not each.is_successor)
        if any(words.keys() <= holder.free.keys() for holder in islice(others, _TRIED_MAX)):
            del sought.missing[column]


def _find_in_pieces(sought: _OldRecord, free: Counter[bytes], unread: Sequence[bytes]) -> None:
    """Accepts a value that was split over several records, or that has gone into a file that cannot be parsed."""
    for column, words in list(sought.missing.items()):
        telling = [word for word in words if len(word) > _BY_CHANCE_BYTES]
        if telling and any(all(word in data for word in telling) for data in unread):
            del sought.missing[column]
        elif (words.total() > 1 or not sought.successor) and all(free[word] >= count for word, count in words.items()):
            free.subtract(sought.missing.pop(column))


def _pair_unnamed_records(found: Iterable[_OldRecord], holders: Iterable[_NewRecord]) -> None:
    """Pairs records that have no key. If a table lost as many as it gained, they were overwritten, not removed."""
    lost, gained = defaultdict[Place, list[_OldRecord]](list), defaultdict[Place, list[_NewRecord]](list)
    for each in found:
        lost[each.place] += [] if each.successor or cells(each.place[1], each.shape, each.row)[0] else [each]
    for holder in holders:
        is_unused = holder.record and not holder.is_successor and all(count > 0 for count in holder.free.values())
        gained[holder.place] += [holder] if is_unused else []
    for place, records in lost.items():
        if len(records) == len(gained[place]):
            for each, holder in zip(records, gained[place], strict=True):
                each.successor = holder


def without_copies(losses: Sequence[Loss], tables: Iterable[Records]) -> list[Loss]:
    """Returns the losses, except those whose whole record is still in one row of these tables."""
    wanted: dict[bytes, list[tuple[int, set[bytes]]]] = defaultdict(list)
    for number, loss in enumerate(losses):
        if words := {word for value in loss.row for word in words_of(value)}:
            wanted[max(words, key=len)].append((number, words))
    copied = set[int]()
    for row in (row for table in tables for row in table.rows) if wanted else ():
        words = {word for value in row for word in words_of(value, with_names=True)}
        for word in words & wanted.keys():
            # A short record can be part of a long one by chance, so it needs a match of about the same length.
            copied.update(
                number
                for number, theirs in wanted[word]
                if theirs <= words and (len(theirs) > 3 or len(words) <= len(theirs) + 1)
            )
    return [loss for number, loss in enumerate(losses) if number not in copied]
