"""What one run did to a folder, as plain data: files by node number, and names by folder.

Each step keeps the `path` that the program used, for people to read. The model itself never looks at it.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from harness.state.tree import ExtendedAttributes, Node

TOP = 0
"""The number of the recorded folder itself."""


STORE = "store"
"""The `call` of a write that was made through a shared mapping."""


class Write(NamedTuple):
    node: int
    path: str
    offset: int
    data: bytes
    call: str = "write"
    synced: bool = False
    """Whether the descriptor had O_SYNC or O_DSYNC."""


class Resize(NamedTuple):
    node: int
    path: str
    size: int


class NameChange(NamedTuple):
    folder: int
    name: str
    old: int | None
    new: int | None


class Rename(NamedTuple):
    """Any change of names, which reaches the disk atomically. `verb` says whether it is a creation, move or removal."""

    entries: tuple[NameChange, ...]
    path: str
    verb: str
    source: str = ""


class Sync(NamedTuple):
    node: int | None
    """It is None for a sync of the whole file system."""
    path: str
    failed: bool = False
    data_only: bool = False
    """Whether it was an `fdatasync`."""


class Attributes(NamedTuple):
    node: int
    mode: int
    modified_ns: int
    extended: ExtendedAttributes | None = None
    """All of the node's extended attributes, if the step changed any."""


class Mark(NamedTuple):
    label: object


Step = Write | Resize | Rename | Sync | Attributes | Mark


@dataclass(kw_only=True)
class Recording:
    nodes: dict[int, Node]
    """Each node as it was when first seen."""
    entries: dict[int, dict[str, int]]
    """The names in each folder when it was first seen."""
    steps: list[Step]
    ended_ns: int
    """The modification time that is given to every file that was written."""
    exempt: frozenset[int]
    """Nodes that only ever had ignored names. They are replayed, but are never lost and never make a state distinct."""
    unaccounted: list[str]
    """Reasons why the steps may be incomplete. If there are any, no verdict may be `pass`."""
    reserved: set[int] = field(default_factory=set)
    """Files that were given blocks beyond their size."""
    has_every_store: bool = False
    """Whether each store through a mapping is a step of its own, in its true place."""
    derived: dict[str, Any] = field(default_factory=dict, compare=False, repr=False)
    """A cache of what the first replay has worked out about the first state."""


def nodes_of(step: Step) -> list[int]:
    """Returns the nodes whose contents or names the step changes."""
    if isinstance(step, Rename):
        return [node for entry in step.entries for node in (entry.old, entry.new) if node is not None]
    return [step.node] if isinstance(step, Write | Resize) else []


def stores_in_doubt(recording: Recording) -> dict[int, Write]:
    """Returns, by index, the steps that may each stand for many stores whose order was not seen."""
    steps = () if recording.has_every_store else enumerate(recording.steps)
    return {index: step for index, step in steps if isinstance(step, Write) and step.call == STORE}


def describe(step: Step) -> str:
    match step:
        case Write() if step.call == STORE:
            return f"store {len(step.data):,} bytes in {step.path} at {step.offset:,}, through a mapping"
        case Write():
            flag = " (O_SYNC)" if step.synced else ""
            return f"write {len(step.data):,} bytes to {step.path} at {step.offset:,}{flag}"
        case Resize():
            return f"truncate {step.path} to {step.size:,} bytes"
        case Rename():
            return f"{step.verb} {step.source} -> {step.path}" if step.source else f"{step.verb} {step.path}"
        case Sync():
            return f"sync {'everything' if step.node is None else step.path}{', which fails' if step.failed else ''}"
        case Attributes():
            return "set a mode or a time" if step.extended is None else "change an extended attribute"
        case Mark():
            return str(step.label)
