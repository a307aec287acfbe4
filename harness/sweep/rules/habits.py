"""How the command treats each file, which tells state from scratch, and a document from a store."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from harness.backends.events import Call, Watcher, ops
from harness.state.content import Content
from harness.state.tree import Node
from harness.sweep.disk.recording import STORE, Recording, Rename, Resize, Write

_TEMPORARY = re.compile(r"(^|/)(\.tmp[^/]*$|te?mp(/|$))|[.](te?mp|swp)([._-]?\d[^/.]*)?$", re.IGNORECASE)
_MAYBE_TEMPORARY = re.compile(r"(^|/)\.?tmp[^/]*$|[._-](tmp|temp)([._\d-][^/]*)?$", re.IGNORECASE)
_LOCK = re.compile(r"(^|[/.])(lock|lck|pid|lockfile|pidfile)(\.[^/]*)?$", re.IGNORECASE)
_LOG = re.compile(r"(^|[/._-])log(\.\d+|\.old|\.txt)?$|(^|/)logs/", re.IGNORECASE)
_TIME = re.compile(rb"\d\d:\d\d:\d\d|\b[12]\d{9}\b")
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a]")
_WIDE_TEXT = (b"\xff\xfe", b"\xfe\xff")
_SNIFFED, _LOCK_BYTES_MAX = 1 << 16, 64


@dataclass
class Habits:
    runs_again: bool = False
    """Whether states are judged after a second run, which may rightly draw new ids."""
    paged: set[str] = field(default_factory=set)
    """Written at offsets, as SQLite does."""
    mapped: set[str] = field(default_factory=set)
    staged: set[str] = field(default_factory=set)
    """Made, and then moved into place."""
    overwritten: set[int] = field(default_factory=set)
    """The nodes that were changed in the middle."""
    read: set[str] = field(default_factory=set)
    """Opened for what they held before."""
    passed_through: set[str] = field(default_factory=set)
    """Emptied unread, and read back before further work, like git's COMMIT_EDITMSG."""

    def learn(self, recording: Recording) -> None:
        sizes = {number: node.content.size for number, node in recording.nodes.items()}
        created = set()
        for step in recording.steps:
            if isinstance(step, Write):
                if step.call == "pwrite64":
                    self.paged.add(step.path)
                elif step.call == STORE:
                    self.mapped.add(step.path)
                if step.offset < sizes[step.node]:
                    self.overwritten.add(step.node)
                sizes[step.node] = max(sizes[step.node], step.offset + len(step.data))
            elif isinstance(step, Resize):
                sizes[step.node] = step.size
            elif isinstance(step, Rename) and step.verb == "create":
                created.add(step.path)
            elif isinstance(step, Rename) and step.source in created:
                self.staged.add(step.source)

    def is_lock(self, path: str, versions: list[Node]) -> bool:
        """A `Cargo.lock` is none."""
        small = all(node.kind != "folder" and node.content.size <= _LOCK_BYTES_MAX for node in versions)
        return bool(_LOCK.search(path)) and (small or path in self.mapped)


class Opens(Watcher):
    ops = ops("open", "rename")

    def __init__(self, home: Path, habits: Habits) -> None:
        self._inside, self._habits = f"{home}/", habits
        self._emptied: set[str] = set()
        self._read_back: set[str] = set()

    def before(self, call: Call) -> None:
        if not call.path.startswith(self._inside):
            return
        path, access = call.path.removeprefix(self._inside), call.flags & os.O_ACCMODE
        if call.op == "rename" or access != os.O_RDONLY:
            self._habits.passed_through |= self._read_back - {path}
        if call.op == "rename":
            return
        if call.flags & os.O_TRUNC and path not in self._habits.read:
            self._emptied.add(path)
        elif access != os.O_WRONLY and not call.flags & os.O_TRUNC:
            (self._read_back if path in self._emptied else self._habits.read).add(path)


def is_temporary(path: str, *, name_varies: bool = False) -> bool:
    """A `tmpl.html` or a `room-temp.csv` is not, if it bears that name in every run."""
    return bool(_TEMPORARY.search(path) or (name_varies and _MAYBE_TEMPORARY.search(path)))


def is_log(path: str, node: Node) -> bool:
    """Text under a log's name, with the time in its last lines."""
    if not _LOG.search(path) or node.kind != "file" or is_opaque(node.content):
        return False
    return bool(_TIME.search(node.content.read(max(node.content.size - _SNIFFED, 0), _SNIFFED)))


def is_opaque(content: Content) -> bool:
    head = content.read(0, _SNIFFED)
    return bool(_CONTROL.search(head)) and not head.startswith(_WIDE_TEXT)
