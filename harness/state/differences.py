"""The one comparison of two versions of a file, which the audit and the checks of copies share."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass

from harness.history import GoneKind
from harness.state.documents import added_keys, lost_comments, lost_keys, parse_document
from harness.state.images import Image, describe_losses
from harness.state.schemas import is_exempt, schema_changes
from harness.state.survey import Item

_DAMAGED = ("not-a-database", "table-damaged", "index-damaged")
_NAMES_SHOWN = 10


@dataclass(frozen=True)
class Difference:
    what: GoneKind
    detail: str
    amount: int = 0
    in_a_copy: str = ""
    """The wording to use when the later version is a copy, if `detail` does not suit. Baselines store both."""


@dataclass(frozen=True, kw_only=True)
class Reasons:
    """The ways in which the later version may differ."""

    changeable: Collection[str] = ()
    """Patterns for tables, columns or keys. `#` stands for a document's comments."""
    addable: Collection[str] = ()
    mode_may_gain: int = 0
    mode_may_lose: int = 0
    rows_written: Callable[[Image, Image], Mapping[str, int]] = lambda earlier, later: Counter()
    """How many new rows of each table the scenario's own writers account for."""


def differences(earlier: Item, later: Item | None, reasons: Reasons) -> Iterator[Difference]:
    """Yields each difference that the reasons do not explain, the most serious first."""
    if later is None:
        yield Difference("file", "was deleted")
        return
    if later.kind != earlier.kind and {earlier.kind, later.kind} != {"file", "database"}:
        yield Difference("file", f"has become a {later.kind}", in_a_copy=f"there is a {later.kind}")
        return
    if earlier.image and later.image:
        yield from _database_differences(earlier.image, later.image, reasons)
    elif earlier.image:
        if earlier.image.has_rows:
            yield Difference("file", "there is no database")
    elif later.digest != earlier.digest:
        yield from _content_differences(earlier, later, reasons)
    old, new = earlier.mode, later.mode
    if old is None or new is None:
        return
    if new & ~old & ~reasons.mode_may_gain or old & ~new & ~reasons.mode_may_lose:
        in_a_copy = f"the mode is {new:o}, and the home's is {old:o}"
        yield Difference("mode", f"its mode went from {old:o} to {new:o}", in_a_copy=in_a_copy)


def _content_differences(earlier: Item, later: Item, reasons: Reasons) -> Iterator[Difference]:
    before = parse_document(earlier.text)
    if not isinstance(before, dict) or not later.path:
        detail = "leads somewhere else" if earlier.kind == "link" else "has other content"
        yield Difference("file", detail, in_a_copy="the content is not the home's")
        return
    text = later.path.read_bytes()
    after = parse_document(text)
    if keys := list(lost_keys(before, after, reasons.changeable)):
        yield Difference("keys", f"lost or changed {_some(keys)}", len(keys))
    elif "#" not in reasons.changeable and (comments := lost_comments(earlier.text, text)):
        yield Difference("comments", f"lost the comments {_some(comments)}", len(comments))
    if keys := list(added_keys(before, after, [*reasons.changeable, *reasons.addable])):
        yield Difference("added-keys", f"gained {_some(keys)}", len(keys))


def _database_differences(earlier: Image, later: Image, reasons: Reasons) -> Iterator[Difference]:
    if later.is_same(earlier) or not earlier.has_rows:
        return
    state = later.health.state
    if state in _DAMAGED and state != earlier.health.state:
        yield Difference("database", f"is {state}: {later.health.detail}", in_a_copy=f"it is {state}")
    if lost := later.lacks(earlier, reasons.changeable):
        detail, amount = describe_losses(lost), sum(each.missing + each.changed for each in lost)
        if later.has_rows:
            yield Difference("rows", detail, amount)
        else:
            yield Difference("rows", f"it is {state}, so {detail}", amount, in_a_copy=f"it is {state}")
    elif later.has_rows:  # These are checked only if no row is lost, since lost rows would cause them too.
        yield from _structural_differences(earlier, later, reasons)
    elif state not in _DAMAGED:
        yield Difference("file", f"it is {state}")


def _structural_differences(earlier: Image, later: Image, reasons: Reasons) -> Iterator[Difference]:
    addable = [*reasons.changeable, *reasons.addable]
    for index in sorted(later.stale_indexes.intersection(earlier.schema.search_tables)):
        if not is_exempt(reasons.changeable, index) and index not in earlier.stale_indexes:
            yield Difference("database", f"its search index {index} no longer agrees with its table")
    if later.dangling and (pairs := sorted(later.dangling - earlier.dangling)):
        detail = "; ".join(f"a row of {child} refers to a missing row of {parent}" for child, parent in pairs)
        yield Difference("foreign-keys", detail, len(pairs))
    if changes := list(schema_changes(earlier.schema, later.schema, reasons.changeable, addable)):
        yield Difference("schema", "; ".join(changes[:_NAMES_SHOWN]), len(changes))
    if gains := later.gains(earlier, addable):
        written = reasons.rows_written(earlier, later)
        if extra := {table: count - written[table] for table, count in gains.items() if count > written[table]}:
            detail = ", ".join(f"{table} gained {count} row(s)" for table, count in extra.items())
            in_a_copy = next(f"{table} has {gains[table]} rows too many" for table in extra)
            yield Difference("added-rows", detail, sum(extra.values()), in_a_copy)


def _some(names: list[str]) -> str:
    return ", ".join(names[:_NAMES_SHOWN]) + (", …" if names[_NAMES_SHOWN:] else "")
